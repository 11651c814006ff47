package value

import (
	"slices"
	"strings"
)

// IndexName is the place of a name among some, without regard to case, or -1.
func IndexName(names []string, name string) int {
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// HasName reports whether a name is among some, without regard to case.
func HasName(names []string, name string) bool { return IndexName(names, name) >= 0 }

// FindColumn finds a column by name, without regard to case.
func FindColumn(columns []Column, name string) (Column, bool) {
	i := slices.IndexFunc(columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
	if i < 0 {
		return Column{}, false
	}
	return columns[i], true
}
