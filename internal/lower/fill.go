package lower

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/ir"
)

// Each column needs a window of its own, and MySQL allows 127 in a query.
const columnsPerFill = 40

// fill gives each value that was left as before the latest one earlier in its key's sequence.
func (l *Flow) fill() []ir.Step {
	inheriting := l.inheriting()
	if len(inheriting) == 0 {
		return nil
	}
	gapped := l.workTable("gapped", "the keys that have a value to inherit", l.keys.Names(), l.indexed(l.keys))
	keys := project(ir.Where(l.work.events.Rows(), l.hasGap(inheriting)), l.keys.Outputs())
	keys.Distinct = true
	steps := []ir.Step{step(ir.Reconcile, ir.Insert{Into: gapped, Rows: keys}, "find the keys that have a value to inherit")}
	for fields := range slices.Chunk(inheriting, columnsPerFill) {
		steps = append(steps, l.fillFields(gapped, fields, len(steps)/2+1)...)
	}
	return steps
}

func (l *Flow) hasGap(fields []field) ir.Expr {
	return ir.And(ir.Not(l.comesFrom(fromAnchor)), ir.Or(eachField(fields, func(f field) ir.Expr { return f.inherited })...))
}

// fillFields numbers the stretches that each start with a given value (a
// delete gives NULL), then takes each stretch's first value. No engine but DuckDB has IGNORE NULLS.
func (l *Flow) fillFields(gapped *ir.Table, fields []field, n int) []ir.Step {
	place := slices.Concat(l.keys, l.event.seq)
	values := eachField(fields, func(f field) ir.Expr { return f.value })
	filled := l.workTable("filled_"+strconv.Itoa(n), "inherited values", place.Names(), l.indexed(place), optional(values...))
	gap := l.workColumn("has_gap", boolean)

	byKey := &ir.Frame{Name: "by_key", Partition: l.keys.In("e"), Order: l.event.seq.In("e").Ascending()}
	numbered := slices.Concat(place.In("e").Outputs(), values.In("e").Outputs(), set(gap, l.hasGap(fields).In("e")))
	carried := append(place.Outputs(), set(gap, gap)...)
	var frames []*ir.Frame
	for i, f := range fields {
		stretch := l.workColumn("stretch_"+strconv.Itoa(i+1), bigint)
		gives := ir.Or(ir.Not(f.inherited), l.comesFrom(fromAnchor)).In("e")
		numbered = append(numbered, set(stretch, byKey.Apply(ir.OpSum, ir.If(gives, ir.Int(1), ir.Int(0))))...)
		frame := &ir.Frame{Name: "stretch_" + strconv.Itoa(i+1), Partition: slices.Concat(l.keys, ir.Tuple{stretch}), Order: l.event.seq.Ascending()}
		frames = append(frames, frame)
		carried = append(carried, set(l.workColumn("value_"+strconv.Itoa(i+1), f.Type), frame.Apply(ir.OpFirst, f.value))...)
	}
	stretches := ir.Named{Name: "stretches", Input: ir.Window{
		Input: ir.Join{Left: gapped.As("g"), Right: l.work.events.As("e"), On: l.keys.Match("e", "g")}, Frames: []*ir.Frame{byKey}, Outputs: numbered}}
	rows := ir.Where(ir.Named{Name: "carried", Input: ir.Window{Input: stretches, Frames: frames, Outputs: carried}}, gap)
	return []ir.Step{
		step(ir.Reconcile, insert(filled, rows, place.Outputs(), columnsOf(carried[len(place)+1:]).As(values)),
			"carry each given value forward, but not past a delete"),
		step(ir.Reconcile, ir.Update{Table: l.work.events, From: filled.As(ir.Given), Where: place.Match(ir.Written, ir.Given), Set: values.In(ir.Given).Outputs()},
			"fill the gaps with them"),
	}
}
