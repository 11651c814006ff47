package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/spec/expr"
)

const (
	escape     = "$${"
	escapeHint = "for the text ${ itself, write " + escape
)

var (
	reference = regexp.MustCompile(`\$\$\{|\$\{([^{}]*)\}`) // or the escape
	// expressionPath matches the keys that lead to an expression, each followed by a line break.
	expressionPath = regexp.MustCompile(
		`^(\w+_when|where|sequence_by|derive|aggregates\n.*\n(where|group_by|measures))\n`)

	plainValue = regexp.MustCompile(`^([\pL\d_]+|-?\d+(\.\d+)?)$`)
	wordStart  = regexp.MustCompile(`^[\pL\d_]*`)
	wordEnd    = regexp.MustCompile(`[\pL\d_]*$`)
)

// replacement is a reference in a scalar as it is written, and the bytes of the text that stand for it.
type replacement struct {
	from, to   int // in what is written
	start, end int // in the text
}

// substitution puts variables into a parsed spec, so that their values are never read as YAML.
type substitution struct {
	*report
	vars  map[string]variable
	added int // bytes
}

// apply returns a copy of n, since an alias shares its nodes with places where other rules hold.
func (s *substitution) apply(n *node, path string) *node {
	if path == "vars\n" {
		return n
	}
	copied := *n
	copied.items, copied.entries = slices.Clone(n.items), slices.Clone(n.entries)
	for i, item := range n.items {
		copied.items[i] = s.apply(item, path)
	}
	for i, e := range n.entries {
		copied.entries[i].key = s.unescapeKey(e.key)
		copied.entries[i].value = s.apply(e.value, path+strings.ReplaceAll(e.key.text, "\n", " ")+"\n")
	}
	if n.kind == scalarKind && !s.replace(&copied, expressionPath.MatchString(path)) {
		copied.kind, copied.text, copied.replaced = brokenKind, "", nil
	}
	return &copied
}

func (s *substitution) unescapeKey(key *node) *node {
	for _, found := range reference.FindAllString(key.text, -1) {
		if found != escape {
			s.fail(key, codeVariable, "write the name itself; "+escapeHint,
				"%s stands in a key, and variables are replaced only in values", shortened(found))
			break
		}
	}
	copied := *key
	copied.text = strings.ReplaceAll(key.text, escape, escape[1:])
	return &copied
}

// replace fills in a scalar's variables, and reports whether it could.
func (s *substitution) replace(n *node, isExpression bool) bool {
	var text strings.Builder
	var replaced, unquoted []replacement
	var open rune // the quote that is open in an expression
	done := 0
	for _, m := range reference.FindAllStringSubmatchIndex(n.text, -1) {
		if n.text[m[0]:m[1]] == escape {
			before := n.text[done:m[0]]
			open, done = openQuote(open, before), m[0]+1 // past one of the two dollars
			text.WriteString(before)
			replaced = append(replaced, replacement{m[0], done, text.Len(), text.Len()})
			continue
		}
		v, declared := s.vars[strings.ToLower(n.text[m[2]:m[3]])]
		switch {
		case !declared:
			s.fail(n.at(m[0]), codeVariable, "declare it under vars; "+escapeHint,
				"vars does not declare %s", shortened(n.text[m[0]:m[1]]))
			return false
		case !v.valid || s.added > maxSpecBytes:
			return false
		}
		s.added += len(v.text)
		if s.added > maxSpecBytes {
			s.fail(n.at(m[0]), codeLimit, "use shorter values", "the variables add more than 1 MiB to the spec")
			return false
		}
		before := n.text[done:m[0]]
		text.WriteString(before)
		open = openQuote(open, before)
		if isExpression && open != 0 {
			v.text = strings.ReplaceAll(v.text, string(open), string(open)+string(open))
		} else if isExpression && strings.HasSuffix(before, "-") && strings.HasPrefix(v.text, "-") {
			text.WriteByte(' ') // two would start a comment
		}
		r := replacement{m[0], m[1], text.Len(), text.Len() + len(v.text)}
		replaced = append(replaced, r)
		if isExpression && open == 0 {
			unquoted = append(unquoted, r)
		}
		text.WriteString(v.text)
		done = m[1]
	}
	if replaced == nil {
		return true
	}
	text.WriteString(n.text[done:])
	for _, r := range unquoted {
		if !isNameOrNumber(text.String(), r) {
			written := n.text[r.from:r.to]
			hint := fmt.Sprintf(`for text write '%s', and for any other column's name "%[1]s"`, written)
			s.fail(n.at(r.from), codeVariable, hint,
				"%s: outside quotes, %s must be one column's name or a number, and it is %s",
				n.label, written, quote(text.String()[r.start:r.end]))
			return false
		}
	}
	n.written, n.text, n.replaced = n.text, text.String(), replaced
	return true
}

// openQuote returns the quote that is open after a stretch of an expression, or 0. A doubled quote closes and opens
// again.
func openQuote(open rune, text string) rune {
	for _, c := range text {
		if c == open {
			open = 0
		} else if open == 0 && strings.ContainsRune("'\"`", c) {
			open = c
		}
	}
	return open
}

// isNameOrNumber judges the whole word that a value is part of, which must be neither an operator nor a function.
func isNameOrNumber(text string, r replacement) bool {
	before, own, after := text[max(r.start-4*maxName, 0):r.start], text[r.start:r.end], text[r.end:]
	rest := wordStart.FindString(after)
	isCall := strings.HasPrefix(strings.TrimSpace(after[len(rest):]), "(")
	return plainValue.MatchString(own) && !isCall && !expr.IsKeyword(wordEnd.FindString(before)+own+rest)
}

// writtenOffset finds a byte of a scalar's text in what is written. One inside a variable's value is at its reference.
func (n *node) writtenOffset(offset int) int {
	for _, r := range slices.Backward(n.replaced) {
		if offset >= r.end {
			return r.to + offset - r.end
		} else if offset >= r.start {
			return r.from
		}
	}
	return offset
}
