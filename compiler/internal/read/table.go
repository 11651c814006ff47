// Package read lowers the reading of a user's table: a source, by cursor or whole, or an old history.
//
// The table's name and the flow's columns go in, and steps that fill the input table come out.
//
//	table.go    takes the rows, and says what is wrong with each
//	convert.go  turns a text into a value: floats, and times that are out of range
//	copy.go     copies a table of another database as text
//	sift.go     reads only the rows of a snapshot that differ from the target
//	cursor.go   reads only what is new, and stores how far a source has been read
//	census.go   refuses a table that has changed below its cursor
//	compare.go  checks the current rows against the table
package read

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Foreign reads a user's table. A value is taken as text and converted only if it fits, since a cast would round or
// cut it. Only the ordinary values of a column that is known to have its type need no more than the cast.
type Foreign struct {
	w       *work.Space
	Table   *ir.Table
	columns ir.Tuple
	sources ir.Tuple // each of columns, by its name in the table

	isSource   bool // it is source.table, which the next field applies to
	isCopy     bool // it is the work table that holds source.table as text
	outOfRange flow.OutOfRange
	exact      []string // the columns that have their type
}

// NewForeign describes a table and the columns to take from it.
func NewForeign(w *work.Space, name flow.TableName, columns ir.Tuple) Foreign {
	return Foreign{w: w, Table: schema.Foreign(name, columns...), columns: columns, sources: columns}
}

// takenAsIs columns hold any value.
func takenAsIs(t value.Type) bool { return t == ir.Text || t.Kind == value.Blob }

// raw reads a column from the table, as text or as bytes.
func (r Foreign) raw(i int) ir.Expr {
	as := schema.RawText(r.columns[i])
	return ir.Call(as.Op, as.Type, r.sources[i].In(ir.Given))
}

func (r Foreign) isExact(i int) bool {
	return slices.Contains(r.exact, r.columns[i].Name) && r.sources[i].Type == r.columns[i].Type
}

// asRead is the work columns that hold a column as it was read: as a value if it is exact, and else as text.
// A moment can need both, since MySQL refuses to pass on a day that there is not.
func (r Foreign) asRead(i int) (typed, text ir.Expr) {
	c, number := r.columns[i], strconv.Itoa(i+1)
	if r.isExact(i) && c.Type.Kind != value.Text {
		typed = r.w.WorkColumn("value_"+number, c.Type)
	}
	if !typed.Exists() || c.Type.IsMoment() {
		text = r.w.WorkColumn("text_"+number, schema.RawText(c).Type)
	}
	return typed, text
}

// take fills those columns.
func (r Foreign) take(i int) []ir.Output {
	typed, text := r.asRead(i)
	source, isTyped := r.sources[i].In(ir.Given), ir.True
	if !typed.Exists() {
		return ir.Set(text, r.spelled(i))
	} else if text.Exists() {
		isTyped = ir.Test(ir.OpRealDay, source)
	}
	return append(ir.Set(typed, ir.When(isTyped, source)), ir.Set(text, ir.If(isTyped, ir.Null(ir.Text), r.raw(i)))...)
}

func (r Foreign) text(i int) ir.Expr {
	switch typed, text := r.asRead(i); {
	case !typed.Exists():
		return text
	case !text.Exists():
		return schema.RawText(typed)
	default:
		return text.Else(schema.RawText(typed))
	}
}

// alwaysFits reports whether the flow's column holds any value of the table's.
func (r Foreign) alwaysFits(i int) bool {
	c := r.columns[i]
	return takenAsIs(c.Type) || r.isExact(i) && (c.Type.Kind == value.Text || isOrdinary(c).Is(ir.True))
}

// converted is a column's value, or NULL if it does not fit.
func (r Foreign) converted(i int) ir.Expr {
	t, converted := r.columns[i].Type, r.text(i)
	if !r.alwaysFits(i) {
		converted = ir.If(ir.Test(ir.OpFits, converted, ir.Null(t)), r.read(i), r.clamped(i))
	}
	if typed, _ := r.asRead(i); typed.Exists() {
		return ir.If(isOrdinary(typed), program.Exactly(typed, t), converted)
	}
	return converted
}

// unreadable holds where a column is NULL only because its value does not fit.
func (r Foreign) unreadable(i int) ir.Expr {
	if r.alwaysFits(i) {
		return ir.False
	}
	return ir.And(r.columns[i].IsNull(), r.text(i).NotNull(), ir.Not(r.nulled(i)))
}

// Converted gives the rows of from, which reads the table as s, with typed
// values. It also returns, over those rows, what is wrong with one and the row as text.
// Also is more outputs to pass on, and starts with those that the rows are ordered by.
func (r Foreign) Converted(
	from ir.Relation, order ir.Tuple, limit int, also ...ir.Output,
) (rows ir.Named, problem, record ir.Expr) {
	taken, typed := slices.Clone(also), ir.ColumnsOf(also).Outputs()
	texts := make(ir.Tuple, len(r.columns))
	for i, c := range r.columns {
		asRead := r.take(i)
		taken, texts[i] = append(taken, asRead...), r.text(i)
		typed = slices.Concat(typed, ir.ColumnsOf(asRead).Outputs(), ir.Set(c, r.converted(i)))
	}
	problem, record = ir.Null(ir.Text), ir.Described(r.columns.Names(), texts)
	for i := range slices.Backward(r.columns) {
		problem = ir.If(r.unreadable(i), r.misfit(i), problem)
	}

	arrival := r.w.In.Arrival
	if r.isSource && r.w.Options.SourceRowIDs {
		numbered := ir.SelectFrom(from, taken, ir.Set(arrival, ir.Plus(r.w.RowID(ir.Given), ir.Int(1))))
		rows = ir.With("typed", ir.SelectFrom(ir.With("source_rows", numbered), typed, ir.Set(arrival, arrival)))
		return rows, problem, record
	}
	var source ir.Relation = ir.SelectFrom(from, taken)
	if limit > 0 {
		source = ir.Sort{Input: source, Order: order.Ascending(), Limit: limit}
	}
	frame := &ir.Frame{Name: "as_read", Order: ir.ColumnsOf(also[:len(order)]).Ascending(), Gaps: true}
	rows = ir.With("typed", frame.Over(ir.With("source_rows", source), typed, ir.Set(arrival, frame.RowNumber())))
	return rows, problem, record
}

