package lower

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/ir"
)

// An arrival number holds a row's file, its line, and its place within the line, in that order.
const (
	indexBits = 18
	lineBits  = 33
	// MaxParts is the most files in one batch.
	MaxParts = 1 << (63 - lineBits - indexBits)
	// MaxRowsInLine is the most rows in one message.
	MaxRowsInLine = 1 << indexBits
	// LineStep is the difference between the arrival numbers of two adjacent lines.
	LineStep = MaxRowsInLine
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

// Input is the table into which a caller loads a batch. Its columns are the
// arrival number, the problem, unsure, the place and the record; then the
// flow's input columns; then, with an envelope, the action, the time, the epoch and the position.
func (l *Flow) Input() *ir.Table { return l.in.table }

func (l *Flow) layOutInput() {
	in := &l.in
	in.arrival, in.problem, in.unsure = l.workColumn("arrival", bigint), l.workColumn("problem", text), l.workColumn("unsure", boolean)
	in.place, in.record = l.workColumn("place", text), l.workColumn("record", text)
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
