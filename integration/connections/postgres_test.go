package connections

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

func onPostgres(t *testing.T, test func(t *testing.T, p *people.Flow)) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		test(t, people.New(t, on, people.Feed+people.Aggregate+people.Sinks))
	}, rig.Postgres)
}

// role makes a user, runs the grants with ROLE and DB filled in, and returns its address without the password.
func role(p *people.Flow, name string, grants ...string) *url.URL {
	u := p.URL(p.T)
	name += "_" + u.Path[1:]
	p.Exec(p.T, fmt.Sprintf("CREATE USER %s PASSWORD '%s'", name, accountPassword))
	p.T.Cleanup(func() { p.Exec(p.T, "DROP OWNED BY "+name, "DROP USER "+name) })
	for _, grant := range grants {
		p.Exec(p.T, strings.NewReplacer("ROLE", name, "DB", u.Path[1:]).Replace(grant))
	}
	u.User = url.User(name)
	return u
}

// The lists of docs/postgres.md.
func TestLeastPrivilegesOnPostgres(t *testing.T) {
	const (
		connect   = "GRANT CONNECT ON DATABASE DB TO ROLE; GRANT USAGE ON SCHEMA shop TO ROLE"
		temporary = "GRANT TEMPORARY ON DATABASE DB TO ROLE"
		create    = "GRANT CREATE ON SCHEMA shop TO ROLE"
	)
	onTables := func(privileges string) string {
		return "GRANT " + privileges + " ON ALL TABLES IN SCHEMA shop TO ROLE"
	}
	onPostgres(t, func(t *testing.T, p *people.Flow) {
		spec := strings.Replace(people.Feed, "target: people", "target: shop.people", 1) + people.Aggregate +
			people.Sinks
		p.SetSpec(spec)
		p.Exec(t, "CREATE SCHEMA shop", "REVOKE ALL ON DATABASE "+p.URL(t).Path[1:]+" FROM PUBLIC")
		roles := 0
		with := func(grants ...string) func(command string, args ...string) rig.Result {
			roles++
			address := withPassword(role(p, fmt.Sprint("u", roles), grants...), accountPassword)
			return func(command string, args ...string) rig.Result {
				return p.Try(command, append(args, "--db", address)...)
			}
		}
		first, second, owner := p.Batch(), p.Batch(), with(connect, temporary, create)
		rig.Exits(t, with()("run", first), 1, "docs/postgres.md")
		rig.Exits(t, with(connect, temporary)("run", first), 1, "docs/postgres.md")
		rig.Exits(t, owner("run", first), 0)

		for _, short := range []string{
			"INSERT, UPDATE, DELETE", "SELECT, UPDATE, DELETE", "SELECT, INSERT, DELETE", "SELECT, INSERT, UPDATE",
		} {
			rig.Exits(t, with(connect, temporary, onTables(short))("run", second), 1, "docs/postgres.md")
		}
		reader, checker, loader := with(connect, onTables("SELECT")), with(connect, temporary, onTables("SELECT")),
			with(connect, temporary, onTables("SELECT, INSERT, UPDATE, DELETE"))
		rig.Exits(t, loader("run", second, "--dry-run"), 0)
		rig.Exits(t, loader("run", second), 0)
		rig.Exits(t, reader("show"), 0)
		rig.Exits(t, reader("status"), 0)
		rig.Exits(t, reader("log"), 0)
		rig.Exits(t, reader("explain", "--key", "1"), 0)
		rig.Exits(t, reader("verify"), 1, "docs/postgres.md")
		rig.Exits(t, checker("verify", first, second), 0)
		p.Check()
		rig.Exits(t, loader("undo", "--batch", "2", "--yes"), 0)
		rig.Exits(t, loader("compact", "--before", "2", "--yes"), 0)

		p.SetSpec(spec + "output: {current: is_current}\n")
		rig.Exits(t, loader("migrate", "--yes"), 1, "docs/postgres.md")
		rig.Exits(t, owner("migrate", "--yes"), 0)
		rig.Exits(t, owner("forget", "--key", "1", "--yes"), 0)
		rig.Exits(t, owner("reset", "--yes"), 0)
	})
}

