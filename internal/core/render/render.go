// Package render prints rows for people and for programs.
//
// Canonical values go in, and a table, CSV, JSON Lines or a timeline comes out. Values are
// escaped so that a terminal does not act on them, and a spreadsheet does not run them as formulas.
//
// The package imports only value.
package render

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"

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
		return &lines{out: out, spell: func(dst []byte, row []value.Value) []byte { return value.AppendObject(dst, columns, row) }}
	case "csv":
		return newCSV(out, columns)
	}
	return newTable(out, columns)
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

// csvText quotes the empty string, to tell it from NULL. It puts an apostrophe before text that a spreadsheet would run as a formula.
func csvText(text string) string {
	if start := strings.TrimLeft(text, " \n"); start != "" && strings.ContainsRune("=+-@\t\r", rune(start[0])) {
		text = "'" + text
	}
	if text == "" || strings.ContainsAny(text, ",;\"\t\r\n") || strings.TrimSpace(text) != text {
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}

// Printable escapes control characters and those that reverse the direction of text, except for the ones in keep.
func Printable(text, keep string) string {
	unsafe := func(r rune) bool {
		return (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == utf8.RuneError) && !strings.ContainsRune(keep, r)
	}
	if !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if unsafe(r) {
			quoted := fmt.Sprintf("%+q", r)
			safe.WriteString(quoted[1 : len(quoted)-1])
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

var passwordInURL = regexp.MustCompile(`(://[^\s:/@]*:)\S*@`)

// WithoutPasswords hides the password of each URL in a text.
func WithoutPasswords(text string) string { return passwordInURL.ReplaceAllString(text, "$1***@") }

// Tail shortens text from its start, until it fits in so many columns of a terminal.
func Tail(text string, width int) string {
	if uniseg.StringWidth(text) <= width {
		return text
	}
	for text != "" && uniseg.StringWidth(text) >= width {
		_, text, _, _ = uniseg.FirstGraphemeClusterInString(text, -1)
	}
	return "…" + text
}

// Counted writes a count with its noun: 1 row, 2 rows.
func Counted(n int64, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	if strings.HasSuffix(thing, "ch") {
		thing += "e"
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
