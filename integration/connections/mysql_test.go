package connections

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/engine/drivers"
)

const accountPassword = "s3cret@:/#?% word"

// account makes a user with privileges on the flow's database, and returns its address without the password.
func account(p *people.Flow, role, privileges, requirement string) *url.URL {
	u := p.URL(p.T)
	name := role + "_" + u.Path[1:]
	user := "'" + name + "'@'%'"
	p.Exec(p.T, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s' %s", user, accountPassword, requirement),
		fmt.Sprintf("GRANT %s ON %s.* TO %s", privileges, u.Path[1:], user))
	p.T.Cleanup(func() { p.Exec(p.T, "DROP USER "+user) })
	u.User = url.User(name)
	return u
}

func withPassword(u *url.URL, password string) string {
	with := *u
	with.User = url.UserPassword(u.User.Username(), password)
	return with.String()
}

// The lists of docs/connections.md.
const (
	toLook   = "SELECT"
	toVerify = toLook + ", CREATE TEMPORARY TABLES"
	toRun    = toVerify + ", INSERT, UPDATE, DELETE"
	toCreate = toRun + ", CREATE, DROP"
	toChange = toCreate + ", ALTER"
)

func TestLeastPrivileges(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		spec := people.Feed + people.Aggregate + people.Sinks
		p := people.New(t, on, spec)
		accounts := 0
		as := func(privileges, command string, args ...string) rig.Result {
			accounts++
			return p.Try(command, append(args, "--db",
				withPassword(account(p, fmt.Sprint("u", accounts), privileges, ""), accountPassword))...)
		}
		first, second := p.Batch(), p.Batch()
		rig.Exits(t, as(toRun, "run", first), 1, "docs/connections.md")
		rig.Exits(t, as(toCreate, "run", p.Write("bad.csv", people.Header+",1,,,,U\n")), 1, "is NULL")
		rig.EqualLines(t, "the database", p.Tables(t), []string{"people__scd2c_failure"})
		rig.Exits(t, as(toCreate, "run", first), 0)
		for needed := range strings.SplitSeq(toRun, ", ") {
			others := strings.Trim(strings.Replace(toRun+", ", needed+", ", "", 1), ", ")
			rig.Exits(t, as(others, "run", second), 1, "docs/connections.md")
		}
		rig.Exits(t, as(toRun, "run", second, "--dry-run"), 0)
		rig.Exits(t, as(toRun, "run", second), 0)
		rig.Exits(t, as(toLook, "show"), 0)
		rig.Exits(t, as(toLook, "status"), 0)
		rig.Exits(t, as(toLook, "log"), 0)
		rig.Exits(t, as(toLook, "explain", "--key", "1"), 0)
		rig.Exits(t, as(toLook, "verify"), 1, "docs/connections.md")
		rig.Exits(t, as(toVerify, "verify"), 0)
		rig.Exits(t, as(toVerify, "verify", first, second), 0)
		p.Check()
		rig.Exits(t, as(toRun, "undo", "--batch", "2", "--yes"), 0)

		p.SetSpec(spec + "output: {current: is_current}\n")
		rig.Exits(t, as(toCreate, "migrate", "--yes"), 1, "docs/connections.md")
		rig.Exits(t, as(toChange, "migrate", "--yes"), 0)
		rig.Exits(t, as(toRun, "compact", "--before", "2", "--yes"), 0)
		rig.Exits(t, as(toCreate, "forget", "--key", "1", "--yes"), 0)
		rig.Exits(t, as(toCreate, "reset", "--yes"), 0)
	}, rig.MySQL, rig.MariaDB, rig.TiDB)
}

func TestPasswordsComeFromAnywhereAndShowNowhere(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, "")
		u, file := account(p, "u", toChange, ""), p.Write("password", accountPassword+"\n")
		p.SetSpec(people.Feed + people.Aggregate + people.Sinks + "  copy: {table: copied, db_env: MIRROR}\n")
		var printed string
		try := func(code int, message, address string, env ...string) {
			t.Helper()
			env = append([]string{"MIRROR=" + withPassword(u, accountPassword)}, env...)
			r := rig.Spawn(t, env, "scd2c", "run", p.SpecPath, p.Write("again.csv", people.Header+"99,1,,,,D\n"),
				p.Batch(), "--db", address).Result()
			rig.Exits(t, r, code, message)
			printed += r.Stdout + r.Stderr
		}
		try(0, "", u.String(), "SCD2C_DB_PASSWORD="+accountPassword)
		try(0, "", u.String(), "SCD2C_DB_PASSWORD_FILE="+file)
		try(0, "", u.String()+"?password_file="+file, "SCD2C_DB_PASSWORD=wrong")
		try(1, `sink "copy"`, withPassword(u, accountPassword), "MIRROR="+withPassword(u, "s3cret, but wrong"))
		try(1, "check the user and the password", withPassword(u, "s3cret, but wrong"))
		printed += p.Do("status")
		for _, table := range p.Tables(t) {
			printed += fmt.Sprint(p.Query(t, "SELECT * FROM "+table))
		}
		if strings.Contains(printed, "s3cret") {
			t.Fatalf("a password shows:\n%s", printed)
		}
	}, rig.MySQL, rig.MariaDB, rig.TiDB)
}

