package trino

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
)

// The batch repeats a stored event, and so writes every table: target, aux, undo and the ledger.
func TestABatchIsAtMost15Statements(t *testing.T) {
	p := newFlow(t, people.Feed)
	first := p.CSV(10)
	p.Do("run", p.Write("first.csv", first))
	_, stored, _ := strings.Cut(first, "\n")
	var sent []string
	_, err := p.Run(engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
		line := strings.Join(strings.Fields(sql), " ")
		sent = append(sent, line[:min(len(line), 120)])
		return nil
	}}, runner.Job{Files: []string{p.Batch(), p.Write("last.csv", p.CSV(20)+stored)}})
	rig.Must(t, err)
	rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())

	var drops []int // each batch ends with one
	for i, sql := range sent {
		if strings.HasPrefix(sql, "DROP ") {
			drops = append(drops, i+1)
		}
	}
	batch := sent[drops[len(drops)-2]:drops[len(drops)-1]]
	merges := slices.DeleteFunc(slices.Clone(batch), func(sql string) bool { return !strings.HasPrefix(sql, "MERGE ") })
	const mostToOpen = 13
	if len(batch) > 15 || len(merges) != 4 || len(sent) > mostToOpen+14+15 {
		t.Errorf("the last batch is %d of these %d statements:\n%s", len(batch), len(sent), strings.Join(sent, "\n"))
	}
	rig.EqualLines(t, "the work tables", workTables(p), nil)
}
