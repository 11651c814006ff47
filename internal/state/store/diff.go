package store

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Diff is the query for the keys whose rows at two times differ in a tracked column, or that have a row at only one.
// Its columns are the key, what happened to it, and each other column's old and new value.
func Diff(l *schema.Layout, key []value.Value, from, to value.Value) ir.Query {
	const was, is = "earlier", "later"
	holds := func(at value.Value) ir.Expr { return ir.And(l.IsVersion(), heldAt(l, at)) }
	beside := func(alias string, at value.Value, other string, otherAt value.Value, keep ir.Expr) ir.Relation {
		on := ir.And(l.Keys.Match(alias, other), holds(otherAt).In(other))
		pairs := ir.LeftJoin(l.Target.As(alias), l.Target.As(other), on)
		return ir.Where(pairs, ir.And(holds(at), hasKey(l.Flow.KeyColumns(), key)).In(alias), keep)
	}
	outputs := func(alias string, change ir.Expr) []ir.Output {
		row := append(l.Keys.In(alias), change)
		for _, v := range l.Values {
			row = append(row, v.In(was), v.In(is))
		}
		return ir.Numbered(row)
	}
	tracked := l.Fields.Where(func(f schema.Field) bool { return f.Tracked }).Values()
	isGone, isNew := l.Keys[0].In(is).IsNull(), l.Keys[0].In(was).IsNull()
	differs := ir.Or(append(tracked.In(was).Each(ir.OpDiffers, tracked.In(is)), isGone)...)
	change := ir.If(isGone, ir.Str("removed"), ir.Str("changed"))
	changes := ir.Union{Inputs: []ir.Relation{
		ir.SelectFrom(beside(was, from, is, to, differs), outputs(was, change)),
		ir.SelectFrom(beside(is, to, was, from, isNew), outputs(is, ir.Str("added"))),
	}}
	found := ir.ColumnsOf(ir.OutputsOf(changes)).In(SortAlias)
	shown := schema.Readable(found).Outputs()
	for i, c := range DiffColumns(l) {
		shown[i].Name = c.Name
	}
	return ir.Query{Rows: ir.Sort{Order: found[:len(l.Keys)].Ascending(),
		Input: ir.SelectFrom(ir.With(SortAlias+"_changes", changes).As(SortAlias), shown)}}
}

// DiffColumns describes the rows of Diff. A name that a key has taken gets underscores after it.
func DiffColumns(l *schema.Layout) []value.Column {
	columns := l.Flow.KeyColumns()
	add := func(name string, t value.Type) {
		for slices.ContainsFunc(columns, func(c value.Column) bool { return strings.EqualFold(c.Name, name) }) {
			name += "_"
		}
		columns = append(columns, value.Column{Name: name, Type: t})
	}
	add("change", ir.Text)
	for _, v := range l.Values {
		add("old_"+v.Name, v.Type)
		add("new_"+v.Name, v.Type)
	}
	return columns
}
