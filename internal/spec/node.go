package spec

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"
)

type kind int

const (
	scalarKind kind = iota
	listKind
	mappingKind
	blankKind  // a key with nothing after it
	brokenKind // already reported
)

// node is a YAML value with its location. A scalar keeps its text as typed, without
// YAML's own types, so that columns may be called no, 007 or null.
type node struct {
	kind    kind
	text    string
	null    bool // an unquoted null or ~
	items   []*node
	entries []entry

	label        string // the keys that lead here, for messages: source.files
	line, column int
	style        byte   // how a scalar is written: ' or " for quoted, | for a block, 0 for plain
	source       string // the spec's text from this node on
	size         int    // nodes, with aliases counted in full

	written  string // a scalar's text before its variables were replaced, if it has any
	replaced []replacement
}

type entry struct{ key, value *node }

// get returns the value of a key, or nil if it is absent or null. A nil node has no keys.
func (n *node) get(key string) *node {
	if e, found := n.find(key); found && !e.value.null {
		return e.value
	}
	return nil
}

func (n *node) has(key string) bool { return n.get(key) != nil }

// textOf returns a key's text as it is, or "" if it is absent.
func (n *node) textOf(key string) string { return cmp.Or(n.get(key), &node{}).text }

// keyOf returns the key itself, to point at.
func (n *node) keyOf(key string) *node {
	e, _ := n.find(key)
	return e.key
}

func (n *node) find(key string) (entry, bool) {
	if n != nil {
		for _, e := range n.entries {
			if e.key.text == key {
				return e, true
			}
		}
	}
	return entry{}, false
}

// elements returns a list's items; a single scalar is a list of one.
func (n *node) elements() []*node {
	switch {
	case n == nil:
		return nil
	case n.kind == scalarKind:
		return []*node{n}
	}
	return n.items
}

// at returns the line and column of a byte offset in a scalar's text. YAML's folding and
// indentation change only white space, so it counts the other characters.
func (n *node) at(offset int) *node {
	remaining := 0
	text := cmp.Or(n.written, n.text)
	for _, r := range text[:min(n.writtenOffset(offset), len(text))] {
		if !unicode.IsSpace(r) {
			remaining++
		}
	}
	place := &node{line: n.line, column: n.column}
	rest := place.advance(n.source, n.opening())
	for rest != "" {
		width, space := n.nextCharacter(rest)
		if !space {
			if remaining == 0 {
				return place
			}
			remaining--
		}
		rest = place.advance(rest, width)
	}
	return n
}

// opening returns the length of the quote or block header before the scalar's text.
func (n *node) opening() int {
	switch n.style {
	case 0:
		return 0
	case '|':
		return strings.IndexByte(n.source, '\n') + 1
	}
	return min(1, len(n.source))
}

// nextCharacter returns how many bytes of source spell the scalar's next character, and whether that is white space.
func (n *node) nextCharacter(source string) (width int, space bool) {
	switch {
	case n.style == '\'' && strings.HasPrefix(source, "''"):
		return 2, false
	case n.style == '"' && len(source) > 1 && source[0] == '\\':
		digits := map[byte]int{'x': 2, 'u': 4, 'U': 8}[source[1]]
		return 2 + digits, strings.IndexByte("nrtvf \t\n", source[1]) >= 0
	}
	r, width := utf8.DecodeRuneInString(source)
	return width, unicode.IsSpace(r)
}

func (n *node) advance(source string, bytes int) string {
	bytes = min(bytes, len(source))
	for _, r := range source[:bytes] {
		n.column++
		if r == '\n' {
			n.line, n.column = n.line+1, 1
		}
	}
	return source[bytes:]
}
