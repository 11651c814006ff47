package reconcile

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Each column needs a window of its own, and MySQL allows 127 in a query.
const columnsPerFill = 40

// Inherit gives each value that was left as before the latest one earlier in its key's sequence.
func Inherit(w *work.Space) []ir.Step {
	inheriting := w.Inheriting
	if len(inheriting) == 0 {
		return nil
	}
	gapped := schema.WorkTable("gapped", "the keys that have a value to inherit", w.Keys.Names(), w.Indexed(w.Keys))
	keys := ir.SelectFrom(ir.Where(w.Events.Rows(), hasGap(w, inheriting)), w.Keys.Outputs())
	keys.Distinct = true
	steps := []ir.Step{ir.Reconcile.Step(ir.Insert{Into: gapped, Rows: keys}, "find the keys that have a value to inherit")}
	for fields := range slices.Chunk(inheriting, columnsPerFill) {
		steps = append(steps, fillFields(w, gapped, fields, len(steps)/2+1)...)
	}
	return slices.Concat(steps, refuseInheritedCasts(w), rederive(w))
}

// isWholeRow holds for the gathered events whose derived values follow from what they have inherited.
func isWholeRow(w *work.Space) ir.Expr {
	return ir.And(ir.Not(w.Event.Deleted), ir.Not(w.From(work.Anchor)))
}

// refuseInheritedCasts cannot set a row aside, since whether the cast fails depends on other events.
func refuseInheritedCasts(w *work.Space) []ir.Step {
	var failures []defect
	formulas := w.Flow.Formulas()
	for _, d := range w.Flow.Derive {
		c, _ := w.Flow.Column(d.Name)
		if formulas[d.Name].Late && (c.Stored || w.Flow.Where.Expr.Mentions(d.Name)) {
			failures = append(failures, castFailures(w, d.Name, formulas[d.Name].Expr)...)
		}
	}
	if len(failures) == 0 {
		return nil
	}
	message := ir.Concat(ir.Str("for "), w.DescribedKey(), ir.Str(" at "), w.DescribedSequence(w.Event.Seq),
		ir.Str(", with the values that it inherits: "), firstMessage(failures))
	check := ir.Refuse(ir.Where(w.Events.Rows(), isWholeRow(w), anyOf(failures)), w.Identity(),
		"correct the input, or have the expression pass over such a text", message)
	return []ir.Step{ir.Reconcile.Step(check, "refuse the batch if a row's text cannot be cast once it is filled")}
}

func rederive(w *work.Space) []ir.Step {
	fields := w.Fields.Computed()
	if len(fields) == 0 {
		return nil
	}
	results := fields.Map(func(f schema.Field) ir.Expr { return f.Formula })
	stale := ir.And(isWholeRow(w), ir.Or(fields.Values().Each(ir.OpDiffers, results)...))
	update := ir.UpdateWhere(w.Events, stale, results.In(ir.Written).As(fields.Values()), ir.Set(w.Event.Rederived, ir.True))
	return []ir.Step{ir.Reconcile.Step(update, "derive the columns that read inherited values")}
}

func hasGap(w *work.Space, fields schema.Fields) ir.Expr {
	return ir.And(ir.Not(w.From(work.Anchor)), ir.Or(fields.Map(func(f schema.Field) ir.Expr { return f.Inherited })...))
}