// Table fills the input table from source.table.
func Table(w *work.Space) []ir.Step {
	if !w.Options.FromTable {
		return nil
	}
	source, defaults := sourceTable(w)
	var order ir.Tuple
	var also []ir.Output
	number, inCopy := copyColumns(w)
	if isCopied(w) { // its rows keep the order in which they came
		source, order = source.copied(), ir.Tuple{number.In(ir.Given)}
		also = ir.Tuple{number, inCopy}.In(ir.Given).Outputs()
	}
	var from ir.Relation = source.Table.As(ir.Given)
	var before, after []ir.Step
	purpose, limit := "read all of %s", 0
	if w.Sifts() {
		from, purpose = differingRows(w), "read those keys' rows of %s"
	} else if w.In.Digest.Exists() {
		c := newCursor(w)
		if !isCopied(w) {
			order, also = ir.Tuple{c.column}, ir.Set(w.WorkColumn("cursor", c.column.Type), c.column)
		}
		before, after = c.renewDigests(), c.checkRestart()
		purpose, limit = "read the rows of %s that are past the cursor and not seen yet", w.Options.BatchRows
		within := ir.True
		if limit > 0 && w.Options.BatchByBound {
			var find ir.Step
			find, within = c.bound(order[0])
			before, limit = append(before, find), 0
		}
		unseen, digest := c.unseen(within)
		from, also = unseen, append(also, ir.Set(w.In.Digest, digest)...)
	}
	rows, problem, record := source.Converted(from, order, limit, also...)
	if isCopied(w) {
		problem = inCopy.Else(problem)
	}
	outputs := slices.Concat(ir.Present(w.In.Arrival, w.In.Digest).Outputs(), source.columns.Outputs(), defaults,
		ir.Set(w.In.Problem, problem), ir.Set(w.In.Record, ir.When(problem.NotNull(), record)),
		ir.Set(w.In.Unsure, source.skipIsUnsure()))
	purpose += ", noting each value that does not fit its type"
	read := ir.Read.Step(ir.InsertInto(w.In.Table, rows, outputs), purpose, source.Table)
	return append(underPolicies(w, slices.Concat(before, []ir.Step{read}, after)...), keepWidened(w)...)
}

// underPolicies lets steps read a table of the flow's database through its row-level security, if the
// source asks for that.
func underPolicies(w *work.Space, steps ...ir.Step) []ir.Step {
	if !w.Plan.Source.UnderPolicies || isCopied(w) {
		return steps
	}
	on := ir.Read.Step(ir.RowSecurity{Applies: true}, "see only the rows that the table's policies show")
	return slices.Concat([]ir.Step{on}, steps, []ir.Step{ir.Read.Step(ir.RowSecurity{}, "")})
}

func (r Foreign) skipIsUnsure() ir.Expr {
	var unreadable []ir.Expr
	for i, c := range r.columns {
		if r.w.Flow.FeedsSkip(c.Name) {
			unreadable = append(unreadable, r.unreadable(i))
		}
	}
	return ir.Or(unreadable...)
}

// sourceTable applies from and default. If the table's columns are not known, each column is read from its first name.
func sourceTable(w *work.Space) (source Foreign, defaults []ir.Output) {
	source = Foreign{w: w, isSource: true, outOfRange: w.Flow.Source.OutOfRange, exact: w.Options.ExactColumns}
	for _, c := range w.In.Values {
		mapping := w.Flow.Source.Mappings.Of(c.Name)
		name := mapping.From[0]
		if known := w.Options.SourceColumns; known != nil {
			name = mapping.In(known)
		}
		switch {
		case name != "":
			source.columns, source.sources = append(source.columns, c), append(source.sources, ir.Col(name, c.Type))
		case mapping.Default.Valid:
			defaults = append(defaults, ir.Set(c, ir.Lit(mapping.Default.Text, c.Type))...)
		default:
			defaults = append(defaults, ir.Set(c, ir.Null(c.Type))...)
		}
	}
	// Several columns may read one of the table's, which has one type.
	// Only the cursor reads it as that, and not as text.
	types := map[string]value.Type{}
	for i, c := range source.columns {
		name := source.sources[i].Name
		if types[name].Kind == 0 {
			types[name] = c.Type
		}
	}
	if i := cursorAmong(w, source.columns); i >= 0 {
		types[source.sources[i].Name] = source.columns[i].Type
	}
	for i, c := range source.sources {
		source.sources[i].Type = types[c.Name]
	}
	source.Table = schema.Foreign(w.Flow.Source.Table, source.sources...)
	return source, defaults
}
