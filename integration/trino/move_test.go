package trino

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/admin"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
)

func TestAMoveShutsOutAWriterAndSurvivesAKill(t *testing.T) {
	spec := people.Feed + people.Aggregate
	p := newFlow(t, spec)
	p.SetSpec(p.Localized(spec + "state_schema: a\n"))
	p.Do("run", p.Batch())
	rig.Lists(t, p.Tables(t), "by_city", "people")

	// The move begins while a writer with the old spec is at work, and dies after its second table.
	moved, renames := false, 0
	dies := engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
		if strings.Contains(sql, "RENAME TO") {
			renames++
		}
		if renames > 2 {
			return rig.ErrInjected
		}
		return nil
	}}
	job := runner.Job{Files: []string{p.Batch()}}
	_, err := p.Run(engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
		if !moved && strings.Contains(sql, "__scd2c_work_") && strings.HasPrefix(sql, "CREATE") {
			moved = true
			p.SetSpec(p.Localized(spec + "state_schema: b\n"))
			if _, err := admin.Migrate(t.Context(), p.Config(dies), nil, true); !errors.Is(err, rig.ErrInjected) {
				t.Errorf("the move ended with %v", err)
			}
		}
		return nil
	}}, job)
	if err == nil || !strings.Contains(err.Error(), "being moved") {
		t.Fatalf("the writer ended with %v", err)
	}

	p.SetSpec(spec)
	p.Do("migrate", "--yes")
	left := slices.Concat(p.TablesIn(p.Schema("a")), p.TablesIn(p.Schema("b")))
	rig.Lists(t, left, "__scd2c_default_schema", "__scd2c_default_schema")
	p.Do("run", job.Files[0])
	rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
	rig.EqualLines(t, "the aggregate", p.Shown("by_city"), p.WantedGroups())
}
