package connections

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
)

// These tests are of a source table in another database than the flow's.

func TestEveryTypeCrossesBetweenAnyTwoEngines(t *testing.T) {
	t.Parallel()
	const spec = `target: t
keys: id
scd: 1
columns: {id: bigint, ok: boolean, d: "decimal(38,10)", x: double, f: double, s: text, day: date,
  clock: time, ts: timestamp, tz: timestamptz, u: uuid, j: json, b: blob}
source: {table: src, snapshots: true, db: "%s"}`
	rig.Each(t, func(t *testing.T, from string) {
		t.Parallel()
		source := rig.NewDatabase(t, from)
		source.Exec(t, "CREATE TABLE src (id BIGINT, ok BOOLEAN, d DECIMAL(38,10), x DOUBLE PRECISION, "+
			"f FLOAT4, s TEXT, day DATE, clock TIME, "+
			source.Pick("ts TIMESTAMP, tz TIMESTAMPTZ, u UUID, j JSON, b BLOB)",
				"ts DATETIME(6), tz TIMESTAMP(6) NULL, u CHAR(36), j JSON, b BLOB) CHARSET utf8mb4",
				"ts TIMESTAMP, tz TIMESTAMPTZ, u UUID, j JSONB, b BYTEA)"),
			"INSERT INTO src VALUES (-9223372036854775807, TRUE, 1234567890123456789012345678.0123456789, "+
				"1.2345678901234567e300, 0.1, "+source.Pick(`'a\b`, `'a\\b`, `'a\b`)+"\t\r\n,\"\"é😀'' ', "+
				"'0001-01-01', '23:59:59', '9999-12-31 23:59:59.999999', '2025-03-04 05:06:07.5"+
				source.Pick("+00", "", "+00")+"', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '[1]', "+
				source.Pick(`'\x00\xFF\x22\x5C,'::BLOB`, "x'00FF225C2C'", `'\x00FF225C2C'`)+")",
			"INSERT INTO src (id, ok, s) VALUES (2, FALSE, '')")
		rig.Each(t, func(t *testing.T, to string) {
			f := rig.NewFlow(t, to, fmt.Sprintf(spec, source.Address))
			f.Do("run")
			rig.Lists(t, f.Show(),
				`{"id":-9223372036854775807,"ok":true,"d":1234567890123456789012345678.0123456789,`+
					`"x":1.2345678901234567e+300,"f":0.1,"s":"a\\b\t\r\n,\"\"é😀' ",`+
					`"day":"0001-01-01","clock":"23:59:59","ts":"9999-12-31T23:59:59.999999",`+
					`"tz":"2025-03-04T05:06:07.500000Z","u":"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",`+
					`"j":[1],"b":"AP8iXCw="}`,
				`{"id":2,"ok":false,"d":null,"x":null,"f":null,"s":"","day":null,"clock":null,`+
					`"ts":null,"tz":null,"u":null,"j":null,"b":null}`)
		})
	})
}

const cursorSpec = "target: t\nkeys: id\nsequence_by: n\nexcept: n\n" +
	"source: {table: log, cursor: n, overlap: %s, db: '%s'}\n"

func newLog(t *testing.T, on string) rig.Database {
	source := rig.NewDatabase(t, on)
	source.Exec(t, "CREATE TABLE log (n BIGINT, id BIGINT, v TEXT)", "INSERT INTO log VALUES (1, 1, 'a'), (3, 1, 'c')")
	return source
}

