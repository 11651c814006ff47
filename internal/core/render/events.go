package render

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/value"
)

// History is the events of one key, in order.
type History struct {
	Key     string
	Columns []value.Column
	Timed   bool
	Events  []Event
}

// Event is one of them.
type Event struct {
	Sequence []string
	Time     string
	Effect   string // what it did
	Batch    int64  // 0 if that is not known
	Source   string
	Values   []value.Value // nil unless it is an upsert
	AsBefore []bool
}

// Described spells values on one line: id = 7, name = Ann.
func Described(columns []value.Column, values []value.Value) string {
	pairs := make([]string, len(columns))
	for i, c := range columns {
		pairs[i] = Printable(c.Name, "") + " = " + cell(values[i], c.Type)
	}
	return strings.Join(pairs, ", ")
}

// given is the values that the event does not leave as before.
func (h History) given(e Event) (columns []value.Column, values []value.Value) {
	for i, v := range e.Values {
		if !e.AsBefore[i] {
			columns, values = append(columns, h.Columns[i]), append(values, v)
		}
	}
	return columns, values
}

// Table has a row for each event.
func (h History) Table() (columns []value.Column, rows [][]value.Value) {
	text := value.Text.Type()
	columns = []value.Column{
		{Name: "sequence", Type: text}, {Name: "time", Type: text}, {Name: "part", Type: text},
		{Name: "batch", Type: value.BigInt.Type()}, {Name: "source", Type: text},
		{Name: "values", Type: value.JSON.Type()},
	}
	if !h.Timed {
		columns = slices.Delete(columns, 1, 2)
	}

	for _, e := range h.Events {
		given, values := h.given(e)
		row := []value.Value{
			value.Of(strings.Join(e.Sequence, ",")), {Text: e.Time, Valid: e.Time != ""}, value.Of(e.Effect),
			{Text: strconv.FormatInt(e.Batch, 10), Valid: e.Batch > 0}, {Text: e.Source, Valid: e.Batch > 0},
			{Text: string(value.AppendObject(nil, given, values)), Valid: e.Values != nil},
		}
		if !h.Timed {
			row = slices.Delete(row, 1, 2)
		}
		rows = append(rows, row)
	}
	return columns, rows
}

// Draw is the key's Timeline with every event in it. Marks gives the sign of each effect that counts; the others stand
// beside the line.
func (h History) Draw(to io.Writer, marks map[string]string) error {
	out := bufio.NewWriter(to)
	fmt.Fprintf(out, "%s\n\n", h.Key)
	var previous []value.Value
	for _, e := range h.Events {
		mark, counts := marks[e.Effect]
		when := cmp.Or(e.Time, strings.Join(e.Sequence, ","))
		fmt.Fprintf(out, "%s %s  %s", cmp.Or(mark, "│ ✗"), Printable(when, ""), e.Effect)
		if e.Batch > 0 {
			fmt.Fprintf(out, "  (batch %d, %s)", e.Batch, Printable(e.Source, ""))
		}
		fmt.Fprintln(out)
		now := slices.Clone(e.Values)
		for i := range now {
			if e.AsBefore[i] && previous != nil {
				now[i] = previous[i]
			}
			drawChange(out, h.Columns[i], i, previous, now)
		}
		if counts {
			previous = now
		}
	}
	return out.Flush()
}
