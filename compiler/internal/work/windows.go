package work

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// Extreme gives, for each key, the least or greatest of a sequence, as the
// columns as. Each of also must rise with the sequence, and is taken from the same row.
func (w *Space) Extreme(op ir.Op, rows ir.Relation, keys, seq, as ir.Tuple, also ...ir.Output) ir.Relation {
	if len(seq) == 1 {
		outputs := append(keys.Outputs(), ir.Set(as[0], ir.Call(op, seq[0].Type, seq[0]))...)
		for _, o := range also {
			outputs = append(outputs, ir.Call(op, o.Expr.Type, o.Expr).As(o.Name))
		}
		return ir.Aggregate{Input: rows, Groups: keys, Outputs: outputs}
	}
	name, order := "earliest_first", seq.Ascending()
	if op == ir.OpMax {
		name, order = "latest_first", seq.Descending()
	}
	return w.FirstOfEach(name, rows, keys, order, slices.Concat(keys.Outputs(), seq.As(as), also))
}

// FirstOfEach keeps each key's first row in the given order.
func (w *Space) FirstOfEach(
	name string, rows ir.Relation, keys ir.Tuple, order []ir.Order, outputs []ir.Output,
) ir.Relation {
	frame := &ir.Frame{Name: "by_key", Partition: keys, Order: order}
	rank := w.WorkColumn("rank", ir.BigInt)
	ranked := ir.With(name, frame.Over(rows, outputs, ir.Set(rank, frame.RowNumber())))
	return ir.SelectFrom(ir.Where(ranked, rank.Eq(ir.Int(1))), ir.ColumnsOf(outputs).Outputs())
}

// Neighbours gives each gathered event values of the events next to it, as columns
// of their own. MariaDB 10.11 can miscompute window functions that share a nested condition.
type Neighbours struct {
	w       *Space
	frame   *ir.Frame
	outputs []ir.Output
}

// Neighbours starts a pass over the gathered events.
func (w *Space) Neighbours() *Neighbours {
	return &Neighbours{w: w, frame: w.ByKey()}
}

// Ahead gives a value of the next event, and Behind one of the event before.
func (n *Neighbours) Ahead(of ir.Expr) ir.Expr  { return n.add("next_", ir.OpLead, of) }
func (n *Neighbours) Behind(of ir.Expr) ir.Expr { return n.add("previous_", ir.OpLag, of) }

// Changes holds where any of some values differs from that of the event before. It takes one column, however many.
func (n *Neighbours) Changes(values ir.Tuple) ir.Expr {
	before := values.Map(func(of ir.Expr) ir.Expr { return n.frame.Apply(ir.OpLag, of) })
	column := n.w.WorkColumn("changes", ir.Boolean)
	n.outputs = append(n.outputs, ir.Set(column, ir.Or(values.Each(ir.OpDiffers, before)...))...)
	return column
}

func (n *Neighbours) add(prefix string, op ir.Op, of ir.Expr) ir.Expr {
	column := n.w.WorkColumn(prefix+strconv.Itoa(len(n.outputs)+1), of.Type)
	n.outputs = append(n.outputs, ir.Set(column, n.frame.Apply(op, of))...)
	return column
}

// Rows has the events' own columns, and all that Ahead and Behind have given so far.
func (n *Neighbours) Rows(name string, own ir.Tuple) ir.Named {
	return ir.With(name, n.frame.Over(n.w.Events.Rows(), own.Outputs(), n.outputs))
}

// ByKey is the window over each key's events, in order.
func (w *Space) ByKey() *ir.Frame {
	return &ir.Frame{Name: "by_key", Partition: w.Keys, Order: w.Event.Seq.Ascending()}
}
