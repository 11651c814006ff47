// Package read lowers the reading of a table that is in the flow's own database: a source, by cursor or whole, or an old history.
package read

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/schema"
	"github.com/scd2c/scd2c/internal/value"
)

// Foreign reads a user's table whose column types are not known. Each value
// is taken as text and converted only if it fits, since a cast would round or cut it.
type Foreign struct {
	w       *work.Space
	Table   *ir.Table
	columns ir.Tuple
}

// NewForeign describes a table and the columns to take from it.
func NewForeign(w *work.Space, name flow.TableName, columns ir.Tuple) Foreign {
	return Foreign{w, schema.Foreign(name, columns...), columns}
}

// takenAsIs columns hold any value.
func takenAsIs(t value.Type) bool { return t == ir.Text || t.Kind == value.Blob }

// Converted gives the rows of from, which reads the table as s, with typed
// values. It also returns, over those rows, what is wrong with one and the row as text.
func (r Foreign) Converted(from ir.Relation, order ir.Tuple, limit int, also ...ir.Output) (rows ir.Named, problem, record ir.Expr) {
	taken, typed := slices.Clone(also), ir.ColumnsOf(also).Outputs()
	problem = ir.Null(ir.Text)
	texts := make(ir.Tuple, len(r.columns))
	for i, c := range slices.Backward(r.columns) {
		raw := schema.RawText(c.In(ir.Given))
		texts[i] = r.w.WorkColumn("text_"+strconv.Itoa(i+1), raw.Type)
		if !takenAsIs(c.Type) {
			message := ir.Concat(ir.Str("column "+strconv.Quote(c.Name)+`: "`), ir.Prefix(texts[i], 80), ir.Str(`" does not fit the type `+c.Type.String()))
			problem = ir.If(ir.And(c.IsNull(), texts[i].NotNull()), message, problem)
		}
	}
	for i, c := range r.columns {
		taken = append(taken, ir.Set(texts[i], schema.RawText(c.In(ir.Given)))...)
		typed = append(typed, ir.Set(texts[i], texts[i])...)
		source := texts[i]
		if c.Type.Kind == value.Double { // the text of a float has lost digits
			source = r.w.WorkColumn("number_"+strconv.Itoa(i+1), ir.Double)
			taken = append(taken, ir.Set(source, c.In(ir.Given))...)
		}
		if takenAsIs(c.Type) {
			typed = append(typed, ir.Set(c, source)...)
		} else {
			typed = append(typed, ir.Set(c, ir.When(ir.Test(ir.OpFits, texts[i], ir.Null(c.Type)), ir.Call(ir.OpRead, c.Type, source)))...)
		}
	}
	var source ir.Relation = ir.SelectFrom(from, taken)
	if limit > 0 {
		source = ir.Sort{Input: source, Order: order.Ascending(), Limit: limit}
	}
	frame := &ir.Frame{Name: "as_read"}
	for _, by := range order {
		frame.Order = append(frame.Order, ir.Order{By: ir.Col(also[0].Name, by.Type)})
	}
	rows = ir.Named{Name: "typed", Input: ir.Window{
		Input: ir.Named{Name: "source_rows", Input: source}, Frames: []*ir.Frame{frame},
		Outputs: append(typed, ir.Set(r.w.In.Arrival, frame.RowNumber())...),
	}}
	return rows, problem, ir.Described(r.columns.Names(), texts)
}

// Table fills the input table from source.table.
func Table(w *work.Space) []ir.Step {
	if !w.Options.FromTable {
		return nil
	}
	source := NewForeign(w, w.Flow.Source.Table, w.In.Values)
	var steps []ir.Step
	var from ir.Relation = source.Table.As(ir.Given)
	var order ir.Tuple
	var also []ir.Output
	purpose, limit := "read all of %s", 0
	if w.In.Digest.Exists() {
		steps, purpose, limit = findCursor(w), "read the rows of %s that are past the cursor and not seen yet", w.Options.BatchRows
		from, order, also = pastCursor(w, source)
	}
	rows, problem, record := source.Converted(from, order, limit, also...)
	outputs := slices.Concat(ir.Present(w.In.Arrival, w.In.Digest).Outputs(), w.In.Values.Outputs(),
		ir.Set(w.In.Problem, problem), ir.Set(w.In.Record, ir.When(problem.NotNull(), record)), ir.Set(w.In.Unsure, skipIsUnsure(w)))
	return append(steps, ir.Read.Step(ir.InsertInto(w.In.Table, rows, outputs), purpose+", noting each value that does not fit its type", source.Table))
}

func skipIsUnsure(w *work.Space) ir.Expr {
	var unreadable []ir.Expr
	for i, c := range w.In.Values {
		if !takenAsIs(c.Type) && w.Flow.SkipWhen.Expr.Mentions(c.Name) {
			unreadable = append(unreadable, ir.And(c.IsNull(), w.WorkColumn("text_"+strconv.Itoa(i+1), ir.Text).NotNull()))
		}
	}
	return ir.Or(unreadable...)
}