func TestACursorInAnotherDatabase(t *testing.T) {
	t.Parallel()
	for from, to := range map[string]string{
		rig.DuckDB: rig.Postgres, rig.Postgres: rig.MySQL, rig.MySQL: rig.MariaDB, rig.MariaDB: rig.DuckDB,
	} {
		t.Run(from+" to "+to, func(t *testing.T) {
			t.Parallel()
			rig.Need(t, from)
			rig.Need(t, to)
			source := newLog(t, from)
			f := rig.NewFlow(t, to, fmt.Sprintf(cursorSpec, "1h", source.Address))
			rig.Contains(t, f.Do("run"), "2 events read")

			// A row commits late, and a dry run does not move the cursor.
			source.Exec(t, "INSERT INTO log VALUES (2, 1, 'b')")
			rig.Contains(t, f.Do("run", "--dry-run"), "1 event read")

			// Neither does a batch that fails at its last write.
			injected := errors.New("injected")
			err := runner.Run(t.Context(),
				f.Config(engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
					if strings.HasPrefix(sql, "DELETE") && strings.Contains(sql, "t__scd2c_seen") {
						return injected
					}
					return nil
				}}), runner.Job{})
			if !errors.Is(err, injected) {
				t.Fatalf("got %v", err)
			}
			rig.Contains(t, f.Do("run"), "1 event read, 1 late")
			rig.Lists(t, f.CSVRows(), "1,a,1,2", "1,b,2,3", "1,c,3,")

			// Once the overlap is over, the last rows are still read again.
			f.SetSpec(fmt.Sprintf(cursorSpec, "1ms", source.Address))
			rig.Contains(t, f.Do("run"), "0 events read")
			source.Exec(t, "INSERT INTO log VALUES (0, 9, 'late'), (3, 2, 'level'), (4, 1, 'd')")
			rig.Contains(t, f.Do("run"), "3 events read")

			// Another database has its own cursor.
			other := newLog(t, rig.DuckDB)
			other.Exec(t, "INSERT INTO log VALUES (0, 3, 'other')")
			f.SetSpec(fmt.Sprintf(cursorSpec, "1h", other.Address))
			rig.Exits(t, f.Try("run"), 0, "so the table is read from its start")
			rig.Lists(t, f.CSVRows("--current"), "1,d,4,", "2,level,3,", "3,other,0,", "9,late,0,")
		})
	}
}

func TestAFollowerOutlastsASourceThatHangsUpHalfway(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, from string) {
		t.Parallel()
		source := newLog(t, from)
		source.Exec(t, "INSERT INTO log VALUES (4, 2, REPEAT('x', 60000)), (5, 2, 'e')")
		u := source.URL(t)
		host := u.Host
		var cut atomic.Bool
		u.Host = rig.Listen(t, func(client net.Conn) {
			server, err := net.Dial("tcp", host)
			if err != nil {
				return
			}
			defer func() { _ = server.Close() }()
			go func() { _, _ = io.Copy(server, client) }()
			if _, err := io.CopyN(client, server, 30000); err == nil && cut.Swap(true) {
				_, _ = io.Copy(client, server)
			}
		})
		f := rig.NewFlow(t, rig.DuckDB, fmt.Sprintf(cursorSpec, "1h", u))
		follower := f.Spawn("run", "--follow", "--batch-interval", "50ms", "--batch-rows", "1")
		follower.Until("all rows are in", func() bool {
			return strings.Contains(follower.Stdout.String(), "batch 4: 1 event read")
		})
		source.Exec(t, "INSERT INTO log VALUES (6, 1, 'f')")
		follower.Until("the new one is in", func() bool {
			return strings.Contains(follower.Stdout.String(), "batch 5: 1 event read")
		})
		rig.Exits(t, follower.Stop(os.Interrupt), 0, "trying again in 100ms: the source's database: copying log")
		rig.Lists(t, f.CSVRows("--current"), "1,f,6,", "2,e,5,")
	}, rig.MySQL, rig.Postgres)
}

func TestRowsFromAnotherDatabaseAreShapedAndJudged(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Postgres)
	source := rig.NewDatabase(t, rig.DuckDB)
	source.Exec(t, "CREATE TABLE src (person_id BIGINT, age TEXT, note TEXT, ssn TEXT)",
		"INSERT INTO src VALUES (1, '30', 'fine', '111-11'), (2, '30.5', 'rounded', '222-22'), "+
			"(3, '40', 'a' || chr(0), '333-33')")
	spec := fmt.Sprintf(`target: t
keys: id
scd: 1
columns: {id: {type: bigint, from: [id, person_id]}, age: int, note: text, ssn: text,
  tier: {type: text, default: basic}}
derive: {ssn_end: "right(ssn, 2)"}
secret: ssn
source: {table: src, snapshots: true, db: "%s"}
`, source.Address)
	f := rig.NewFlow(t, rig.Postgres, spec)
	refused := f.Try("run")
	rig.Exits(t, refused, 1, `table src: column "`)
	f.SetSpec(spec + "on_bad_row: quarantine")
	f.Do("run")
	rig.Lists(t, f.CSVRows(), "1,30,fine,basic,11")
	quarantine := f.Do("show", "--quarantine", "--format", "csv")
	rig.Contains(t, quarantine, "the value does not fit the type int", "the value holds a NUL")
	if all := refused.Stderr + quarantine; strings.Contains(all, "222-22") || strings.Contains(all, "333-33") {
		t.Errorf("a secret is shown:\n%s", all)
	}

	source.Exec(t, "ALTER TABLE src ADD COLUMN extra TEXT")
	rig.Exits(t, f.Try("run"), 1, `"extra"`)
	source.Exec(t, "ALTER TABLE src DROP COLUMN note")
	rig.Exits(t, f.Try("run"), 1, `lacks the column "note"`)
}