func TestPostgresTakesItsVariablesAndItsPasswordFile(t *testing.T) {
	onPostgres(t, func(t *testing.T, p *people.Flow) {
		u := role(p, "u", "GRANT CREATE ON SCHEMA public TO ROLE")
		pgpass := p.Write("pgpass", fmt.Sprintf("%s:%s:*:%s:%s\n", u.Hostname(), u.Port(), u.User.Username(),
			strings.ReplaceAll(accountPassword, ":", `\:`)))
		try := func(code int, message, address string, env ...string) {
			t.Helper()
			r := rig.Spawn(t, append([]string{"HOME=" + p.Dir}, env...), "scd2c", "run", p.SpecPath,
				p.Batch(), "--db", address).Result()
			rig.Exits(t, r, code, message)
			if strings.Contains(r.Stdout+r.Stderr, "s3cret") {
				t.Fatalf("a password shows: %+v", r)
			}
		}
		try(0, "", withPassword(u, accountPassword), "PGPASSWORD=wrong")
		try(0, "", u.String()+"?password_file="+p.Write("password", accountPassword+"\n"), "SCD2C_DB_PASSWORD=wrong")
		try(0, "", u.String(), "SCD2C_DB_PASSWORD="+accountPassword, "PGPASSWORD=wrong")
		try(0, "", u.String(), "PGPASSWORD="+accountPassword)
		try(0, "", u.String(), "PGPASSFILE="+pgpass)
		p.Write(".pgpass", rig.ReadFile(t, pgpass))
		try(0, "", "postgresql://", "PGHOST="+u.Hostname(), "PGPORT="+u.Port(), "PGUSER="+u.User.Username(),
			"PGDATABASE="+u.Path[1:])
		p.Check()
		try(1, "check the user and the password", withPassword(u, "s3cret, but wrong"))
		try(1, "create the database first", withPassword(u, accountPassword)+"_not")
		try(2, "sslmode", withPassword(u, accountPassword)+"?sslmode=maybe")
		try(0, "", u.String()+"?require_auth=scram-sha-256", "PGGSSENCMODE=disable")
		try(1, "cannot connect", u.String()+"?require_auth=none")
		for _, variable := range []string{"PGGSSENCMODE=require", "PGREQUIRESSL=1", "PGHOSTADDR=127.0.0.1",
			"PGSSLCRL=revoked.pem"} {
			try(2, "cannot honour it", u.String(), variable)
		}
		try(1, "cannot reach the server postgres://me@127.0.0.1:", "postgres://me:s3cret@"+rig.ClosedPort(t)+"/shop")
	})
}

func TestAPoolerMustBeInSessionMode(t *testing.T) {
	onPostgres(t, func(t *testing.T, p *people.Flow) {
		file, shared := p.Batch(), p.PgBouncer(t, "transaction")
		rig.Exits(t, p.Try("run", file, "--db", shared), 1, "a connection pooler answers", "pool_mode=session")
		rig.Exits(t, p.Try("run", file, "--db", shared+"?pool_mode=transaction"), 2, "can only be session")
		rig.Lists(t, p.Tables(t))
		rig.Lists(t, rig.Database{
			Engine: p.Engine, Address: shared + "?default_query_exec_mode=exec",
		}.Query(t, "SHOW enable_nestloop"), "on")

		own := p.PgBouncer(t, "session") + "?pool_mode=session"
		p.Do("run", file, "--db", own)
		p.Do("run", p.Batch(), "--db", own)
		p.Check()
	})
}

func TestNamesThatPostgresCannotHold(t *testing.T) {
	onPostgres(t, func(t *testing.T, p *people.Flow) {
		for name, want := range map[string]string{
			strings.Repeat("é", 32): "longer than the 63 bytes", "xmin": "choose another",
		} {
			p.SetSpec("target: dim\nkeys: id\nsequence_by: id\n")
			rig.Exits(t, p.Try("run", p.Write("a.csv", "id,"+name+"\n1,2\n")), 1, want)
			rig.Lists(t, p.Tables(t), "dim__scd2c_failure")
		}
	})
}

