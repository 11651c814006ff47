package render

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/value"
)

// Timeline draws one key's versions from top to bottom: what changed at each start, and the gaps between.
type Timeline struct {
	Columns    []value.Column
	Key        []string
	Start, End string
	OpenEnd    string // the canonical text that stands for no end, if any

	out      *bufio.Writer
	previous []value.Value
}

// To starts drawing.
func (t Timeline) To(w io.Writer) Rows {
	t.out = bufio.NewWriter(w)
	return &t
}

func (t *Timeline) at(row []value.Value, name string) value.Value {
	return row[slices.IndexFunc(t.Columns, func(c value.Column) bool { return c.Name == name })]
}

// Add draws a version.
func (t *Timeline) Add(row []value.Value) error {
	start := t.at(row, t.Start)
	if t.previous == nil {
		var key []string
		for i, c := range t.Columns {
			if slices.Contains(t.Key, c.Name) {
				key = append(key, Printable(c.Name, "")+" = "+cell(row[i], c.Type))
			}
		}
		fmt.Fprintf(t.out, "%s\n\n", strings.Join(key, ", "))
	} else if end := t.at(t.previous, t.End); end != start {
		fmt.Fprintf(t.out, "○ %s  deleted\n┆\n", Printable(end.Text, ""))
		t.previous = nil
	}
	fmt.Fprintf(t.out, "● %s\n", Printable(start.Text, ""))
	for i, c := range t.Columns {
		if c.Name != t.Start && c.Name != t.End && !slices.Contains(t.Key, c.Name) {
			drawChange(t.out, c, i, t.previous, row)
		}
	}
	t.previous = slices.Clone(row)
	return nil
}

// drawChange draws the value of a row's i-th column, unless the previous row, which may be nil, had the same.
func drawChange(out io.Writer, c value.Column, i int, previous, row []value.Value) {
	if previous == nil {
		fmt.Fprintf(out, "│   %s: %s\n", Printable(c.Name, ""), cell(row[i], c.Type))
	} else if previous[i] != row[i] {
		fmt.Fprintf(out, "│   %s: %s → %s\n", Printable(c.Name, ""), cell(previous[i], c.Type), cell(row[i], c.Type))
	}
}

// Close draws how the last version ends.
func (t *Timeline) Close() error {
	if t.previous == nil {
		fmt.Fprintln(t.out, "the key has no version")
	} else if end := t.at(t.previous, t.End); end.Valid && end.Text != t.OpenEnd {
		fmt.Fprintf(t.out, "○ %s  deleted\n", Printable(end.Text, ""))
	} else {
		fmt.Fprintln(t.out, "▼ current")
	}
	return t.out.Flush()
}
