package store

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

func readable(columns ir.Tuple) []ir.Output {
	return schema.Readable(columns.In(SortAlias)).As(columns)
}

// Selection narrows the rows of an output table. The zero Selection takes all.
type Selection struct {
	Key     []value.Value // the leading columns of the key
	Current bool
	AsOf    value.Value // of the flow's IntervalType
	Past    ir.Relation // if set, the rows to take in place of the table's
}

// Rows is the query for the shown columns of the selected rows, by key and start.
func Rows(l *schema.Layout, o schema.OutputTable, only Selection) ir.Query {
	where := []ir.Expr{hasKey(o.Key, only.Key)}
	if only.Current {
		where = append(where, l.IsCurrent())
	}
	if only.AsOf.Valid {
		where = append(where, heldAt(l, only.AsOf))
	}
	var from ir.Relation = o.Table.As(SortAlias)
	if only.Past != nil {
		from = ir.With("known", only.Past).As(SortAlias)
	}
	return ir.Query{Rows: ir.Sort{Order: o.Order.In(SortAlias).Ascending(),
		Input: ir.SelectFrom(ir.Where(from, ir.And(where...).In(SortAlias)), readable(o.Shown()))}}
}

func hasKey(columns []value.Column, leading []value.Value) ir.Expr {
	var terms []ir.Expr
	for i, given := range leading {
		c := columns[i]
		terms = append(terms, ir.Col(c.Name, c.Type).Eq(ir.Lit(given.Text, c.Type)))
	}
	return ir.And(terms...)
}

func heldAt(l *schema.Layout, time value.Value) ir.Expr {
	at := ir.Lit(time.Text, l.Flow.IntervalType())
	return ir.And(l.Stored.Start.Le(at), ir.Or(l.IsCurrent(), l.Stored.End.Gt(at)))
}

// SortAlias is one that no column can have, since ORDER BY may look among the outputs first.
const SortAlias = flow.ReservedPrefix + "shown"

// Logged is the query for one batch of a change log: the shown columns, the hidden ones,
// and last whether the row entered. A row that left comes just before the one that took its place.
func Logged(o schema.OutputTable, batch int64) ir.Query {
	rows := ir.Where(o.Log.As(SortAlias), schema.Batch.In(SortAlias).Eq(ir.Int(batch)))
	return ir.Query{Rows: ir.Sort{Order: append(slices.Clone(o.Order), schema.Entering).In(SortAlias).Ascending(),
		Input: ir.SelectFrom(rows, readable(append(o.Whole(), schema.Entering)))}}
}
