// Package render prints rows for people and for programs.
//
// Canonical values go in, and a table, CSV, JSON Lines or a timeline comes out. Values are
// escaped so that a terminal does not act on them, and a spreadsheet does not run them as formulas.
//
// render.go and table.go have the formats, timeline.go draws a key's versions and events.go its events.
// text.go spells single words and lines for messages.
//
// The package imports only value.
package render

import (
	"bufio"
	"io"
	"strings"

	"github.com/scd2c/scd2c/internal/core/value"
)

// Rows prints rows as they come. Errors in writing show at the latest in Close.
type Rows interface {
	Add(row []value.Value) error
	Close() error
}

// Formats names the formats of New.
var Formats = []string{"table", "csv", "jsonl"}

// New returns a printer of one of the Formats.
func New(format string, to io.Writer, columns []value.Column) Rows {
	out := bufio.NewWriterSize(to, 64<<10)
	switch format {
	case "jsonl":
		return &lines{out, func(dst []byte, row []value.Value) []byte { return value.AppendObject(dst, columns, row) }}
	case "csv":
		return newCSV(out, columns)
	}
	return newTable(out, columns)
}

// Enclosed prints JSON Lines with each row under "row", so that no column is taken for a field of another kind of line.
func Enclosed(to io.Writer, columns []value.Column) Rows {
	return &lines{bufio.NewWriterSize(to, 64<<10), func(dst []byte, row []value.Value) []byte {
		return append(value.AppendObject(append(dst, `{"row":`...), columns, row), '}')
	}}
}

type lines struct {
	out   *bufio.Writer
	spell func(dst []byte, row []value.Value) []byte
}

func (l *lines) Add(row []value.Value) error {
	_, err := l.out.Write(append(l.spell(l.out.AvailableBuffer(), row), '\n'))
	return err
}

func (l *lines) Close() error { return l.out.Flush() }

func newCSV(out *bufio.Writer, columns []value.Column) Rows {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = csvText(c.Name)
	}
	_, _ = out.WriteString(strings.Join(names, ",") + "\n") // Close reports it
	return &lines{out: out, spell: func(dst []byte, row []value.Value) []byte {
		for i, v := range row {
			if i > 0 {
				dst = append(dst, ',')
			}
			switch t := columns[i].Type; {
			case !v.Valid:
			case t.IsNumber():
				dst = append(dst, v.Text...)
			default:
				dst = append(dst, csvText(value.Display(v, t))...)
			}
		}
		return dst
	}}
}

// csvText quotes the empty string, to tell it from NULL. It puts an apostrophe before text that a spreadsheet would run
// as a formula.
func csvText(text string) string {
	if start := strings.TrimLeft(text, " \n"); start != "" && strings.ContainsRune("=+-@\t\r", rune(start[0])) {
		text = "'" + text
	}
	if text == "" || strings.ContainsAny(text, ",;\"\t\r\n") || strings.TrimSpace(text) != text {
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}
