// Package maintain lowers the commands that check or change a live flow, one in each file. They reuse the phases of a batch.
package maintain

import (
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
)

// Reset drops the given tables. With keepsForgotten they leave out the stored meaning and the forgotten keys.
func Reset(w *work.Space, tables []*ir.Table, keepsForgotten bool) ir.Program {
	steps := dropAll(tables)
	if keepsForgotten {
		steps = append(steps, ir.Prepare.Step(w.Meta.MarkReset(), "note that only the forgotten keys are left"))
	}
	return w.Program("Drop the tables of "+w.Flow.Target.String(), steps, nil)
}

func dropAll(tables []*ir.Table) (steps []ir.Step) {
	for _, t := range tables {
		if t != nil {
			steps = append(steps, ir.Prepare.Step(ir.Drop{Table: t}, "drop %s", t))
		}
	}
	return steps
}
