package lower

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/ir"
)

// neighbours gives each gathered event values of the events next to it, as columns
// of their own. MariaDB 10.11 can miscompute window functions that share a nested condition.
type neighbours struct {
	l       *Flow
	frame   *ir.Frame
	outputs []ir.Output
}

func (l *Flow) neighbours() *neighbours {
	return &neighbours{l: l, frame: &ir.Frame{Name: "by_key", Partition: l.keys, Order: l.event.seq.Ascending()}}
}

func (n *neighbours) ahead(of ir.Expr) ir.Expr  { return n.add("next_", ir.OpLead, of) }
func (n *neighbours) behind(of ir.Expr) ir.Expr { return n.add("previous_", ir.OpLag, of) }

func (n *neighbours) add(prefix string, op ir.Op, of ir.Expr) ir.Expr {
	column := n.l.workColumn(prefix+strconv.Itoa(len(n.outputs)+1), of.Type)
	n.outputs = append(n.outputs, set(column, n.frame.Apply(op, of))...)
	return column
}

// rows has the events' own columns, and all that ahead and behind have given so far.
func (n *neighbours) rows(name string, own ir.Tuple) ir.Named {
	return ir.Named{Name: name, Input: ir.Window{Input: n.l.work.events.Rows(), Frames: []*ir.Frame{n.frame}, Outputs: slices.Concat(own.Outputs(), n.outputs)}}
}
