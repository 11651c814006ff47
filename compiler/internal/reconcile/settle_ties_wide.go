package reconcile

import (
	"strconv"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// MariaDB gives each operand of a window query a column of one internal table, which holds fewer than 3,000.
const columnsPerComparison = 150

// comparison is what is left to compare among tied events, once the steps before it have run.
type comparison struct {
	before []ir.Step
	rows   ir.Relation // the tied events, as e
	fields schema.Fields
	found  ir.Expr // the differences that those steps found, if there are such steps
}

// compareInParts compares all but the last columns of a wide flow in steps of their own.
func compareInParts(w *work.Space, tied ir.Relation, frame *ir.Frame) comparison {
	c := comparison{rows: tied, fields: w.Fields.Stated()}
	identity, listed := w.Identity(), w.Event.Differences
	for len(c.fields) > columnsPerComparison {
		part := comparison{fields: c.fields[:columnsPerComparison], found: c.found}
		table := schema.WorkTable("differences_"+strconv.Itoa(len(c.before)+1), "the columns in which tied events differ, so far",
			identity.Names(), w.Events.Columns[:len(identity)], ir.Optional(listed))
		differences := part.differences(w, func(of ir.Expr) ir.Expr { return frame.Apply(ir.OpFirst, of) })
		rows := ir.Window{Input: c.rows, Frames: []*ir.Frame{frame}, Outputs: append(identity.In("e").Outputs(), ir.Set(listed, differences)...)}
		c = comparison{
			before: append(c.before, ir.Reconcile.Step(ir.Insert{Into: table, Rows: rows}, "compare the next %d columns with those of the tie's winner", columnsPerComparison)),
			rows:   ir.Join{Left: tied, Right: table.As("d"), On: identity.Match("d", "e")},
			fields: c.fields[columnsPerComparison:],
			found:  ir.Call(ir.OpNullIf, ir.Text, listed.In("d"), ir.Str("")),
		}
	}
	return c
}
