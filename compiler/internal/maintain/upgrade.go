package maintain

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/merge"
	"github.com/scd2c/scd2c/compiler/internal/reconcile"
	"github.com/scd2c/scd2c/compiler/internal/setup"
	"github.com/scd2c/scd2c/compiler/internal/tag"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Recheck holds a history that was stored before format 3 to today's rules. It refuses if they would show
// anything else, and otherwise brings what users do not see in line.
func (c Commands) Recheck() ir.Program {
	w := c.Space(work.Applying)
	e := w.Event
	shown := ir.Holds(e.Rederived)
	if w.History() {
		now := slices.Concat(e.First, ir.Present(e.Start, e.End))
		before := slices.Concat(e.OldFirst, ir.Present(e.OldStart, e.OldEnd))
		shown = ir.Or(shown, ir.Test(ir.OpDiffers, now.Row(), before.Row()))
	}
	stays := w.GoesTo(work.Target)
	changes := ir.Where(w.Tagged.Rows(), ir.If(w.WasInTarget(), ir.Or(ir.Not(stays), shown), stays))
	message := ir.Concat(ir.Str("an earlier release stored "+w.Flow.Target.String()+
		" by a rule that has since been corrected, and its history would change, as for "), w.DescribedKey())
	hint := "scd2c migrate " + w.Flow.SpecPath + " counts what would change, and with --yes does it"
	refuse := ir.Tag.Step(ir.Refuse(changes, w.Keys, hint, message).OfSchema(), "refuse to rewrite a history unasked")
	steps := slices.Concat(reconcile.Correctable(w), tag.Steps(w), []ir.Step{refuse}, merge.Rows(w))
	checks := append([]ir.Step{setup.CheckOwnership(w)}, setup.CheckIntact(w)...)
	return w.Program("Recheck "+w.Flow.Target.String(), checks, steps)
}

// MarkAdopted tells the times of an adopted history from snapshots, in a flow from before format 3.
// Only those and the snapshots of a compiled script were stored without a content.
func (c Commands) MarkAdopted() ir.Step {
	w := c.Space(work.Applying)
	content := schema.LedgerContent
	mark := ir.UpdateWhere(w.Snapshots, content.IsNull(), ir.Set(content, ir.Str(program.Adopted)))
	return ir.Prepare.Step(mark, "mark the times of the adopted history")
}
