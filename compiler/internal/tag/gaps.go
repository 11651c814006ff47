package tag

import (
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
)

// Gaps gives the versions among placed events, and over those rows the delete marker that follows one,
// if the next version does not start at its end.
func Gaps(w *work.Space, placed ir.Named) (versions ir.Named, gap work.Version) {
	e := w.Event
	frame := w.ByKey()
	ahead := func(of ir.Expr) ir.Expr { return frame.Apply(ir.OpLead, of) }
	nextFirst, resumes, start := w.WorkSequence("next_first"), w.WorkColumn("resumes", e.End.Type), e.First[0]
	if w.Clocked() {
		start = e.Start
	}
	versions = ir.With("versions", frame.Over(ir.Where(placed, w.GoesTo(work.Target)),
		passedOn(placed), e.First.Map(ahead).As(nextFirst), ir.Set(resumes, ahead(start))))
	next := w.WorkSequence("next")
	gap = w.Entering()
	gap.In, gap.Marker = ir.And(e.End.NotNull(), ir.Test(ir.OpDiffers, next.Row(), nextFirst.Row())), ir.True
	gap.First, gap.Start, gap.End = next, e.End, resumes
	return versions, gap
}
