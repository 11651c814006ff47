package capture

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestUndoForgetAggregatesSinksAndJoinsWorkOnACapturedFlow(t *testing.T) {
	c := pgCaptured(t, pgStart(t), `aggregates: {by_v: {group_by: [v], measures: {n: count(*)}}}
sinks: {out: {dir: out/out}}`, pgPlain)
	joined := *c.Flow
	joined.SpecPath = c.Write("joined.yaml", "target: joined\nfrom: flow.yaml\nselect: {shout: upper(v)}\n")
	shouts := func(want ...string) {
		t.Helper()
		joined.Do("run")
		joined.Do("verify")
		rig.Lists(t, c.Query(t, "SELECT shout FROM joined ORDER BY 1"), want...)
	}
	c.after("UPDATE t SET v = 'b' WHERE id = 1")
	rig.Lists(t, c.Query(t, "SELECT v, n FROM by_v"), "b|2")
	shouts("A", "B", "B")

	c.Do("undo", "--batch", "2", "--yes")
	c.Do("run")
	c.has("id, v", "1|a|open", "11|b|open")
	shouts("A", "B")

	c.Do("forget", "--key", "11", "--yes")
	c.after("UPDATE t SET v = 'c'")
	c.has("id, v", "1|a|closed", "1|c|open")
	rig.Lists(t, c.Query(t, "SELECT v, n FROM by_v"), "c|1")
	shouts("A", "C")
	rig.EqualRows(t, "the sink's rows", c.SinkRows("out"), c.Rows())
	c.agrees()
}

func TestAQuarantinedChangeComesInAtItsPlaceInTheLog(t *testing.T) {
	const rules = "on_bad_row: quarantine\ncolumns: {id: int, v: varchar(2)}"
	c := pgCaptured(t, pgStart(t), rules, pgPlain)
	c.after("UPDATE t SET v = 'long' WHERE id = 1", "UPDATE t SET v = 'c' WHERE id = 1")
	c.after("UPDATE t SET v = 'long' WHERE id = 11; UPDATE t SET v = 'b' WHERE id = 11")
	c.has("id, v", "1|a|closed", "1|c|open", "11|b|open")
	c.SetSpec(captureSpec("h", c.source.Address, "t", strings.Replace(rules, "(2)", "(10)", 1)))
	c.Do("run", "--quarantined")
	c.has("id, v", "1|a|closed", "1|long|closed", "1|c|open", "11|b|open")
	c.agrees()
}

func TestAnotherTableTakesANewCopy(t *testing.T) {
	c := pgCaptured(t, pgStart(t), "", pgPlain, "CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u VALUES (1, 'z')")
	c.SetSpec(captureSpec("h", c.source.Address, "u"))
	c.recovers("source.table is public.u, and the flow has followed public.t")
	c.has("id, v", "1|a|closed", "1|z|open", "11|b|closed")
	rig.Lists(t, c.kept(), "slot", "u")
}

func TestASplitCopyThatFailsIsTakenAgain(t *testing.T) {
	c := pgCaptured(t, pgStart(t), "", pgPlain, "INSERT INTO t SELECT n, 'a' FROM generate_series(20, 40) AS n")
	c.Exec(t, "ALTER TABLE h__scd2c_ledger ADD CONSTRAINT full_up CHECK (batch < 3)")
	c.source.Exec(t, "UPDATE t SET v = 'b'")
	if r := c.Try("run", "--from-start", "--transaction-rows", "8"); r.Code == 0 {
		t.Fatalf("the copy's second slice did not fail: %s", r.Stdout)
	}
	c.Exec(t, "ALTER TABLE h__scd2c_ledger DROP CONSTRAINT full_up")
	rig.Contains(t, c.Do("run"), "copy of t")
	c.after("UPDATE t SET v = 'c'")
	c.agrees()
}
