package compiler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/compiler/internal/read"
	"github.com/scd2c/scd2c/compiler/internal/reconcile"
	"github.com/scd2c/scd2c/compiler/internal/setup"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/plan"
)

// script is a batch together with all that it needs to run by itself.
func script(w *work.Space, section program.Section) ir.Program {
	w.InScript, w.Behind = true, nil // a script leaves out no step
	p := ir.Program{Title: w.Plan.Title, Target: w.Target, Home: w.Meta.Landmarks(), Before: setup.Tables(w)}
	switch section {
	case program.Setup:
		p.Notes = []string{"This part runs once, and makes the tables that are missing."}
	case program.EachBatch:
		p.Before = setup.BeforeBatch(w)
	}
	if w.Flow.IsJoined() {
		return joinScript(w, p, section)
	} else if section == program.Setup {
		return p
	}
	b := lowerBatch(w)
	p.ByAddress = w.Plan.Locate == plan.ByAddress
	p.Notes = append([]string{usage(w)}, legend(w)...)
	p.Transaction = slices.Concat(b.Check, reconcile.LimitDeletions(w, b.Deletions), b.Write, b.Advance, b.Position)
	p.Before = slices.Concat(p.Before, setup.CheckSource(w), w.CreateTables(b.Read, p.Transaction),
		scriptVariables(w, len(b.Position) > 0), b.Reading())
	return p
}

func usage(w *work.Space) string {
	note := fmt.Sprintf("scd2c run loads each batch into %s, sets the variables, and runs these statements.",
		w.In.Table)
	if c := read.Copy(w); c != nil {
		note = fmt.Sprintf("The table %s is in another database. "+
			"scd2c run copies it into %s just before that is read, and runs these statements.",
			w.Flow.Source.Table, c.Table)
	} else if w.Options.FromTable {
		note = fmt.Sprintf("Each run of this script applies the table %s as one batch.", w.Flow.Source.Table)
	}
	switch {
	case w.Options.Split && w.Plan.DeletesLast:
		return note + " A split snapshot runs them twice for each slice of its keys: " +
			"slice counts from 0 to twice slices, and the second half deletes."
	case w.Options.Split:
		return note + " A split batch runs them once for each slice of its keys, " +
			"after a trial of each slice's checks that is rolled back."
	case w.Plan.SliceRows > 0:
		return note + fmt.Sprintf(" It splits a batch of more than %d rows, as compile --split shows.",
			w.Plan.SliceRows)
	}
	return note
}

// legend explains the work tables' own columns.
func legend(w *work.Space) []string {
	text := "An event's @origin is the batch (new), the target, or aux. " +
		"An anchor is a key's last target row before its new events, and stands for everything earlier. " +
		"@arrival is a new event's place in the batch, or a stored one's batch. " +
		"@goes_to is where an event belongs, and @replaced marks an old row whose primary key a new row takes."
	if w.History() {
		text += " A run is adjacent upserts with equal tracked values, from @first to @end; " +
			"the target held @old_first and @old_end."
	}
	return []string{strings.ReplaceAll(text, "@", w.WorkColumn("", ir.Text).Name)}
}

// scriptVariables sets what run would.
func scriptVariables(w *work.Space, positions bool) []ir.Step {
	f, source := w.Flow, ir.Null(ir.Text)
	if w.Options.FromTable {
		source = ir.Str(f.Source.Table.Label())
	}
	var steps []ir.Step
	set := func(variable, to ir.Expr, purpose string) {
		steps = append(steps, ir.Prepare.Step(ir.Assign(variable, to), "%s", purpose))
	}
	set(program.BatchID, ir.Call(ir.OpUnique, ir.Text),
		"the batch's id, the digest of its content if it has one, and where it comes from")
	set(program.Content, ir.Null(ir.Text), "")
	set(program.Source, source, "")
	if positions {
		set(program.PositionName, ir.Null(ir.Text),
			"which of the source's positions the batch moves, from where, and to where; NULL for none")
		set(program.OldPosition, ir.Null(ir.Text), "")
		set(program.Position, ir.Null(ir.Text), "")
	}
	if w.Options.Split {
		set(program.Slice, ir.Int(0),
			"the slice that this transaction takes, how many there are, "+
				"and the batch number of the first once it is in")
		set(program.Slices, ir.Int(1), "")
		set(program.FirstBatch, ir.Null(ir.BigInt), "")
	}
	if f.Snapshots() {
		version := ir.Call(ir.OpCast, f.Version, ir.Call(ir.OpNow, ir.Instant))
		if !f.Version.IsMoment() {
			version = ir.NowMicros
		}
		if f.VersionFrom == "" {
			set(program.Version(f), version, "the snapshot's version")
		}
		set(program.AllowEmpty, ir.False, "whether it may be empty")
		if w.Plan.Reconcile.Input == plan.SnapshotSets {
			set(program.Replace, ir.False, "whether it may take the place of another of its version")
		}
		if !f.Source.MaxDeletes.IsOff() {
			set(program.AllowDeletes, ir.False, "whether it may delete more than source.max_deletes")
		}
	}
	return steps
}