func TestOnAPostgresWithOtherSettings(t *testing.T) {
	onPostgres(t, func(t *testing.T, p *people.Flow) {
		server := rig.StartPostgres(t, []string{"hostssl all all 127.0.0.1/32 scram-sha-256 clientcert=verify-ca"},
			"--timezone=Asia/Kolkata", "--datestyle=SQL,DMY", "--standard-conforming-strings=off",
			"--default-transaction-isolation=serializable",
			"--extra-float-digits=-3", "--bytea-output=escape", "--client-encoding=LATIN1",
			"--array-nulls=off", "--lock-timeout=300ms")
		server.Exec(t, "CREATE DATABASE shop", "CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0")
		base := strings.TrimSuffix(server.Address, "postgres")
		rig.Exits(t, p.Try("status", "--db", base+"latin"), 1, "its encoding is LATIN1")
		p.Address = base + "shop"

		t.Log("by socket, and by TLS")
		p.Do("run", p.Batch(), "--db", "postgres://postgres@/shop?host="+server.Socket+"&port="+p.URL(t).Port())
		secure := withPassword(role(p, "secure",
			"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO ROLE"), accountPassword)
		certified := secure + "?sslcert=" + server.Certificate + "&sslkey=" + server.Key
		byName := strings.Replace(certified, "127.0.0.1", "localhost", 1)
		otherCA, _, _ := rig.NewCertificates(t)
		p.Do("run", p.Batch(), "--db", certified+"&sslmode=verify-full&sslrootcert="+server.CA)
		p.Do("status", "--db", certified)
		p.Do("status", "--db", byName+"&sslmode=verify-ca&sslrootcert="+server.CA)
		for _, untrusted := range []string{
			certified + "&sslmode=verify-full", certified + "&sslmode=verify-ca&sslrootcert=" + otherCA,
			byName + "&sslmode=verify-full&sslrootcert=" + server.CA,
		} {
			rig.Exits(t, p.Try("status", "--db", untrusted), 1, "x509", "sslrootcert")
		}
		rig.Exits(t, p.Try("status", "--db", secure), 1, "pg_hba.conf")
		rig.Exits(t, p.Try("status", "--db", certified+"&sslmode=disable"), 1, "pg_hba.conf")

		throughALockTimeout(t, p, "lock timeout")

		t.Log("with values that the defaults would change")
		p.SetSpec("target: odd\nkeys: [k]\nsequence_by: at\nscd: 1\n" +
			"columns: {k: text, at: timestamptz, x: double, b: blob}\ndelete_when: k = '\\'\n")
		row := `{"k":"a\\'\"😀","at":"2025-03-04T05:06:07Z","x":0.30000000000000004,"b":"AFw="}`
		p.Do("run", p.Write("odd.jsonl", row+"\n"+strings.Replace(row, `a\\'\"😀`, `\\`, 1)))
		rig.Lists(t, p.Show(), row)
	})
}

func TestPostgresOutlastsAFailover(t *testing.T) {
	onPostgres(t, func(t *testing.T, p *people.Flow) {
		p.Do("run", p.Batch())
		u := role(p, "u", "GRANT ALL ON ALL TABLES IN SCHEMA public TO ROLE",
			"ALTER USER ROLE SET default_transaction_read_only = on")
		throughAFailover(t, p, withPassword(u, accountPassword),
			func() { p.Exec(t, "ALTER USER "+u.User.Username()+" RESET ALL") })
		p.Check()
	})
}

func TestRowSecurityHidesNoRowUnasked(t *testing.T) {
	onPostgres(t, func(t *testing.T, p *people.Flow) {
		p.Exec(t, "CREATE TABLE src AS SELECT id::BIGINT FROM generate_series(1, 3) AS id",
			"ALTER TABLE src ENABLE ROW LEVEL SECURITY", "CREATE POLICY few ON src USING (id < 3)")
		u := role(p, "u", "GRANT CREATE ON SCHEMA public TO ROLE", "GRANT SELECT ON src TO ROLE")
		u.RawQuery = "password_file=" + p.Write("password", accountPassword)
		elsewhere := ", db: '" + u.String() + "'"
		f := *p.Flow
		f.Address = u.String()
		readings := []string{"snapshots: true", "cursor: id", "snapshots: true" + elsewhere, "cursor: id" + elsewhere}
		for i, reading := range readings {
			spec := fmt.Sprintf("target: t%d\nkeys: id\nscd: 1\n", i)
			if strings.HasPrefix(reading, "cursor") {
				spec += "sequence_by: id\n"
			}
			f.SetSpec(spec + "source: {table: src, " + reading + "}")
			rig.Exits(t, f.Try("run"), 1, "source.row_security: true")
			f.SetSpec(spec + "source: {table: src, row_security: true, " + reading + "}")
			f.Do("run")
			f.Do("verify", "--source")
			f.Do("status", "--check")
			rig.Lists(t, f.CSVRows(), "1", "2")
		}
		p.Exec(t, "ALTER TABLE t3 ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", "INSERT INTO src VALUES (0)")
		rig.Exits(t, f.Try("run"), 1, "row-level security policy for table \"t3\"")
	})
}

func TestAFlowIsFoundAlongTheSearchPath(t *testing.T) {
	onPostgres(t, func(t *testing.T, p *people.Flow) {
		p.SetSpec("target: t\nkeys: id\ncolumns: {id: int, span: text}\nsource: {table: src, snapshots: true}")
		p.Exec(t, "CREATE TABLE src AS SELECT 1 AS id, INTERVAL '1 day' AS span")
		p.Do("run")
		p.Exec(t, "CREATE SCHEMA AUTHORIZATION CURRENT_USER",
			"ALTER DATABASE "+p.URL(t).Path[1:]+" SET IntervalStyle = iso_8601")
		rig.Contains(t, p.Do("run"), "batch 2", "0 versions opened")
		rig.Exits(t, p.Pipe(t, p.Do("compile")), 0)
		rig.Lists(t, p.Tables(t))
	})
}
