package emit

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/scd2c/scd2c/internal/core/value"
)

// Block puts text in parentheses.
func Block(text string) string { return "(" + text + ")" }

// List joins items with commas.
func List(items []string) string { return strings.Join(items, ", ") }

// Function spells a call.
func Function(name string, args ...string) string { return name + "(" + List(args) + ")" }

// Cast spells a cast.
func Cast(d Dialect, operand string, t value.Type) string {
	return "CAST(" + operand + " AS " + d.CastType(t) + ")"
}

// Quoted is a text in single quotes. If it has a control character, it is spelled on one line with a prefix,
// and with each such character and each backslash as its number in a format.
func Quoted(text, prefix, format string) string {
	text = strings.ReplaceAll(text, "'", "''")
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return "'" + text + "'"
	}
	var escaped strings.Builder
	for _, r := range text {
		if r == '\\' || unicode.IsControl(r) {
			fmt.Fprintf(&escaped, format, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return prefix + "'" + escaped.String() + "'"
}

// clause is empty if its content is.
func clause(keyword, content string) string {
	if content == "" {
		return ""
	}
	return " " + keyword + " " + content
}

func each[T any](items []T, spell func(T) string) []string {
	texts := make([]string, len(items))
	for i := range items {
		texts[i] = spell(items[i])
	}
	return texts
}

// comment turns prose into SQL comment lines.
// Splitting at white space keeps a line break in a name from ending it.
func comment(prose string) string {
	const start = "-- "
	lines := Wrap(strings.Join(strings.Fields(prose), " "), lineWidth-len(start))
	return start + strings.Join(lines, "\n"+start) + "\n"
}

// Wrap breaks prose at spaces into lines of at most width bytes, as far as its words allow.
func Wrap(prose string, width int) (lines []string) {
	for len(prose) > width {
		cut := strings.LastIndexByte(prose[:width+1], ' ')
		if cut <= 0 {
			break
		}
		lines, prose = append(lines, prose[:cut]), prose[cut+1:]
	}
	return append(lines, prose)
}
