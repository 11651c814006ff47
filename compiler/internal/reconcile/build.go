package reconcile

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// The shapes of statement that this package builds again and again.

func step(statement ir.Statement, purpose string, args ...any) ir.Step {
	return ir.Reconcile.Step(statement, purpose, args...)
}

func insert(into *ir.Table, rows ir.Relation, purpose string) ir.Step {
	return step(ir.Insert{Into: into, Rows: rows}, "%s", purpose)
}

// deleteMatching removes the rows that agree on some columns with a row of another table.
func deleteMatching(from, using *ir.Table, on ir.Tuple) ir.Delete {
	return ir.Delete{From: from, Using: using, Where: on.Match(ir.Written, ir.Given)}
}

// updateMatching changes the rows that agree on some columns with a row of another table, where a condition holds.
func updateMatching(t, from *ir.Table, on ir.Tuple, where ir.Expr, sets ...[]ir.Output) ir.Update {
	where = ir.And(on.Match(ir.Written, ir.Given), where)
	return ir.Update{Table: t, From: from.As(ir.Given), Where: where, Set: slices.Concat(sets...)}
}

// keyTable lays out a work table whose first columns are its key.
func keyTable(w *work.Space, name, purpose string, key ir.Tuple, more ...[]ir.Column) *ir.Table {
	return schema.WorkTable(name, purpose, key.Names(), w.Indexed(key), slices.Concat(more...))
}

// identityTable lays out a work table with a row for each of some gathered events.
func identityTable(w *work.Space, name, purpose string, more ...[]ir.Column) *ir.Table {
	key := w.Events.Key
	return schema.WorkTable(name, purpose, key, w.Events.Columns[:len(key)], slices.Concat(more...))
}

func keyAndSequence(w *work.Space) ir.Tuple { return slices.Concat(w.Keys, w.Event.Seq) }

func union(name string, inputs ...ir.Relation) ir.Named {
	return ir.With(name, ir.Union{Inputs: inputs})
}

// sharing gives some columns of each group that has several rows.
func sharing(rows ir.Relation, groups, columns ir.Tuple) ir.Aggregate {
	return ir.Aggregate{Input: rows, Groups: groups, Outputs: columns.Outputs(), Having: ir.Count().Gt(ir.Int(1))}
}

func inOrder(name string, partition, by ir.Tuple) *ir.Frame {
	return &ir.Frame{Name: name, Partition: partition, Order: by.Ascending()}
}

func inReverse(name string, partition, by ir.Tuple) *ir.Frame {
	return &ir.Frame{Name: name, Partition: partition, Order: by.Descending()}
}

func anyDiffers(a, b ir.Tuple) ir.Expr { return ir.Or(a.Each(ir.OpDiffers, b)...) }
func oneIf(condition ir.Expr) ir.Expr  { return ir.If(condition, ir.Int(1), ir.Int(0)) }
func some(condition ir.Expr) ir.Expr   { return ir.CountIf(condition).Gt(ir.Int(0)) }
func none(condition ir.Expr) ir.Expr   { return ir.CountIf(condition).Eq(ir.Int(0)) }
func times(a, b ir.Expr) ir.Expr       { return ir.Call(ir.OpMultiply, ir.BigInt, a, b) }

// sum is a bigint, where engines would widen it.
func sum(of ir.Expr) ir.Expr { return ir.Call(ir.OpCast, ir.BigInt, ir.Call(ir.OpSum, ir.BigInt, of)) }

// replacing gives one of some outputs another value, if it is among them.
func replacing(outputs []ir.Output, column, with ir.Expr) []ir.Output {
	outputs = slices.Clone(outputs)
	if i := slices.IndexFunc(outputs, func(o ir.Output) bool { return o.Name == column.Name }); i >= 0 {
		outputs[i].Expr = with
	}
	return outputs
}

// qualified reads the columns of some outputs under an alias.
func qualified(outputs []ir.Output, alias string) (result []ir.Output) {
	for _, o := range outputs {
		result = append(result, o.Expr.In(alias).As(o.Name))
	}
	return result
}