// These go below the command line, which masks passwords once more, since a Go program gets the errors as they are.
func TestBadAddressesKeepTheirSecret(t *testing.T) {
	t.Parallel()
	host := rig.ClosedPort(t)
	for _, address := range []string{
		"mysql://me:7351@HOST", "mysql://me:7351/x@HOST/shop", "mysql://me:7351#x@HOST/shop",
		"mysql://me:7351?x@HOST/shop", "mysql://me:7351%zz@HOST/shop",
		"mysql://me:7351/shop", "mysql://me%3A7351@HOST/shop", "mysql://me@HOST/shop?password=7351",
		"mysql://me:7351@HOST/shop?tls=7351",
		"mysql:/me:7351@HOST/shop", "mysql//me:7351@HOST/shop", "//me:7351@HOST/shop",
		" mysql://me:7351@HOST/shop", "oracle://me:7351@HOST/shop",
		"postgres://me:7351/shop", "postgres://me%3A7351/shop", "postgres://me:7351/x@HOST/shop",
		"postgres://me@HOST/shop?password=7351", "postgres:/me:7351@HOST/shop",
		"postgres://me:7351@HOST/shop?sslmode=no",
		"me:7351@tcp(HOST)/shop", "user=me password=7351", "mysql://me:7351@HOST/shop?tls=skip-verify&tls_ca=ca.pem",
		"mysql://me:7351@HOST/shop?tls_key=key.pem",
	} {
		_, err := drivers.Open(strings.Replace(address, "HOST", host, 1), engine.Options{})
		if err == nil || strings.Contains(strings.ReplaceAll(err.Error(), host, ""), "7351") ||
			!strings.Contains(err.Error(), "\nhint: ") {
			t.Errorf("%s gave: %v", address, err)
		}
	}
	p := people.NewSerial(t, rig.DuckDB, people.Feed)
	rig.Exits(t, p.Try("run", p.Batch(), "--db", "mysql://me:s3cret@"+host+"/shop"), 1,
		"cannot reach the server mysql://me@"+host+"/shop")
}

// The mock answers the first statement as a server would answer LOAD DATA LOCAL.
func TestAServerGetsNoLocalFile(t *testing.T) {
	p := people.New(t, rig.DuckDB, people.Feed)
	file := p.Write("private.txt", "not for the server")
	var received rig.Transcript
	var served sync.WaitGroup
	host := rig.Listen(t, func(client net.Conn) {
		served.Add(1)
		defer served.Done()
		send := func(sequence byte, payload string) {
			_, _ = client.Write(append([]byte{byte(len(payload)), byte(len(payload) >> 8), 0, sequence}, payload...))
		}
		const ok = "\x00\x00\x00\x02\x00\x00\x00"
		send(0, "\x0a8.0.40\x00\x01\x00\x00\x0012345678\x00\x8d\xa2\xff\x02\x00\x08\x00\x15"+
			strings.Repeat("\x00", 10)+"123456789012\x00mysql_native_password\x00")
		for {
			packet, err := rig.ReadPacket(client)
			if err != nil {
				return
			}
			if received.Note(string(packet)); rig.Statement(packet) != "" {
				received.Note("asked for the file")
				send(1, "\xfb"+file)
			} else {
				send(packet[3]+1, ok)
			}
		}
	})
	r := p.Try("run", p.Batch(), "--db", "mysql://me@"+host+"/shop")
	served.Wait()
	if got := received.String(); r.Code != 1 || !strings.Contains(got, "asked for the file") ||
		strings.Contains(got, "not for the server") {
		t.Fatalf("the run gave %+v, and the server got %q", r, got)
	}
}