func TestTheLiveTableExampleAndItsPassword(t *testing.T) {
	t.Parallel()
	const password = "s0urce-pa55"
	rig.Each(t, func(t *testing.T, from string) {
		t.Parallel()
		source := rig.NewDatabase(t, from)
		u := source.URL(t)
		user := "reader_" + u.Path[1:]
		source.Exec(t, "CREATE TABLE customers (id BIGINT PRIMARY KEY, city TEXT)",
			"INSERT INTO customers VALUES (1, 'Oslo'), (2, 'Rome')",
			"CREATE USER "+user+source.Pick("", " IDENTIFIED BY '", " PASSWORD '")+password+"'",
			"GRANT SELECT ON customers TO "+user)
		t.Cleanup(func() { source.Exec(t, "REVOKE SELECT ON customers FROM "+user, "DROP USER "+user) })
		u.User = url.User(user)
		f := rig.NewFlow(t, rig.DuckDB, rig.ReadFile(t, "../../examples/live-table/flow.yaml"))
		var said strings.Builder
		call := func(address string, args ...string) rig.Result {
			r := rig.Spawn(t, []string{"SOURCE_DB=" + address, "SCD2C_DB_PASSWORD=" + password},
				"scd2c", args...).Result()
			said.WriteString(r.Stdout + r.Stderr)
			return r
		}
		address := withPassword(u, password)

		// the flow's password is not sent
		rig.Exits(t, call(u.String(), f.Args("run")...), 1, "the source's database: ", "password_file")
		rig.Exits(t, call(withPassword(u, password+"x"), f.Args("run")...), 1, "the source's database: ")
		rig.Exits(t, call(address, f.Args("run", "--var", "table=nope")...), 1, "has no table nope")
		rig.Exits(t, call(address, f.Args("run")...), 0)
		source.Exec(t, "UPDATE customers SET city = 'Bern' WHERE id = 1", "DELETE FROM customers WHERE id = 2",
			"ALTER TABLE customers ADD COLUMN tier INT")
		rig.Contains(t, call(address, f.Args("run")...).Stdout, "1 version opened, 2 closed")
		rig.Lists(t, f.Query(t, `SELECT id, city, "__END_AT" IS NULL, tier FROM customers_history ORDER BY id, `+
			`"__START_AT"`), "1|Oslo|false|NULL", "1|Bern|true|NULL", "2|Rome|false|NULL")

		written := call("", "init", "--table", "customers", "--source-db", address)
		rig.Exits(t, written, 0, "Set SOURCE_DB")
		f.SetSpec(strings.NewReplacer("customers_history", "by_cursor", "snapshots: true", "cursor: id #",
			"max_deletes:", "#").Replace(written.Stdout) + "sequence_by: id\n")
		rig.Contains(t, call(address, f.Args("run")...).Stdout, "1 event read")
		rig.Exits(t, call(address, f.Args("compile")...), 0)
		rig.Exits(t, call(address, f.Args("status")...), 0)
		for _, table := range f.Tables(t) {
			said.WriteString(strings.Join(f.Query(t, `SELECT * FROM "`+table+`"`), "\n"))
		}
		rig.Contains(t, said.String(), "customers in "+u.Scheme+"://"+user+"@")
		if strings.Contains(said.String(), password) {
			t.Errorf("the password is shown or stored:\n%s", &said)
		}
	}, rig.MySQL, rig.Postgres)
}

func TestRowsFromAnotherDatabaseArriveInTheCursorsOrder(t *testing.T) {
	t.Parallel()
	source := rig.NewDatabase(t, rig.DuckDB)
	source.Exec(t, "CREATE TABLE log AS SELECT n, n % 2 AS id, 1 AS seq FROM range(5000) AS r(n) ORDER BY hash(n)")
	f := rig.NewFlow(t, rig.DuckDB, "target: t\nkeys: id\nsequence_by: seq\nexcept: seq\nscd: 1\n"+
		"on_tie: last\nsource: {table: log, cursor: n, db: '"+source.Address+"'}")
	f.Do("run")
	rig.Lists(t, f.CSVRows(), "4998,0", "4999,1")
}
