// Package capture tests flows that follow a table's log, against real servers.
package capture

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// captured is a flow whose target h is the history of a source's table. The history is on PostgreSQL.
type captured struct {
	*rig.Flow
	t      *testing.T
	source rig.Database // as its administrator
	table  string
}

func captureSpec(target, address, table string, more ...string) string {
	return fmt.Sprintf("target: %s\nsource: {table: %s, db: %q, capture: true}\n"+
		"output: {start: valid_from, end: valid_to}\n%s\n",
		target, table, address, strings.Join(more, "\n"))
}

// newCaptured writes a flow that reads the source at an address, which may be another account's.
// More has further lines of the spec.
func newCaptured(t *testing.T, source rig.Database, address, table string, more ...string) *captured {
	t.Helper()
	rig.Need(t, rig.Postgres)
	return &captured{rig.NewFlow(t, rig.Postgres, captureSpec("h", address, table, more...)), t, source, table}
}

// after runs statements on the source, each in a transaction of its own, and then the flow.
func (c *captured) after(statements ...string) {
	c.t.Helper()
	c.source.Exec(c.t, statements...)
	c.Do("run")
}

// agrees asserts that the history is sound, and that its current rows are the table's.
func (c *captured) agrees() {
	c.t.Helper()
	c.Do("verify")
	c.Do("verify", "--source")
}

// inOrder sorts by copy and by commit, since times can tie.
const inOrder = "__scd2c_seq_2, __scd2c_seq_3"

// versions has some columns of each version, and whether it is open or closed, by the first column and then by time.
func (c *captured) versions(columns string) []string {
	c.t.Helper()
	return c.Query(c.t, "SELECT "+columns+", CASE WHEN valid_to IS NULL THEN 'open' ELSE 'closed' END "+
		"FROM h ORDER BY 1, "+inOrder)
}

// has asserts the versions, such as "1|Ann|open".
func (c *captured) has(columns string, want ...string) {
	c.t.Helper()
	rig.EqualLines(c.t, "the versions", c.versions(columns), want)
}

// refuses asserts that a run fails, and says each of the phrases. It returns all that it said.
func (c *captured) refuses(phrases ...string) string {
	c.t.Helper()
	r := c.Try("run")
	if r.Code == 0 {
		c.t.Fatalf("the run did not fail with %q:\n%s%s", phrases, r.Stdout, r.Stderr)
	}
	rig.Contains(c.t, r.Stderr, phrases...)
	return r.Stderr
}

// recovers asserts that each run stops at a gap, and that a new copy then mends the history.
func (c *captured) recovers(phrases ...string) {
	c.t.Helper()
	c.refuses(append(phrases, "--from-start")...)
	c.refuses("--from-start")
	c.Do("run", "--from-start")
	c.Do("run")
	c.agrees()
}

// follow starts a follower as a process of its own.
func (c *captured) follow(args ...string) *rig.Background {
	c.t.Helper()
	return c.Spawn("run", append([]string{"--follow", "--batch-interval", "50ms"}, args...)...)
}

// await waits until a follower has brought the current values of some columns to the table's.
func (c *captured) await(follower *rig.Background, columns string) {
	c.t.Helper()
	want := c.source.Query(c.t, "SELECT "+columns+" FROM "+c.table)
	slices.Sort(want)
	follower.Until("the history has the table's rows", func() bool {
		if !slices.Contains(c.Tables(c.t), "h") {
			return false
		}
		got := c.Query(c.t, "SELECT "+columns+" FROM h WHERE valid_to IS NULL")
		slices.Sort(got)
		return slices.Equal(got, want)
	})
}

// stop asserts that a follower is still running, and that it ends well when asked to.
func stop(t *testing.T, follower *rig.Background) {
	t.Helper()
	rig.Exits(t, follower.Stop(os.Interrupt), 0)
}

// writer keeps changing a table (id INT PRIMARY KEY, n INT) whose rows 1 to keys start with n = 0.
// Each transaction adds 1 to the n of two rows. So a whole history has each n of a key once, and an even sum.
type writer struct {
	commits atomic.Int64
	stop    func()
}

func startWriter(t *testing.T, source rig.Database, table string, keys int) *writer {
	t.Helper()
	db, w := source.Open(t), &writer{}
	var stopped atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for !stopped.Load() {
			if err := addToTwo(db, table, keys); err != nil {
				t.Errorf("the source's writer: %v", err)
				return
			}
			w.commits.Add(1)
		}
	})
	w.stop = sync.OnceFunc(func() {
		stopped.Store(true)
		running.Wait()
		rig.Must(t, db.Close())
	})
	t.Cleanup(w.stop)
	return w
}

func addToTwo(db *sql.DB, table string, keys int) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // it fails after the commit
	first := rand.N(keys)
	for _, id := range []int{first + 1, (first+1+rand.N(keys-1))%keys + 1} {
		if _, err := tx.Exec(fmt.Sprintf("UPDATE %s SET n = n + 1 WHERE id = %d", table, id)); err != nil {
			return err
		}
	}
	time.Sleep(2 * time.Millisecond) // so that the readers get their share of the machine
	return tx.Commit()
}

// goesOn waits for so many more commits.
func (w *writer) goesOn(t *testing.T, commits int64) {
	t.Helper()
	enough := w.commits.Load() + commits
	rig.Until(t, "the writer has gone on", func() bool { return w.commits.Load() >= enough || t.Failed() })
}

// missedNothing asserts that each version of a writer's table follows the one before, with no change left out or
// repeated, and that the last are the table's.
func (c *captured) missedNothing() {
	c.t.Helper()
	rig.Lists(c.t, c.Query(c.t, `SELECT id, before, n FROM (
		SELECT id, n, lag(n) OVER (PARTITION BY id ORDER BY `+inOrder+`) AS before FROM h) AS v
		WHERE n <> before + 1`))
	c.agrees()
}
