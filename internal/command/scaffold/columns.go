package scaffold

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/value"
)

// column is an entry of the spec's columns, with its values in the sample.
type column struct {
	value.Column
	cells    []value.Value // one for each row
	guessed  bool          // the type comes from values, and not from a schema
	from     string
	optional bool // NULL where the input lacks it
	values   []string
}

// names are patterns for the names of the columns in some role, the likeliest first. They match names in snake case.
type names []*regexp.Regexp

func patterns(sources ...string) (compiled names) {
	for _, source := range sources {
		compiled = append(compiled, regexp.MustCompile(source))
	}
	return compiled
}

var wordStart, notInAName = regexp.MustCompile(`([a-z])([A-Z])`), regexp.MustCompile(`[^a-z0-9]+`)

// snakeCase turns customerId, "Customer ID" and _customer_id all into customer_id.
func (c *column) snakeCase() string {
	return underscored(wordStart.ReplaceAllString(c.Name, "${1}_$2"))
}

func underscored(name string) string {
	return strings.Trim(notInAName.ReplaceAllString(strings.ToLower(name), "_"), "_")
}

func (c *column) isNamed(likely names) bool { return len(columns{c}.named(likely)) > 0 }

func (c *column) isText() bool    { return c.Type.Kind == value.Text }
func (c *column) isMoment() bool  { return c.Type.IsMoment() }
func (c *column) canBeTime() bool { return c.isMoment() || c.Type.IsInteger() }
func (c *column) repeats() bool   { return columns{c}.count() < len(c.cells) }
func (c *column) isEmpty() bool   { return c.all(func(string) bool { return false }) }

func (c *column) hasNull() bool {
	return slices.ContainsFunc(c.cells, func(v value.Value) bool { return !v.Valid })
}

// all reports whether every value that is not NULL passes.
func (c *column) all(passes func(string) bool) bool {
	return !slices.ContainsFunc(c.cells, func(v value.Value) bool { return v.Valid && !passes(v.Text) })
}

var rowNumberNames = patterns(`^(row|record|sr|sl|s)_?(no|nr|num|number)$`, `^(row|rn|index|idx|unnamed_0)$`)

// isRowNumber reports whether the column numbers the sample's rows, from 0 or 1, and is named so.
func (c *column) isRowNumber() bool {
	for row, v := range c.cells {
		if v.Text != strconv.Itoa(row) && v.Text != strconv.Itoa(row+1) {
			return false
		}
	}
	return len(c.cells) > 1 && c.isNamed(rowNumberNames)
}

var isWholeNumber = regexp.MustCompile(`^(0|[1-9]\d{0,17})$`).MatchString

// asNumber gives a column of positions a type of number, though the sample has them in quotes or has none.
func (c *column) asNumber() {
	if c != nil && c.isText() && c.all(isWholeNumber) {
		c.Type = value.BigInt.Type()
	}
}

// columns is a list of them. Where a method looks for one, it gives nil if there is none.
type columns []*column

func (cs columns) has(c *column) bool { return slices.Contains(cs, c) }

func (cs columns) first() *column {
	if len(cs) == 0 {
		return nil
	}
	return cs[0]
}

func (cs columns) where(holds func(*column) bool) columns {
	return slices.DeleteFunc(slices.Clone(cs), func(c *column) bool { return !holds(c) })
}

func (cs columns) without(others ...*column) columns {
	return cs.where(func(c *column) bool { return !slices.Contains(others, c) })
}

// called finds a column by its name, without regard to case.
func (cs columns) called(name string) *column {
	return cs.where(func(c *column) bool { return strings.EqualFold(c.Name, name) }).first()
}

// find is called for a name in snake case.
func (cs columns) find(name string) *column {
	return cs.where(func(c *column) bool { return c.snakeCase() == name }).first()
}

// named returns the columns whose names match, in the order of the patterns.
func (cs columns) named(likely names) (found columns) {
	for _, pattern := range likely {
		matches := func(c *column) bool { return pattern.MatchString(c.snakeCase()) && !found.has(c) }
		found = append(found, cs.where(matches)...)
	}
	return found
}

func (cs columns) names() (names []string) {
	for _, c := range cs {
		names = append(names, c.Name)
	}
	return names
}

func (cs columns) textAt(row int) (joined string) {
	for _, c := range cs {
		joined += c.cells[row].Text + "\x00"
	}
	return joined
}

// count is the number of distinct values that the columns have together.
func (cs columns) count() int {
	seen := map[string]bool{}
	for row := range cs[0].cells {
		seen[cs.textAt(row)] = true
	}
	return len(seen)
}

// determine reports whether rows that agree in all of cs agree in the others too.
func (cs columns) determine(others columns) bool {
	seen := map[string]int{}
	for row := range cs[0].cells {
		earlier, repeats := seen[cs.textAt(row)]
		if repeats && slices.ContainsFunc(others, func(c *column) bool { return c.cells[earlier] != c.cells[row] }) {
			return false
		}
		seen[cs.textAt(row)] = row
	}
	return true
}
