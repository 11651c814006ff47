package join

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Explain ends with a query for the pieces of one key's time in which it has a row. A piece has its start and its end
// under scd 2. Then for each input it has the batch, the key, and under scd 2 the start of the version that it takes.
func (j *Joiner) Explain(key ir.Tuple) []ir.Step {
	var behind ir.Tuple
	for _, in := range j.inputs {
		columns := slices.Concat(ir.Tuple{schema.Batch}, in.layout.Keys, ir.Present(in.layout.Stored.Start))
		behind = append(behind, columns.In(in.alias)...)
		isRead := func(c ir.Expr) bool { return slices.Contains(in.read.Names(), c.Name) }
		in.read = append(in.read, slices.DeleteFunc(columns, isRead)...)
		j.layOutTiles(in)
	}
	c := j.cut(someKeys, len(j.inputs))
	var order ir.Tuple
	if j.w.History() {
		behind, order = append(ir.Tuple{c.start(), c.end()}, behind...), ir.Tuple{c.start()}
	}
	pieces := ir.SelectFrom(c.rows(j.aliased(j.spec.Where.Expr)), ir.Numbered(behind))
	take := ir.Trace.Step(ir.InsertInto(j.keys, nil, key.As(j.w.Keys)), "take the key")
	return slices.Concat([]ir.Step{take}, j.prepare(someKeys), []ir.Step{
		ir.Read.Step(ir.Query{Rows: ir.Sort{Input: pieces, Order: order.Ascending()}},
			"the versions behind each piece"),
	})
}
