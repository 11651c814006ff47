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

// gives holds for the events that have a value of their own for the field.
func gives(w *work.Space, f schema.Field) ir.Expr {
	return ir.Or(ir.Not(f.Inherited), w.From(work.Anchor))
}

func hasGap(fields schema.Fields) ir.Expr {
	return ir.Or(fields.Map(func(f schema.Field) ir.Expr { return f.Inherited })...)
}

// isWholeRow holds for the gathered events whose derived values follow from what they have inherited.
func isWholeRow(w *work.Space) ir.Expr {
	return ir.And(ir.Not(w.Event.Deleted), ir.Not(w.From(work.Anchor)))
}

// chain is the events that inherit from each other: those that agree on some columns, in the order of others.
type chain struct {
	of, by    ir.Tuple
	keepsGaps bool // it also gives each field's flag, which holds where there was no value to inherit
}

func keyChain(w *work.Space) chain { return chain{of: w.Keys, by: w.Event.Seq} }

// carry is inheritance. It gives some outputs of events, read as e, and for each field the latest value that
// was given up to the event. It numbers the stretches that each start with a given value (a delete gives NULL), and
// takes each stretch's first value, since no engine but DuckDB has IGNORE NULLS.
func (c chain) carry(w *work.Space, events ir.Relation, passed []ir.Output, fields schema.Fields, n int) ir.Named {
	byKey := inOrder("by_key", c.of.In("e"), c.by.In("e"))
	numbered, carried := byKey.Over(events, passed), ir.Window{Outputs: ir.ColumnsOf(passed).Outputs()}
	for i, f := range fields {
		name, isGiven := "stretch_"+strconv.Itoa(i+1), gives(w, f).In("e")
		number := w.WorkColumn(name, ir.BigInt)
		stretch := inOrder(name, slices.Concat(c.of, ir.Tuple{number}), c.by)
		numbered.Outputs = append(numbered.Outputs,
			ir.When(isGiven, f.Value.In("e")).As(f.Name), byKey.Apply(ir.OpSum, oneIf(isGiven)).As(number.Name))
		carried.Frames = append(carried.Frames, stretch)
		carried.Outputs = append(carried.Outputs, stretch.Apply(ir.OpFirst, f.Value).As(f.Name))
		if c.keepsGaps {
			lacks := ir.Not(gives(w, f))
			if isAsRead(w, f) {
				lacks = ir.Or(lacks, f.Value.IsNull())
			}
			numbered.Outputs = append(numbered.Outputs, lacks.In("e").As(f.Inherited.Name))
			carried.Outputs = append(carried.Outputs, stretch.Apply(ir.OpFirst, f.Inherited).As(f.Inherited.Name))
		}
	}
	carried.Input = ir.With("stretches_"+strconv.Itoa(n), numbered)
	return ir.With("carried_"+strconv.Itoa(n), carried)
}

// Inherit fills the values that the gathered events leave as before, and derives again what reads them.
func Inherit(w *work.Space) []ir.Step {
	if len(w.Inheriting) == 0 {
		return nil
	}
	gapped := keyTable(w, "gapped", "the keys that have a value to inherit", w.Keys)
	unfilled := ir.Where(w.Events.Rows(), ir.Not(w.From(work.Anchor)), hasGap(w.Inheriting))
	keys := ir.DistinctFrom(unfilled, w.Keys.Outputs())
	steps := []ir.Step{insert(gapped, keys, "find the keys that have a value to inherit")}
	events := ir.InnerJoin(gapped.As("g"), w.Events.As("e"), w.Keys.Match("e", "g"))
	place, gap := keyAndSequence(w), w.WorkColumn("has_gap", ir.Boolean)
	for i, fields := range fieldsByFill(w) {
		values, passed := fields.Values(), append(place.In("e").Outputs(), hasGap(fields).In("e").As(gap.Name))
		filled := keyTable(w, "filled_"+strconv.Itoa(i+1), "inherited values", place, ir.Optional(values...))
		rows := ir.SelectFrom(ir.Where(keyChain(w).carry(w, events, passed, fields, i+1), gap), filled.All().Outputs())
		changes := ir.Test(ir.OpDiffers, values.In(ir.Written).Row(), values.In(ir.Given).Row())
		update := updateMatching(w.Events, filled, place, changes,
			values.In(ir.Given).Outputs(), ir.Set(w.Event.Refilled, ir.True))
		steps = append(steps,
			insert(filled, rows, "fill the gaps by carrying each given value forward, but not past a delete"),
			step(update, ""))
	}
	return slices.Concat(steps, refuseInheritedCasts(w), rederive(w))
}

func fieldsByFill(w *work.Space) []schema.Fields {
	return slices.Collect(slices.Chunk(w.Inheriting, columnsPerFill))
}

// inherited is Inherit as a query over events.
func inherited(w *work.Space, events ir.Named) ir.Relation {
	for i, fields := range fieldsByFill(w) {
		isFilled := func(c ir.Expr) bool { return slices.Contains(fields.Values().Names(), c.Name) }
		others := slices.DeleteFunc(w.Events.All(), isFilled)
		events = keyChain(w).carry(w, events.As("e"), others.In("e").Outputs(), fields, i+1)
	}
	if len(w.Fields.Computed()) == 0 {
		return events
	}
	outputs := w.Events.All().Outputs()
	for _, f := range w.Fields.Computed() {
		outputs = replacing(outputs, f.Value, ir.If(isWholeRow(w), f.Formula, f.Value))
	}
	return ir.With("derived", ir.SelectFrom(events, outputs))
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
	return []ir.Step{step(check, "refuse the batch if a row's text cannot be cast once it is filled")}
}

func rederive(w *work.Space) []ir.Step {
	fields := w.Fields.Computed()
	if len(fields) == 0 {
		return nil
	}
	results := fields.Map(func(f schema.Field) ir.Expr { return f.Formula })
	update := ir.UpdateWhere(w.Events, ir.And(isWholeRow(w), anyDiffers(fields.Values(), results)),
		results.In(ir.Written).As(fields.Values()), ir.Set(w.Event.Rederived, ir.True))
	return []ir.Step{step(update, "derive the columns that read inherited values")}
}
