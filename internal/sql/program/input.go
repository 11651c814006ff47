package program

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// An arrival number holds a row's file, its line, and its index within the line, in that order.
const (
	indexBits = 18
	lineBits  = 33
	// MaxParts is the most files in one batch.
	MaxParts = 1 << (63 - lineBits - indexBits)
	// MaxRowsInLine is the most rows in one message, and so the difference between the arrival numbers of adjacent
	// lines.
	MaxRowsInLine = 1 << indexBits
)

// Arrival numbers an input row, in the order of arrival.
func Arrival(part int, line int64, index int) int64 {
	return int64(part)<<(lineBits+indexBits) | line<<indexBits | int64(index)
}

// LocationOf undoes Arrival.
func LocationOf(arrival int64) (part int, line int64) {
	return int(arrival >> (lineBits + indexBits)), arrival >> indexBits & (1<<lineBits - 1)
}

// Input is the work table into which a batch is loaded. A column that the flow does not need is absent.
type Input struct {
	Table   *ir.Table
	Arrival ir.Expr
	Values  ir.Tuple
	// AsRead is where the input's own values are, for describing a bad row. After derive, those that are not needed
	// for that are absent.
	AsRead []ir.Output
	// AsBefore has, after derive, the flag of each column that it can leave as before.
	AsBefore map[string]ir.Expr

	Problem  ir.Expr // why the row could not be read
	Unsure   ir.Expr // skip_when reads a value that could not be read
	Location ir.Expr
	Record   ir.Expr

	// Absent has a 1 at the number of each of the flow's columns that the row lacks. It may end early, or be NULL.
	Absent ir.Expr

	Action   ir.Expr  // of a change-capture message, or "delete" for a stream's tombstone
	Time     ir.Expr  // of a change-capture message
	Position ir.Tuple // its epoch, then its place in the log

	Digest ir.Expr // of a row that is read by cursor
}

// NewInput lays out the input table of a flow.
func NewInput(l *schema.Layout, options Options) Input {
	f := l.Flow
	in := Input{Arrival: l.WorkColumn("arrival", ir.BigInt), Problem: l.WorkColumn("problem", ir.Text)}
	if !f.SkipWhen.IsZero() {
		in.Unsure = l.WorkColumn("unsure", ir.Boolean)
	}
	if f.Quarantine || options.FromTable {
		in.Location, in.Record = l.WorkColumn("place", ir.Text), l.WorkColumn("record", ir.Text)
	}
	for _, c := range f.InputColumns() {
		column := ir.Col(c.Name, c.Type)
		if f.TakesPlaceholder(c) {
			column.Type.Length = 0
		}
		in.Values = append(in.Values, column)
	}
	in.AsRead = in.Values.Outputs()
	if f.AbsentUnchanged || f.PartialUpdates {
		in.Absent = l.WorkColumn("absent", ir.Text)
	}
	if f.Envelope || f.Source.HasTombstones() {
		in.Action = l.WorkColumn("action", ir.Word)
	}
	if f.Envelope {
		in.Time = l.WorkColumn("commit_time", ir.Instant)
		in.Position = ir.Tuple{l.WorkColumn("epoch", ir.BigInt)}
		for i := range 3 {
			in.Position = append(in.Position, l.WorkColumn("position_"+strconv.Itoa(i+1), ir.BigInt))
		}
	}
	if options.FromTable && l.Seen != nil {
		in.Digest = l.WorkColumn("digest", ir.Digest)
	}
	columns := slices.Concat(in.diagnostics(), in.Values, ir.Tuple{in.Absent, in.Action, in.Time}, in.Position)
	in.Table = schema.WorkTable("input", "the batch as it came", []string{in.Arrival.Name},
		ir.Required(in.Arrival), ir.Optional(columns...), ir.Optional(in.Digest))
	return in
}

func (in *Input) diagnostics() ir.Tuple {
	return ir.Tuple{in.Problem, in.Unsure, in.Location, in.Record}
}

// Digested is the columns from which a source table's content is worked out.
func (in *Input) Digested() ir.Tuple { return append(slices.Clone(in.Values), in.Record) }

