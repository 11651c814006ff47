package schema

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// OutputTable is a table that users read and sinks follow: the target, or an aggregate.
type OutputTable struct {
	Table   *ir.Table
	Log     *ir.Table // nil unless a sink follows it
	Pending *ir.Table // of an aggregate with a Log: the groups that wait to be emitted
	Columns []value.Column
	Key     []value.Column

	Identity []string // the columns that tell one row from another
	Hidden   ir.Tuple // what else a logged row needs besides Columns
	Order    ir.Tuple // in which rows are shown and delivered
}

// Output finds an aggregate by name, or the target for the empty name. An aggregate that the flow lacks gives the zero OutputTable.
func (l *Layout) Output(aggregate string) OutputTable {
	if aggregate == "" {
		o := OutputTable{Table: l.Target, Log: l.Changes, Key: l.Flow.KeyColumns(), Identity: l.Target.Key,
			Hidden: l.HiddenFirst(), Order: slices.Concat(l.Keys, l.Stored.First)}
		for _, c := range l.ShownColumns() {
			o.Columns = append(o.Columns, c.Column)
		}
		return o
	}
	a := l.Aggregate(aggregate)
	if a == nil {
		return OutputTable{}
	}
	o := OutputTable{Table: a.Table, Log: a.Changes, Pending: a.Pending, Identity: a.GroupColumns.Names(), Hidden: ir.Tuple{GroupDigest}}
	for _, c := range a.Shown() {
		o.Columns = append(o.Columns, value.Column{Name: c.Name, Type: c.Type})
	}
	o.Key = o.Columns[:len(a.GroupColumns)]
	for _, g := range a.GroupColumns {
		o.Order = append(o.Order, g.IsNull(), g) // engines differ on where NULL sorts
	}
	o.Order = append(o.Order, GroupDigest)
	return o
}

// Shown refers to the Columns.
func (o OutputTable) Shown() ir.Tuple { return ir.Refer(o.Columns...) }

// Whole refers to all that a logged row has.
func (o OutputTable) Whole() ir.Tuple { return slices.Concat(o.Shown(), o.Hidden) }

// Readable asks for json as text, which a driver would otherwise decode and round.
func Readable(values ir.Tuple) ir.Tuple {
	return values.Map(func(v ir.Expr) ir.Expr {
		if v.Type.Kind == value.JSON {
			return ir.Call(ir.OpText, v.Type, v)
		}
		return v
	})
}
