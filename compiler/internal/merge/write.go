package merge

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/aggregate"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
)

// Write stores what is tagged, and keeps the change log and the aggregates in step. The counts go to the ledger with its own.
func Write(w *work.Space, counts ...work.Counts) []ir.Step {
	steps := slices.Concat(Steps(w), LogChanges(w))
	for _, a := range w.Plan.Aggregates {
		steps = append(steps, aggregate.Follow(w, a.Name)...)
	}
	return append(steps, CountVersions(w, counts...))
}
