package json

import (
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format/record"
)

// Paths follows paths such as address.city into nested values.
type Paths struct {
	// PassesOn, if set, holds for a value that stands for all that is inside it, as a placeholder does.
	PassesOn func(*record.Cell) bool

	parser Parser
	opened [4]openedValue // the last few, since several columns tend to read one object
	next   int
}

type openedValue struct {
	text    string
	members []record.Cell
}

// Find returns the value at a path among members, and whether there is one. A name that holds dots wins over a path.
func (p *Paths) Find(members []record.Cell, path string) (record.Cell, bool) {
	for name, rest := range flow.Splits(path) {
		if member, has := pick(members, name); has {
			if found, has := p.Inside(member, rest); has {
				return found, true
			}
		}
	}
	return record.Cell{}, false
}

// pick prefers the name as it is written to one that differs in case.
func pick(members []record.Cell, name string) (found record.Cell, has bool) {
	exact, loose := 0, 0
	for _, member := range members {
		switch {
		case member.Name == name:
			found, exact = member, exact+1
		case exact == 0 && strings.EqualFold(strings.TrimSpace(member.Name), name):
			found, loose = member, loose+1
		}
	}
	if exact > 1 || exact == 0 && loose > 1 {
		return record.Twice(name), true
	}
	return found, exact+loose > 0
}

// Inside returns the value at a path in c, or c itself for the empty path. A path through null finds nothing.
func (p *Paths) Inside(c record.Cell, path string) (record.Cell, bool) {
	if path == "" || c.Form == record.Undecodable || p.PassesOn != nil && p.PassesOn(&c) {
		return c, true
	}
	text := strings.TrimSpace(c.Text)
	holdsJSON := c.Form == record.Nested || c.Form == record.Untyped || c.Form == record.DatabaseText
	if c.Form == record.Null || holdsJSON && (text == "" || text == "null") {
		return record.Cell{}, false
	}
	step, _, _ := strings.Cut(path, ".")
	if _, err := strconv.Atoi(step); holdsJSON && (text[0] == '{' || text[0] == '[' && err == nil) {
		if members, ok := p.open(text); ok {
			return p.Find(members, path)
		}
	}
	problem := diag.Data.Errorf("%q holds %s, which is no object and so has no %q", c.Name, diag.Quote(c.Text), step)
	return record.Cell{}.Failed(problem.WithHint("correct the value, or the column's from")), true
}

// open returns an object's members, or an array's elements named by their numbers from 0.
func (p *Paths) open(text string) ([]record.Cell, bool) {
	for _, opened := range p.opened {
		if opened.text == text {
			return opened.members, true
		}
	}
	members, err := p.parser.parse(text, text[0], nil)
	if err != nil {
		return nil, false
	}
	for i := 0; text[0] == '[' && i < len(members); i++ {
		members[i].Name = strconv.Itoa(i)
	}
	p.opened[p.next], p.next = openedValue{text, members}, (p.next+1)%len(p.opened)
	return members, true
}
