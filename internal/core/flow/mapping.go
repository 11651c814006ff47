package flow

import (
	"iter"
	"strings"

	"github.com/scd2c/scd2c/internal/core/value"
)

// MessagePrefix starts a path to a field of a change-capture message, as opposed to one of its row.
const MessagePrefix = "$message."

// Mapping is the long form of a column: where in the input its value is.
type Mapping struct {
	From       []string // names or paths, of which the first that a record has counts; empty for the column's own name
	HasDefault bool
	Default    value.Value // for a record that has none of them
}

// Mappings holds the columns that have from or default, by their names in lower case.
type Mappings map[string]Mapping

// Of returns a column's mapping, whose From is never empty.
func (m Mappings) Of(column string) Mapping {
	mapping := m[strings.ToLower(column)]
	if len(mapping.From) == 0 {
		mapping.From = []string{column}
	}
	return mapping
}

// Has reports whether the column has from or default.
func (m Mappings) Has(column string) bool {
	_, has := m[strings.ToLower(column)]
	return has
}

// Reads reports whether a field of the input's rows is one of From, or starts one of its paths.
func (m Mapping) Reads(field string) bool {
	for _, from := range m.From {
		for name := range Splits(from) {
			if strings.EqualFold(name, strings.TrimSpace(field)) {
				return true
			}
		}
	}
	return false
}

// In returns the first of From that is among a table's columns, as the table spells it, or "".
func (m Mapping) In(columns []string) string {
	for _, from := range m.From {
		if name, found := find(columns, func(name string) bool { return strings.EqualFold(name, from) }); found {
			return name
		}
	}
	return ""
}

// Splits gives each way to read a path as a name and a path inside it, from the longest name to the shortest.
func Splits(path string) iter.Seq2[string, string] {
	return func(yield func(name, rest string) bool) {
		for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '.') {
			if end != len(path)-1 && !yield(path[:end], path[min(end+1, len(path)):]) {
				return
			}
		}
	}
}

// SourceNames lists the columns that the flow knows a source table to have.
func (f *Flow) SourceNames() (names []string) {
	for _, c := range f.Columns {
		if !c.Computed {
			names = append(names, f.Source.Mappings.Of(c.Name).From...)
		}
	}
	return names
}