// Lacks holds for a row that lacks the flow's column of that number, from 1.
func (in *Input) Lacks(number int) ir.Expr {
	return ir.Holds(ir.Call(ir.OpSubstring, ir.Text, in.Absent, ir.Int(int64(number)), ir.Int(1)).Eq(ir.Str("1")))
}

// Row is a row of Input, as a caller has decoded it.
type Row struct {
	Arrival                           int64
	Values                            []value.Value
	Problem, Unsure, Location, Record value.Value
	Absent                            value.Value

	Action, Time value.Value
	Position     [4]value.Value
}

// Append adds a row's cells to cells, in the order of the table's columns.
func (in *Input) Append(cells []value.Value, row *Row) []value.Value {
	cells = append(cells, value.Of(strconv.FormatInt(row.Arrival, 10)), row.Problem)
	if in.Unsure.Exists() {
		cells = append(cells, row.Unsure)
	}
	if in.Record.Exists() {
		cells = append(cells, row.Location, row.Record)
	}
	cells = append(cells, row.Values...)
	if in.Absent.Exists() {
		cells = append(cells, row.Absent)
	}
	if in.Action.Exists() {
		cells = append(cells, row.Action)
	}
	if in.Time.Exists() {
		cells = append(append(cells, row.Time), row.Position[:]...)
	}
	return cells
}

// The columns of Doubts.
var (
	DoubtRow   = ir.Col("__scd2c_doubted", ir.BigInt) // an arrival, or 0 for the whole batch
	DoubtKind  = ir.Col("__scd2c_doubt", ir.Word)     // a flow.Doubt
	DoubtField = ir.Col("__scd2c_field", ir.BigInt)   // a stored column's number from 1, or 0; or an insert's LSN
	DoubtName  = ir.Col("__scd2c_name", ir.Text)      // the input's column, quoted for a message
)

// Doubts is the work table that a caller fills beside the input, for a batch with Options.Doubts.
var Doubts = schema.WorkTable("doubts", "what may be wrong with the batch's rows",
	ir.Tuple{DoubtRow, DoubtKind, DoubtField}.Names(),
	ir.Required(DoubtRow, DoubtKind, DoubtField), ir.Optional(DoubtName))

// Withheld starts each quarantined record of a flow with secrets. Such a record cannot be read again.
const Withheld = "(secrets withheld; correct the input, and run it with --again)"

// Derived lays out the copy of the input table that has the results of derive.
func (in *Input) Derived(l *schema.Layout) Input {
	next, f := *in, l.Flow
	next.Values, next.AsRead, next.AsBefore = slices.Clone(in.Values), slices.Clone(in.AsRead), map[string]ir.Expr{}
	columns := slices.Clone(in.Table.Columns)
	for n, d := range f.Derive {
		number, result := strconv.Itoa(n+1), ir.Col(d.Name, d.Expr.Type)
		c, _ := f.Column(d.Name)
		if i := slices.Index(in.Values.Names(), d.Name); i < 0 {
			next.Values, columns = append(next.Values, result), append(columns, ir.Optional(result)...)
		} else {
			next.Values[i], next.AsRead[i].Expr = result, ir.Expr{}
			columns[slices.IndexFunc(columns, func(c ir.Column) bool { return c.Name == d.Name })].Type = result.Type
			if in.Record.Exists() && !c.Secret {
				next.AsRead[i].Expr = l.WorkColumn("as_read_"+number, in.Values[i].Type)
				columns = append(columns, ir.Optional(next.AsRead[i].Expr)...)
			}
		}
		if f.InheritsByDerive(c) && slices.Contains(l.Inheriting.Values().Names(), d.Name) {
			next.AsBefore[d.Name] = l.WorkColumn("as_before_"+number, ir.Boolean)
			columns = append(columns, ir.Optional(next.AsBefore[d.Name])...)
		}
	}
	next.Table = schema.WorkTable("derived", "the batch with its derived columns", in.Table.Key, columns)
	return next
}
