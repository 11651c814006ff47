package lower

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// foreignRows reads a user's table whose column types are not known. Each value
// is taken as text and converted only if it fits, since a cast would round or cut it.
type foreignRows struct {
	l       *Flow
	table   *ir.Table
	columns ir.Tuple
}

func (l *Flow) foreign(name flow.TableName, columns ir.Tuple) foreignRows {
	return foreignRows{l, foreignTable(name, columns), columns}
}

func rawText(column ir.Expr) ir.Expr {
	if column.Type.Kind == value.Blob {
		return ir.Call(ir.OpRawBytes, column.Type, column)
	}
	return ir.Call(ir.OpRawText, text, column)
}

// takenAsIs columns hold any value.
func takenAsIs(t value.Type) bool { return t == text || t.Kind == value.Blob }

// converted gives the rows of from, which reads the table as s, with typed
// values. It also returns, over those rows, what is wrong with one and the row as text.
func (r foreignRows) converted(from ir.Relation, order ir.Tuple, limit int, also ...ir.Output) (rows ir.Named, problem, record ir.Expr) {
	taken, typed := slices.Clone(also), columnsOf(also).Outputs()
	problem = ir.Null(text)
	texts := make(ir.Tuple, len(r.columns))
	for i, c := range slices.Backward(r.columns) {
		raw := rawText(c.In(ir.Given))
		texts[i] = r.l.workColumn("text_"+strconv.Itoa(i+1), raw.Type)
		if !takenAsIs(c.Type) {
			message := ir.Concat(ir.Str("column "+strconv.Quote(c.Name)+`: "`), prefixOf(texts[i], 80), ir.Str(`" does not fit the type `+c.Type.String()))
			problem = ir.If(ir.And(c.IsNull(), texts[i].NotNull()), message, problem)
		}
	}
	for i, c := range r.columns {
		taken = append(taken, set(texts[i], rawText(c.In(ir.Given)))...)
		typed = append(typed, set(texts[i], texts[i])...)
		source := texts[i]
		if c.Type.Kind == value.Double { // the text of a float has lost digits
			source = r.l.workColumn("number_"+strconv.Itoa(i+1), double)
			taken = append(taken, set(source, c.In(ir.Given))...)
		}
		if takenAsIs(c.Type) {
			typed = append(typed, set(c, source)...)
		} else {
			typed = append(typed, set(c, ir.When(ir.Test(ir.OpFits, texts[i], ir.Null(c.Type)), ir.Call(ir.OpRead, c.Type, source)))...)
		}
	}
	var source ir.Relation = project(from, taken)
	if limit > 0 {
		source = ir.Sort{Input: source, Order: order.Ascending(), Limit: limit}
	}
	frame := &ir.Frame{Name: "as_read"}
	for _, by := range order {
		frame.Order = append(frame.Order, ir.Order{By: ir.Col(also[0].Name, by.Type)})
	}
	rows = ir.Named{Name: "typed", Input: ir.Window{
		Input: ir.Named{Name: "source_rows", Input: source}, Frames: []*ir.Frame{frame},
		Outputs: append(typed, set(r.l.in.arrival, frame.RowNumber())...),
	}}
	return rows, problem, described(r.columns.Names(), texts)
}

// Read fills the input table from source.table.
func (l *Flow) Read() []ir.Step {
	if !l.options.FromTable {
		return nil
	}
	source := l.foreign(l.Source.Table, l.in.values)
	var steps []ir.Step
	var from ir.Relation = source.table.As(ir.Given)
	var order ir.Tuple
	var also []ir.Output
	purpose, limit := "read all of %s", 0
	if l.byCursor() {
		steps, purpose, limit = l.findCursor(), "read the rows of %s that are past the cursor and not seen yet", l.options.BatchRows
		from, order, also = l.pastCursor(source)
	}
	rows, problem, record := source.converted(from, order, limit, also...)
	outputs := slices.Concat(present(l.in.arrival, l.in.digest).Outputs(), l.in.values.Outputs(),
		set(l.in.problem, problem), set(l.in.record, ir.When(problem.NotNull(), record)), set(l.in.unsure, l.skipIsUnsure()))
	return append(steps, step(ir.Read, insert(l.in.table, rows, outputs), purpose+", noting each value that does not fit its type", source.table))
}

func (l *Flow) skipIsUnsure() ir.Expr {
	var unreadable []ir.Expr
	for i, c := range l.in.values {
		if !takenAsIs(c.Type) && reads(l.SkipWhen.Expr, c.Name) {
			unreadable = append(unreadable, ir.And(c.IsNull(), l.workColumn("text_"+strconv.Itoa(i+1), text).NotNull()))
		}
	}
	return ir.Or(unreadable...)
}

func reads(e ir.Expr, column string) (found bool) {
	e.Walk(func(part ir.Expr) { found = found || part.Op == ir.OpColumn && part.Name == column })
	return found
}

// SkipReads reports whether skip_when reads the column.
func (l *Flow) SkipReads(column string) bool { return reads(l.SkipWhen.Expr, column) }

// InputDigest gives the number of input rows and, if wanted, a digest of them that ignores their order.
func (l *Flow) InputDigest(wanted bool) ir.Query {
	sum := ir.Str("")
	if wanted {
		row := ir.Call(ir.OpHexValue, bigint, prefixOf(digestOf(append(slices.Clone(l.in.values), l.in.record)...), 15))
		sum = ir.Call(ir.OpSHA256, text, ir.Call(ir.OpSum, value.DecimalType(value.MaxPrecision, 0), row).Else(ir.Int(0)).AsText())
	}
	return ir.Query{Rows: ir.Aggregate{Input: l.in.table.Rows(), Outputs: []ir.Output{ir.Count().As("rows"), sum.As("digest")}}}
}

// Sample gives some rows of a user's table, as text.
func Sample(name flow.TableName, columns []value.Column, rows int) ir.Query {
	all := make(ir.Tuple, len(columns))
	for i, c := range columns {
		all[i] = ir.Col(c.Name, c.Type)
	}
	return ir.Query{Rows: ir.Sort{Input: project(foreignTable(name, all).Rows(), all.Map(rawText).As(all)), Limit: rows}}
}

func foreignTable(name flow.TableName, columns ir.Tuple) *ir.Table {
	return &ir.Table{Schema: name.Schema, Name: name.Name, Columns: optional(columns...), Foreign: true}
}
