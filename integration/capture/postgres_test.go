package capture

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

var (
	pgRules    = []string{"host all all 127.0.0.1/32 scram-sha-256"}
	pgSettings = []string{"--wal-level=logical", "--max-replication-slots=40", "--max-wal-senders=40",
		"--wal-writer-delay=10ms", "--autovacuum=off", "--max-prepared-transactions=1", "--track-commit-timestamp=on"}
)

// pgStart starts a source. Making a slot waits for every open transaction of a server, so no other test may use it.
func pgStart(t *testing.T, settings ...string) *rig.Cluster {
	t.Helper()
	rig.Need(t, rig.Postgres)
	t.Parallel()
	return rig.StartCluster(t, pgRules, append(pgSettings[:len(pgSettings):len(pgSettings)], settings...)...)
}

// pgDatabase makes a database, and runs statements in it.
func pgDatabase(t *testing.T, server *rig.Cluster, statements ...string) rig.Database {
	t.Helper()
	u := server.URL(t)
	u.Path = "/d" + strings.ToLower(rand.Text())
	server.Exec(t, "CREATE DATABASE "+u.Path[1:])
	db := rig.Database{Engine: rig.Postgres, Address: u.String()}
	db.Exec(t, statements...)
	return db
}

// pgAs is the address of a database for another account, whose password is its name.
func pgAs(t *testing.T, db rig.Database, account string) string {
	u := db.URL(t)
	file := filepath.Join(t.TempDir(), "password")
	rig.Must(t, os.WriteFile(file, []byte(account), 0o600))
	u.User, u.RawQuery = url.User(account), "password_file="+url.QueryEscape(file)
	return u.String()
}

// pgCaptured makes a flow of the table t, which the statements make, and takes its first copy.
func pgCaptured(t *testing.T, server *rig.Cluster, more string, statements ...string) *captured {
	t.Helper()
	db := pgDatabase(t, server, statements...)
	c := newCaptured(t, db, db.Address, "t", more)
	c.Do("run")
	return c
}

func pgVersion(t *testing.T, db rig.Database) string {
	return db.Query(t, "SELECT current_setting('server_version_num')::INT / 10000")[0]
}

const (
	pgPlain       = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(10)); INSERT INTO t VALUES (1, 'a'), (11, 'b')"
	pgPartitioned = `CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(10)) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
		CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20);
		INSERT INTO t VALUES (1, 'a'), (11, 'b')`
)

// pgSlot names the only slot of a database.
func pgSlot(t *testing.T, db rig.Database) string {
	t.Helper()
	slots := db.Query(t, "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")
	if len(slots) != 1 {
		t.Fatalf("the slots are %q, and not one", slots)
	}
	return slots[0]
}

// pgMends are the statements that a refusal asks for.
func pgMends(t *testing.T, refusal string) []string {
	t.Helper()
	_, statements, has := strings.Cut(refusal, "have an administrator run:\n")
	if !has {
		t.Fatalf("there are no statements in:\n%s", refusal)
	}
	return rig.Lines(statements)
}

// pgCounters is a table for startWriter.
func pgCounters(rows int) string {
	const table = "CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t SELECT generate_series(1, %d), 0"
	return fmt.Sprintf(table, rows)
}

// pgUntil waits for a condition of SQL.
func pgUntil(t *testing.T, db rig.Database, condition string) {
	t.Helper()
	pool := db.Open(t)
	defer func() { rig.Must(t, pool.Close()) }()
	rig.Until(t, condition, func() bool { return rig.Rows(t, pool, "SELECT "+condition)[0] == "true" })
}
