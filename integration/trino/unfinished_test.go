package trino

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

// dieInTheCommit leaves a batch claimed, with aux written and the target not.
func dieInTheCommit(p *people.Flow, file string) {
	if !runUntilKilled(p, file, regexp.MustCompile(`^MERGE INTO "people" `).MatchString) {
		p.T.Fatal("the run did not come to the target")
	}
	rig.Lists(p.T, p.Query(p.T, "SELECT done FROM people__scd2c_claims"), "false")
}

func TestADryRunFinishesADeadWritersCommit(t *testing.T) {
	p := newFlow(t, people.Feed)
	file := p.Batch()
	dieInTheCommit(p, file)
	p.Do("run", file, "--dry-run")
	rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
	rig.Lists(t, p.Query(t, "SELECT done FROM people__scd2c_claims"), "true")
}

// The manual's way out, when someone has dropped the outcomes of a claimed batch.
func TestRollingBackACommitThatCannotBeFinished(t *testing.T) {
	p := newFlow(t, wholeFlow)
	p.Do("run", p.Batch())
	var rollbacks []string
	for _, table := range p.Tables(t) {
		snapshot := p.Query(t, fmt.Sprintf(`SELECT snapshot_id FROM "%s$refs" WHERE name = 'main'`, table))[0]
		rollbacks = append(rollbacks, fmt.Sprintf("CALL system.rollback_to_snapshot('%s', '%s', %s)",
			p.Query(t, "SELECT current_schema")[0], table, snapshot))
	}
	file := p.Batch()
	dieInTheCommit(p, file)
	for _, table := range workTables(p) {
		p.Exec(t, "DROP TABLE "+table)
	}
	refused := p.Try("run", file)
	rig.Exits(t, refused, 1)
	rig.Contains(t, refused.Stderr, "roll the flow's tables back")
	p.Exec(t, rollbacks...)
	p.Do("run", file)
	p.Check()
}

// Formats 1 and 2 keep each outcome in a table of its own.
func TestAnEarlierReleasesCommitIsFinished(t *testing.T) {
	p := newFlow(t, people.Feed)
	file := p.Batch()
	p.Do("run", file)
	const outcome = "people__scd2c_work_1_abcdefgh_rows"
	const listed = `[{"table":"people","outcome":"` + outcome + `","key":["id","__START_AT"],` +
		`"columns":["id","name","city","seq","spend","__START_AT","__END_AT","__scd2c_seq","__scd2c_batch"],` +
		`"replaces":true}]`
	p.Exec(t, "CREATE TABLE "+outcome+" AS SELECT *, FALSE AS __scd2c_gone FROM people",
		"UPDATE people SET name = 'before the commit'",
		"UPDATE people__scd2c_claims SET commits = 2, token = 'earlier', done = FALSE, outcomes = '"+listed+"'")
	p.Do("run", file)
	rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
	rig.Lists(t, p.Query(t, "SELECT done FROM people__scd2c_claims"), "true")
	rig.EqualLines(t, "the work tables", workTables(p), nil)
}
