package read

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// Unchecked is all of source.table with the input's columns, where each has its type already.
// A good row is as Table would read it. A bad one has no problem noted, but is like no row of the target.
func Unchecked(w *work.Space) ir.Relation {
	source, outputs := unchecked(w)
	return ir.SelectFrom(source.Table.As(ir.Given), w.In.Table.Filled(outputs))
}

func unchecked(w *work.Space) (source Foreign, outputs []ir.Output) {
	source, outputs = sourceTable(w)
	for i, o := range outputs { // a hash depends on the type
		outputs[i].Expr = ir.Call(ir.OpCast, o.Expr.Type, o.Expr)
	}
	for i, c := range source.columns {
		read := source.spelled(i)
		if c.Type.Kind != value.Text {
			read = program.Exactly(source.sources[i].In(ir.Given), c.Type)
		}
		outputs = append(outputs, ir.Set(c, read)...)
	}
	return source, outputs
}

// differingRows keeps the rows of source.table whose key differs from the target's, or that have none.
func differingRows(w *work.Space) ir.Relation {
	source, outputs := unchecked(w)
	keys := w.Keys.Map(func(key ir.Expr) ir.Expr {
		return outputs[slices.IndexFunc(outputs, func(o ir.Output) bool { return o.Name == key.Name })].Expr
	})
	differing, _ := w.Differing()
	once := ir.With("differing_keys", ir.DistinctFrom(differing.Rows(), w.Keys.Outputs()))
	rows := ir.LeftJoin(source.Table.As(ir.Given), once.As("d"), w.Keys.In("d").Eq(keys))
	return ir.Where(rows, ir.Or(w.Keys[0].In("d").NotNull(), ir.Or(keys.Map(ir.Expr.IsNull)...)))
}
