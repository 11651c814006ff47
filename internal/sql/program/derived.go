package program

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Withheld starts each quarantined record of a flow with secrets. Such a record cannot be read again.
const Withheld = "(secrets withheld; correct the input, and run it with --again)"

// Derived lays out the copy of the input table that has the results of derive.
func (in *Input) Derived(l *schema.Layout) Input {
	next, f := *in, l.Flow
	next.Values, next.AsRead, next.AsBefore = slices.Clone(in.Values), slices.Clone(in.AsRead), map[string]ir.Expr{}
	columns := slices.Clone(in.Table.Columns)
	for n, d := range f.Derive {
		number, result := strconv.Itoa(n+1), ir.Col(d.Name, d.Expr.Type)
		c, _ := f.Column(d.Name)
		if i := slices.Index(in.Values.Names(), d.Name); i < 0 {
			next.Values, columns = append(next.Values, result), append(columns, ir.Optional(result)...)
		} else {
			next.Values[i], next.AsRead[i].Expr = result, ir.Expr{}
			columns[slices.IndexFunc(columns, func(c ir.Column) bool { return c.Name == d.Name })].Type = result.Type
			if in.Record.Exists() && !c.Secret {
				next.AsRead[i].Expr = l.WorkColumn("as_read_"+number, in.Values[i].Type)
				columns = append(columns, ir.Optional(next.AsRead[i].Expr)...)
			}
		}
		if f.InheritsByDerive(c) && slices.Contains(l.Inheriting.Values().Names(), d.Name) {
			next.AsBefore[d.Name] = l.WorkColumn("as_before_"+number, ir.Boolean)
			columns = append(columns, ir.Optional(next.AsBefore[d.Name])...)
		}
	}
	next.Table = schema.WorkTable("derived", "the batch with its derived columns", in.Table.Key, columns)
	return next
}
