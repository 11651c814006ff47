package lower

import (
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// An arrival number holds a row's file, its line, and its place within the line, in that order.
const (
	indexBits = 18
	lineBits  = 33
	// MaxParts is the most files in one batch.
	MaxParts = 1 << (63 - lineBits - indexBits)
	// MaxRowsInLine is the most rows in one message.
	MaxRowsInLine = 1 << indexBits
	// lineStep is the difference between the arrival numbers of two adjacent lines.
	lineStep = MaxRowsInLine
)

// Arrival numbers an input row, in the order of arrival.
func Arrival(part int, line int64, index int) int64 {
	return int64(part)<<(lineBits+indexBits) | line<<indexBits | int64(index)
}

// PlaceOf undoes Arrival.
func PlaceOf(arrival int64) (part int, line int64) {
	return int(arrival >> (lineBits + indexBits)), arrival >> indexBits & (1<<lineBits - 1)
}

// inputColumns are what the input table has besides the flow's own columns.
type inputColumns struct {
	table   *ir.Table
	values  ir.Tuple
	arrival ir.Expr
	problem ir.Expr // why the row could not be read
	unsure  ir.Expr // skip_when reads a value that could not
	place   ir.Expr
	record  ir.Expr

	action, time ir.Expr // from the envelope
	position     ir.Tuple

	digest ir.Expr // of a row read by cursor
}

// Input is the table into which a caller loads a batch. Its columns are the arrival number and the
// Remarks; then the flow's input columns; then, with an envelope, the action, the time, the epoch and the position.
func (l *Flow) Input() *ir.Table { return l.in.table }

// Remarks are what a reader has to say of an input row.
type Remarks struct{ Problem, Unsure, Place, Record value.Value }

// AppendRemarks adds to a row those that the input table has a column for.
func (l *Flow) AppendRemarks(row []value.Value, r Remarks) []value.Value {
	row = append(row, r.Problem)
	if l.in.unsure.Exists() {
		row = append(row, r.Unsure)
	}
	if l.in.record.Exists() {
		row = append(row, r.Place, r.Record)
	}
	return row
}

func (l *Flow) layOutInput() {
	in := &l.in
	in.arrival, in.problem = l.workColumn("arrival", bigint), l.workColumn("problem", text)
	if !l.SkipWhen.IsZero() {
		in.unsure = l.workColumn("unsure", boolean)
	}
	if l.Quarantine || l.options.FromTable {
		in.place, in.record = l.workColumn("place", text), l.workColumn("record", text)
	}
	for _, c := range l.InputColumns() {
		column := ir.Col(c.Name, c.Type)
		if l.TakesPlaceholder(c) {
			column.Type.Length = 0
		}
		in.values = append(in.values, column)
	}
	if l.Envelope {
		in.action, in.time = l.workColumn("action", word), l.workColumn("commit_time", instant)
		in.position = ir.Tuple{l.workColumn("epoch", bigint)}
		for i := range 3 {
			in.position = append(in.position, l.workColumn("position_"+strconv.Itoa(i+1), bigint))
		}
	}
	if l.byCursor() {
		in.digest = l.workColumn("digest", digest)
	}
	in.table = l.workTable("input", "the batch as it came", []string{in.arrival.Name}, required(in.arrival),
		optional(slices.Concat(ir.Tuple{in.problem, in.unsure, in.place, in.record}, in.values, ir.Tuple{in.action, in.time}, in.position, ir.Tuple{in.digest})...))
}

func (l *Flow) byCursor() bool { return l.options.FromTable && l.Seen != nil }

// DeleteReads reports whether the column matters in a delete, as keys do.
func (l *Flow) DeleteReads(column string) bool {
	return column == l.ValidTime || l.SkipReads(column) || slices.ContainsFunc(l.Sequence, func(part flow.Expression) bool { return reads(part.Expr, column) })
}

// InputFrom gives the input table's columns from typed rows that an engine can
// read by itself, numbered from 0. They fit if no type needs more than widening.
// The rows must still be decoded one by one if any of them is irregular.
func (l *Flow) InputFrom(columns []value.Column, number ir.Expr) (outputs []ir.Output, irregular ir.Expr, fits bool) {
	if l.Quarantine || l.Envelope || l.Unavailable != "" || len(columns) != len(l.in.values) {
		return nil, irregular, false
	}
	outputs = set(l.in.arrival, ir.Call(ir.OpMultiply, bigint, plus(number, ir.Int(1)), ir.Int(lineStep)))
	for _, c := range []ir.Expr{l.in.problem, l.in.unsure, l.in.place, l.in.record} {
		outputs = append(outputs, set(c, ir.Null(c.Type))...)
	}
	var odd []ir.Expr
	for _, c := range l.in.values {
		i := slices.IndexFunc(columns, func(given value.Column) bool { return strings.EqualFold(given.Name, c.Name) })
		if i < 0 || strings.EqualFold(c.Name, number.Name) || !columns[i].Type.WidensTo(c.Type) && (columns[i].Type != text || c.Type.Kind != value.Text) {
			return nil, irregular, false
		}
		read := ir.Call(ir.OpCast, c.Type, ir.Col(c.Name, columns[i].Type))
		if c.Type.Kind == value.Double {
			read = ir.Call(ir.OpRead, c.Type, read)
		}
		outputs, odd = append(outputs, set(c, read)...), append(odd, outOfRange(read))
	}
	return outputs, ir.Or(odd...), true
}

// outOfRange holds for the values of an engine's type that scd2c's type of the same name does not have.
func outOfRange(e ir.Expr) ir.Expr {
	outside := func(least, greatest string) ir.Expr {
		low, _ := value.Parse(least, e.Type) // both are values of the type
		high, _ := value.Parse(greatest, e.Type)
		return ir.Or(ir.Test(ir.OpLt, e, ir.Lit(low.Text, e.Type)), ir.Test(ir.OpGt, e, ir.Lit(high.Text, e.Type)))
	}
	switch {
	case e.Type.IsMoment():
		return outside("0001-01-01", "9999-12-31")
	case e.Type.Kind == value.Time:
		return outside("00:00:00", "23:59:59.999999")
	case e.Type.Kind == value.Double:
		return outside("-1.7e308", "1.7e308")
	case e.Type.Length > 0:
		return ir.Test(ir.OpGt, ir.Call(ir.OpLength, bigint, e), ir.Int(int64(e.Type.Length)))
	case e.Type.Kind == value.Text:
		return e.Eq(ir.Str(flow.DebeziumUnavailable))
	}
	return ir.False
}