// fillFields numbers the stretches that each start with a given value (a
// delete gives NULL), then takes each stretch's first value. No engine but DuckDB has IGNORE NULLS.
func fillFields(w *work.Space, gapped *ir.Table, fields schema.Fields, n int) []ir.Step {
	place := slices.Concat(w.Keys, w.Event.Seq)
	values := fields.Map(func(f schema.Field) ir.Expr { return f.Value })
	filled := schema.WorkTable("filled_"+strconv.Itoa(n), "inherited values", place.Names(), w.Indexed(place), ir.Optional(values...))
	gap := w.WorkColumn("has_gap", ir.Boolean)

	byKey := &ir.Frame{Name: "by_key", Partition: w.Keys.In("e"), Order: w.Event.Seq.In("e").Ascending()}
	numbered := slices.Concat(place.In("e").Outputs(), fields.Map(func(f schema.Field) ir.Expr { return ir.When(gives(w, f), f.Value) }).In("e").As(values), ir.Set(gap, hasGap(w, fields).In("e")))
	carried := append(place.Outputs(), ir.Set(gap, gap)...)
	var frames []*ir.Frame
	for i, f := range fields {
		stretch := w.WorkColumn("stretch_"+strconv.Itoa(i+1), ir.BigInt)
		numbered = append(numbered, ir.Set(stretch, byKey.Apply(ir.OpSum, ir.If(gives(w, f).In("e"), ir.Int(1), ir.Int(0))))...)
		frame := &ir.Frame{Name: "stretch_" + strconv.Itoa(i+1), Partition: slices.Concat(w.Keys, ir.Tuple{stretch}), Order: w.Event.Seq.Ascending()}
		frames = append(frames, frame)
		carried = append(carried, ir.Set(w.WorkColumn("value_"+strconv.Itoa(i+1), f.Type), frame.Apply(ir.OpFirst, f.Value))...)
	}
	stretches := ir.Named{Name: "stretches", Input: ir.Window{
		Input: ir.Join{Left: gapped.As("g"), Right: w.Events.As("e"), On: w.Keys.Match("e", "g")}, Frames: []*ir.Frame{byKey}, Outputs: numbered}}
	rows := ir.Where(ir.Named{Name: "carried", Input: ir.Window{Input: stretches, Frames: frames, Outputs: carried}}, gap)
	changed := ir.And(place.Match(ir.Written, ir.Given), ir.Test(ir.OpDiffers, values.In(ir.Written).Row(), values.In(ir.Given).Row()))
	return []ir.Step{
		ir.Reconcile.Step(ir.InsertInto(filled, rows, place.Outputs(), ir.ColumnsOf(carried[len(place)+1:]).As(values)),
			"fill the gaps by carrying each given value forward, but not past a delete"),
		ir.Reconcile.Step(ir.Update{Table: w.Events, From: filled.As(ir.Given), Where: changed, Set: append(values.In(ir.Given).Outputs(), ir.Set(w.Event.Refilled, ir.True)...)}, ""),
	}
}

// inherited is Inherit as a query over events.
func inherited(w *work.Space, events ir.Relation) ir.Relation {
	all, n := w.Events.All(), 0
	for fields := range slices.Chunk(w.Inheriting, columnsPerFill) {
		byKey := w.ByKey()
		numbered, carried := all.Outputs(), all.Outputs()
		var frames []*ir.Frame
		for i, f := range fields {
			stretch := w.WorkColumn("stretch_"+strconv.Itoa(i+1), ir.BigInt)
			numbered = append(numbered, ir.Set(stretch, byKey.Apply(ir.OpSum, ir.If(gives(w, f), ir.Int(1), ir.Int(0))))...)
			frames = append(frames, &ir.Frame{Name: "stretch_" + strconv.Itoa(i+1), Partition: slices.Concat(w.Keys, ir.Tuple{stretch}), Order: byKey.Order})
			carried[slices.Index(all.Names(), f.Name)].Expr = frames[i].Apply(ir.OpFirst, ir.When(gives(w, f), f.Value))
		}
		n++
		stretches := ir.Named{Name: "stretches_" + strconv.Itoa(n), Input: ir.Window{Input: events, Frames: []*ir.Frame{byKey}, Outputs: numbered}}
		events = ir.Named{Name: "filled_" + strconv.Itoa(n), Input: ir.Window{Input: stretches, Frames: frames, Outputs: carried}}
	}
	if len(w.Fields.Computed()) == 0 {
		return events
	}
	outputs := all.Outputs()
	for _, f := range w.Fields.Computed() {
		outputs[slices.Index(all.Names(), f.Name)].Expr = ir.If(isWholeRow(w), f.Formula, f.Value)
	}
	return ir.Named{Name: "derived", Input: ir.SelectFrom(events, outputs)}
}

// gives holds for the events that have a value of their own for the field.
func gives(w *work.Space, f schema.Field) ir.Expr {
	return ir.Or(ir.Not(f.Inherited), w.From(work.Anchor))
}
