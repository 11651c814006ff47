// Package maintain lowers the commands that check or change a live flow. Its layout goes in, and a program
// comes out, which reuses the phases of a batch.
//
// Each command but reset has the file of its name; undo.go also trims the undo records, and join.go has what they
// do otherwise for a joined flow, or for one that is joined. A migration has several:
//
//	migrate.go          the order of its steps, the tables that come and go, and calling it off
//	migrate_checks.go   what the stored rows rule out
//	migrate_columns.go  the columns that come, go or change type; convert.go has a value in its new type
//	migrate_values.go   what it fills in or erases, and a preview of the history that it would leave
package maintain

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/aggregate"
	"github.com/scd2c/scd2c/compiler/internal/planner"
	"github.com/scd2c/scd2c/compiler/internal/setup"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Commands has a method for each command.
type Commands struct{ Layout *schema.Layout }

// Space plans a command, with the strategies that run on every engine.
func (c Commands) Space(use work.Use) *work.Space {
	return work.NewSpace(c.Layout, planner.Choose(c.Layout, ir.Capabilities{}), program.Options{}, use)
}

// ExpectMeaning keeps a saved script from running on a flow that has changed since.
func (c Commands) ExpectMeaning() ir.Step {
	return setup.ExpectMeaning(c.Space(work.Applying), &c.Layout.Flow.Meaning)
}

// Reset drops the given tables. With keepsForgotten they leave out the stored meaning and the forgotten keys.
func (c Commands) Reset(tables []*ir.Table, keepsForgotten bool) ir.Program {
	w := c.Space(work.Applying)
	steps := dropAll(tables)
	if keepsForgotten {
		steps = append(steps, ir.Prepare.Step(w.Meta.MarkReset(), "note that only the forgotten keys are left"))
	}
	return w.Program("Drop the tables of "+w.Flow.Target.String(), steps, nil)
}

func dropAll(tables []*ir.Table) (steps []ir.Step) {
	for _, t := range tables {
		steps = append(steps, ir.Prepare.Step(ir.Drop{Table: t}, "drop %s", t))
	}
	return steps
}

// emitWaiting emits at once the aggregates that would wait.
func emitWaiting(w *work.Space) (steps []ir.Step) {
	for _, a := range w.Aggregates {
		if w.Flow.EmitPeriod(a.Name) > 0 {
			steps = append(steps, aggregate.Emit(w, a.Name)...)
		}
	}
	return steps
}

func nulls(columns ir.Tuple) []ir.Output {
	return columns.Map(func(c ir.Expr) ir.Expr { return ir.Null(c.Type) }).As(columns)
}

func isAmong(t *ir.Table, tables []*ir.Table) bool {
	return slices.ContainsFunc(tables, func(other *ir.Table) bool { return other.Name == t.Name })
}

// find gives the first of a list that passes a test.
func find[T any](list []T, test func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(list, test); i >= 0 {
		return list[i], true
	}
	return found, false
}