func TestOnAServerWithOtherSettings(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+people.Aggregate+people.Sinks)
		settings := []string{"--sql-mode=ANSI_QUOTES,NO_BACKSLASH_ESCAPES,PIPES_AS_CONCAT",
			"--character-set-server=latin1", "--collation-server=latin1_swedish_ci",
			"--default-time-zone=+05:30", "--transaction-isolation=SERIALIZABLE", "--default-storage-engine=MyISAM",
			"--innodb-lock-wait-timeout=1", "--local-infile=ON",
			"--performance-schema=ON"}
		server := rig.StartServer(t, on, append(settings, map[string]string{
			rig.MySQL: "--sql-require-primary-key=ON", rig.MariaDB: "--innodb-force-primary-key=ON",
		}[on])...)
		server.Exec(t, "CREATE DATABASE shop")
		p.Address = server.Address + "shop"

		t.Log("by socket, and by TLS")
		p.Do("run", p.Batch(), "--db", "mysql://root@/shop?socket="+server.Socket)
		secure := withPassword(account(p, "secure", toRun, "REQUIRE X509"), accountPassword)
		client := "?tls_cert=" + server.Certificate + "&tls_key=" + server.Key
		byName := strings.Replace(secure, "127.0.0.1", "localhost", 1)
		otherCA, _, _ := rig.NewCertificates(t)
		p.Do("run", p.Batch(), "--db", secure+client+"&tls_ca="+server.CA)
		p.Do("status", "--db", secure+client+"&tls=skip-verify")
		p.Do("status", "--db", byName+client+"&tls=verify-ca&tls_ca="+server.CA)
		for _, untrusted := range []string{
			secure + client, secure + client + "&tls_ca=" + otherCA,
			secure + client + "&tls=verify-ca&tls_ca=" + otherCA, byName + client + "&tls_ca=" + server.CA,
		} {
			rig.Exits(t, p.Try("status", "--db", untrusted), 1, "failed to verify certificate")
		}
		rig.Exits(t, p.Try("status", "--db", secure), 1, "Access denied")

		encrypted := withPassword(account(p, "encrypted", toRun, "REQUIRE SSL"), accountPassword)
		p.Do("status", "--db", encrypted) // as through a tunnel
		rig.Exits(t, p.Try("status", "--db", encrypted+"?tls=false"), 1, "Access denied")

		server.Exec(t, "SET GLOBAL max_join_size = 2")
		p.Do("run", p.Batch())
		server.Exec(t, "SET GLOBAL max_join_size = DEFAULT")

		t.Log("through a failover")
		server.Exec(t, "SET GLOBAL read_only = ON")
		throughAFailover(t, p, encrypted, func() { server.Exec(t, "SET GLOBAL read_only = OFF") })

		throughALockTimeout(t, p, "Lock wait timeout")

		t.Log("with values that the defaults would change")
		p.SetSpec("target: odd\nkeys: [k]\nsequence_by: at\ncolumns: {k: text, at: timestamptz}\n" +
			"delete_when: k = '\\'\n")
		p.Do("run", p.Write("odd.csv", "k,at\n\"a\\'\"\"😀\",2025-03-04T05:06:07+01:00\n"+
			"A,2025-03-04T05:06:07Z\na,2025-03-04T05:06:07Z\n\\,2025-03-04T05:06:07Z\n"))
		rig.EqualLines(t, "the target", p.Query(t, `SELECT k, "at" FROM odd ORDER BY k`),
			[]string{
				"A|2025-03-04 05:06:07.000000", "a|2025-03-04 05:06:07.000000", `a\'"😀|2025-03-04 04:06:07.000000`,
			})

		t.Log("with a secret, while every statement is logged")
		server.Exec(t, "SET GLOBAL log_output = 'TABLE', GLOBAL general_log = ON, "+
			"GLOBAL slow_query_log = ON, GLOBAL long_query_time = 0")
		p.SetSpec("target: hidden\nkeys: id\nsequence_by: id\nscd: 1\nsecret: ssn\nderive: {tail: 'right(ssn, 2)'}\n" +
			"columns: {id: bigint, ssn: text, ok: boolean, at: timestamptz, x: double, b: blob}\n")
		values := `"ok":true,"at":"2025-03-04T05:06:07.500000Z","x":1e-300,"b":"AP8="`
		p.Do("run", p.Write("hidden.jsonl",
			`{"id":1,"ssn":"078-05-112é",`+values+"}\n"+`{"id":2,"ssn":"","ok":false,"at":null,"x":null,"b":""}`))
		rig.Lists(t, p.Show(), `{"id":1,`+values+`,"tail":"2é"}`,
			`{"id":2,"ok":false,"at":null,"x":null,"b":"","tail":""}`)
		logged := fmt.Sprint(p.Query(t,
			"SELECT argument FROM mysql.general_log UNION ALL SELECT sql_text FROM mysql.slow_log LIMIT 10000"))
		if on == rig.MySQL {
			logged += fmt.Sprint(p.Query(t,
				"SELECT query_sample_text FROM performance_schema.events_statements_summary_by_digest"))
		}
		rig.Contains(t, logged, "AES_DECRYPT")
		if strings.Contains(logged, "078-05") ||
			strings.Contains(logged, "3037382d3035") {
			t.Error("the server has logged the secret")
		}
	}, rig.MySQL, rig.MariaDB)
}

// throughAFailover runs a batch on a server that is read-only until the run has said that it will try again.
func throughAFailover(t *testing.T, p *people.Flow, address string, makeWritable func()) {
	run := p.Spawn("run", p.Batch(), "--db", address)
	run.Says("trying again in")
	makeWritable()
	rig.Exits(t, run.Result(), 0, "the server is read-only")
}

// throughALockTimeout holds the target's rows until a run has timed out with the server's message, and tries again.
func throughALockTimeout(t *testing.T, p *people.Flow, message string) {
	t.Helper()
	rival, timedOut := p.Begin(t, "UPDATE people SET spend = spend + 1"), false
	_, err := p.Run(engine.Options{Note: func(note string) {
		if strings.Contains(note, message) && strings.HasPrefix(note, "trying again") {
			timedOut = rival.Rollback() == nil
		}
	}}, runner.Job{Files: []string{p.Batch()}})
	if err != nil || !timedOut {
		t.Fatalf("timed out: %t; the run gave %v", timedOut, err)
	}
	p.Check()
}
