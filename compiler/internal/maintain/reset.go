// Package maintain lowers the commands that check or change a live flow, one in each file. They reuse the phases of a batch.
package maintain

import (
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/ir"
)

// Reset drops the given tables.
func Reset(w *work.Space, tables []*ir.Table) ir.Program {
	return w.Program("Drop the tables of "+w.Flow.Target.String(), dropAll(tables), nil)
}

func dropAll(tables []*ir.Table) (steps []ir.Step) {
	for _, t := range tables {
		if t != nil {
			steps = append(steps, ir.Prepare.Step(ir.Drop{Table: t}, "drop %s", t))
		}
	}
	return steps
}
