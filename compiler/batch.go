package compiler

import (
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/merge"
	"github.com/scd2c/scd2c/compiler/internal/read"
	"github.com/scd2c/scd2c/compiler/internal/reconcile"
	"github.com/scd2c/scd2c/compiler/internal/setup"
	"github.com/scd2c/scd2c/compiler/internal/tag"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/program"
	"github.com/scd2c/scd2c/internal/schema"
)

// lowerBatch puts the phases of a batch in order.
func lowerBatch(w *work.Space) program.Batch {
	check, complete := reconcile.Batch(w)
	b := program.Batch{
		Input:   w.In,
		Read:    read.Table(w),
		Check:   append(w.Enter(schema.Events, ""), check...),
		Write:   slices.Concat(complete, tag.Steps(w), merge.Write(w), []ir.Step{reconcile.CountInput(w), reconcile.CountTies(w)}, reconcile.CountLate(w)),
		Advance: read.Advance(w),
	}
	b.Work = slices.DeleteFunc(w.CreateTables(b.Check, b.Write), func(s ir.Step) bool { return s.Statement.(ir.Create).Table == w.In.Table })
	return b
}

// script is a batch together with all that it needs to run by itself.
func script(w *work.Space) ir.Program {
	b := lowerBatch(w)
	transaction := slices.Concat(b.Check, b.Write, b.Advance)
	note := fmt.Sprintf("scd2c run loads each batch into the work table %s, sets the variables, and runs these statements.", w.In.Table)
	if w.Options.FromTable {
		note = fmt.Sprintf("Each run of this script applies the table %s as one batch, and creates what is missing.", w.Flow.Source.Table)
	}
	return ir.Program{
		Title:       w.Plan.Title,
		Target:      w.Target,
		Notes:       append([]string{note}, legend(w)...),
		Before:      slices.Concat(setup.Tables(w), setup.CheckSource(w), w.CreateTables(b.Read, transaction), scriptVariables(w), b.Read),
		Transaction: transaction,
	}
}

// legend explains the work tables' own columns.
func legend(w *work.Space) []string {
	e := w.Event
	notes := []string{fmt.Sprintf("In the work tables, %s says where an event comes from: the batch (new), the target, or aux. "+
		"The anchor is a key's latest target row from before all its new events, and stands for everything earlier. "+
		"%s is a new event's place in the batch, and for a stored one the batch that brought it. In a tie, %s is the arrival of the winner. "+
		"%s is where an event belongs, and %s marks an old row whose primary key a new row takes.",
		e.Origin.Name, e.Arrival.Name, e.Rival.Name, e.GoesTo.Name, e.Replaced.Name)}
	if w.History() {
		notes = append(notes, fmt.Sprintf("A run is adjacent upserts with equal tracked values. It lasts from %[1]sfirst to %[1]send; %[1]sold_first and %[1]sold_end "+
			"are what the target held. A run starts at the %[1]snext of the run end before it, or else at the key's start, %[1]skey_first.", w.WorkColumn("", ir.Text).Name))
	}
	return notes
}

// scriptVariables sets what run would.
func scriptVariables(w *work.Space) []ir.Step {
	f, source := w.Flow, ir.Null(ir.Text)
	if w.Options.FromTable {
		source = ir.Str("table " + f.Source.Table.String())
	}
	steps := []ir.Step{
		ir.Prepare.Step(ir.Assign(program.BatchID, ir.Call(ir.OpUnique, ir.Text)), "the batch's id"),
		ir.Prepare.Step(ir.Assign(program.Content, ir.Null(ir.Text)), "the digest of its content, if it has one"),
		ir.Prepare.Step(ir.Assign(program.Source, source), "where it comes from"),
	}
	if !f.Snapshots() {
		return steps
	}
	version := ir.Call(ir.OpCast, f.Version, ir.Call(ir.OpNow, ir.Instant))
	if !f.Version.IsMoment() {
		version = ir.NowMicros
	}
	return append(steps,
		ir.Prepare.Step(ir.Assign(program.Version(f), version), "the snapshot's version"),
		ir.Prepare.Step(ir.Assign(program.AllowEmpty, ir.False), "whether it may be empty"))
}
