package render

import (
	"bufio"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/scd2c/scd2c/internal/core/value"
)

// The first rows decide the columns' widths, so that memory stays bounded. A longer value is never cut.
const (
	measuredRows = 2000
	widestColumn = 60
)

type table struct {
	out     *bufio.Writer
	columns []value.Column
	held    [][]string
	widths  []int // set once the header is out
}

func newTable(out *bufio.Writer, columns []value.Column) *table {
	header := make([]string, len(columns))
	for i, c := range columns {
		header[i] = Printable(c.Name, "")
	}
	return &table{out: out, columns: columns, held: [][]string{header}}
}

// cell quotes a text that could be mistaken for NULL, for an empty cell or for another text.
func cell(v value.Value, t value.Type) string {
	if !v.Valid {
		return "NULL"
	}
	text := Printable(value.Display(v, t), "")
	if text == "" || text == "NULL" || strings.TrimSpace(text) != text {
		return `"` + text + `"`
	}
	return text
}

func (t *table) Add(row []value.Value) error {
	cells := make([]string, len(row))
	for i, v := range row {
		cells[i] = cell(v, t.columns[i].Type)
	}
	if t.widths != nil {
		return t.write(cells)
	}
	t.held = append(t.held, cells)
	if len(t.held) > measuredRows {
		return t.flushSample()
	}
	return nil
}

// flushSample returns only the last error, since the writer repeats its first.
func (t *table) flushSample() (err error) {
	t.widths = make([]int, len(t.columns))
	rule := make([]string, len(t.columns))
	for i := range t.columns {
		for _, cells := range t.held {
			t.widths[i] = max(t.widths[i], min(uniseg.StringWidth(cells[i]), widestColumn))
		}
		rule[i] = strings.Repeat("-", t.widths[i])
	}
	for _, cells := range append([][]string{t.held[0], rule}, t.held[1:]...) {
		err = t.write(cells)
	}
	t.held = nil
	return err
}

func (t *table) write(cells []string) error {
	padded := make([]string, len(cells))
	for i, text := range cells {
		padding := strings.Repeat(" ", max(t.widths[i]-uniseg.StringWidth(text), 0))
		padded[i] = text + padding
		if t.columns[i].Type.IsNumber() {
			padded[i] = padding + text
		}
	}
	_, err := t.out.WriteString(strings.TrimRight(strings.Join(padded, "  "), " ") + "\n")
	return err
}

func (t *table) Close() error {
	if t.widths == nil {
		_ = t.flushSample() // Flush reports it
	}
	return t.out.Flush()
}
