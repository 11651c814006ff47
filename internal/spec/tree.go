package spec

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// treeBuilder turns the YAML library's tree into nodes.
type treeBuilder struct {
	*report
	text     string
	untabbed string    // the text as the library gets it, of the same length
	lines    [][]int32 // the offset of each character of each line
	anchors  map[string]*node
}

func newTreeBuilder(r *report, text string) *treeBuilder {
	b := &treeBuilder{report: r, text: text, untabbed: withoutTabs(text), anchors: map[string]*node{}}
	offsets, start := make([]int32, 0, utf8.RuneCountInString(text)+1), 0
	for i, c := range text + "\n" {
		offsets = append(offsets, int32(i))
		if c == '\n' {
			b.lines, start = append(b.lines, offsets[start:]), len(offsets)
		}
	}
	return b
}

// nodeAt returns a node at the token's position.
func (b *treeBuilder) nodeAt(t *token.Token) *node {
	n := &node{line: 1, column: 1, size: 1}
	if t != nil && t.Position != nil {
		n.line = min(max(t.Position.Line, 1), len(b.lines))
		n.column = min(max(t.Position.Column, 1), len(b.lines[n.line-1]))
	}
	offsets := b.lines[n.line-1]
	if t != nil && t.Type == token.StringType {
		n.column = b.startOfPlain(offsets, n.column, t.Value)
	}
	n.source = b.text[offsets[n.column-1]:]
	return n
}

// startOfPlain corrects the library's column, which the spaces after a plain scalar move to the right.
func (b *treeBuilder) startOfPlain(offsets []int32, column int, text string) int {
	line := strings.TrimRight(b.untabbed[offsets[0]:offsets[len(offsets)-1]], " ")
	for start := column; start >= 1; start-- {
		rest := line[min(int(offsets[start-1]-offsets[0]), len(line)):]
		if continued := rest != "" && strings.HasPrefix(text, rest); continued || strings.HasPrefix(rest, text) {
			return start
		}
	}
	return column
}

func (b *treeBuilder) build(parsed ast.Node, label string) *node {
	if parsed == nil {
		return &node{kind: blankKind, label: label, line: 1, column: 1}
	}
	n := b.nodeAt(parsed.GetToken())
	n.label = label
	switch v := parsed.(type) {
	case *ast.MappingNode:
		b.buildMapping(n, v.Values, v.IsFlowStyle)
	case *ast.MappingValueNode:
		b.buildMapping(n, []*ast.MappingValueNode{v}, false)
	case *ast.SequenceNode:
		b.buildList(n, v)
	case *ast.MappingKeyNode:
		return b.build(v.Value, label)
	case *ast.AnchorNode:
		n = b.build(v.Value, label)
		b.anchors[v.Name.GetToken().Value] = n
	case *ast.AliasNode:
		return b.alias(n, v.Value.GetToken().Value)
	case *ast.TagNode:
		if v.Start.Value == "!!str" {
			n = b.build(v.Value, label)
			n.null = false
			return n
		}
		b.fail(n, codeYAML, "quote a value that starts with !", "YAML tags are not supported")
		n.kind = brokenKind
	case *ast.LiteralNode:
		n.text, n.style = v.Value.Value, '|'
	default:
		buildScalar(n, parsed.GetToken())
	}
	if parsed.Type() == ast.StringType || parsed.Type() == ast.LiteralType {
		n.restoreTabs()
	}
	return n
}

func buildScalar(n *node, t *token.Token) {
	n.text = t.Value
	switch t.Type {
	case token.ImplicitNullType:
		n.kind, n.text = blankKind, ""
	case token.NullType:
		n.null = true
	case token.SingleQuoteType:
		n.style = '\''
	case token.DoubleQuoteType:
		n.style = '"'
	}
}

func (b *treeBuilder) alias(at *node, name string) *node {
	anchored, found := b.anchors[name]
	if !found {
		b.fail(at, codeYAML, "quote a value that starts with *", "no anchor is named %s", quote(name))
		at.kind = brokenKind
		return at
	}
	copied := *anchored
	copied.label = at.label
	return &copied
}

func (n *node) grow(by *node) { n.size = min(n.size+by.size, maxNodes+1) }

func (b *treeBuilder) buildList(n *node, list *ast.SequenceNode) {
	n.kind = listKind
	open := 0
	for _, parsed := range list.Values {
		item := b.build(parsed, n.label)
		if open > 0 {
			open += openParentheses(item)
			continue
		}
		if list.IsFlowStyle {
			open = b.cutAtComma(item)
		}
		n.items = append(n.items, item)
		n.grow(item)
	}
}

func (b *treeBuilder) buildMapping(n *node, pairs []*ast.MappingValueNode, bracketed bool) {
	n.kind = mappingKind
	lines, open := map[string]int{}, 0
	var merged []*node
	for i, pair := range pairs {
		key := b.build(pair.Key, n.label)
		if i == 0 && !bracketed {
			n.line, n.column = key.line, key.column
		}
		child := b.build(pair.Value, strings.TrimPrefix(n.label+"."+shortened(key.text), "."))
		n.grow(child)
		if child.kind == blankKind {
			child.line, child.column = key.line, key.column
		}
		switch {
		case open > 0 && child.kind == blankKind:
			open += openParentheses(key)
		case key.kind != scalarKind:
			b.fail(key, codeYAML, "write key: value", "a key must be a name")
		case pair.Key.IsMergeKey():
			merged = append(append(merged, child.items...), child)
		case lines[key.text] > 0:
			b.fail(key, codeDuplicate, "keep one of them",
				"%s is already given on line %d", quote(key.text), lines[key.text])
		default:
			if bracketed {
				open = b.cutAtComma(child)
			}
			lines[key.text] = key.line
			n.entries = append(n.entries, entry{key, child})
		}
	}
	b.merge(n, merged, lines)
}

// merge adds the entries that "<<" brings, where the mapping has none of its own.
func (b *treeBuilder) merge(n *node, merged []*node, lines map[string]int) {
	if n.size > maxNodes {
		return
	}
	for _, other := range merged {
		if other.kind == scalarKind || other.kind == blankKind {
			b.fail(other, codeYAML, "write <<: *anchor", "only a mapping can be merged")
		}
		for _, e := range other.entries {
			if lines[e.key.text] == 0 {
				lines[e.key.text] = e.key.line
				n.entries = append(n.entries, e)
			}
		}
	}
}

// cutAtComma reports a value such as decimal(12,2) that YAML has split, and returns how many parentheses it left open.
func (b *treeBuilder) cutAtComma(n *node) int {
	open := openParentheses(n)
	if open <= 0 || !strings.HasPrefix(strings.TrimLeft(strings.TrimPrefix(n.source, n.text), " "), ",") {
		return 0
	}
	b.fail(n, codeYAML, `put the whole value in double quotes, as in "decimal(12,2)"`,
		"inside { } or [ ] a comma ends the value, which leaves %s", quote(n.text))
	n.kind = brokenKind
	return open
}

func openParentheses(n *node) int {
	if n.style != 0 {
		return 0
	}
	return strings.Count(n.text, "(") - strings.Count(n.text, ")")
}

func shortened(name string) string {
	if runes := []rune(name); len(runes) > maxName {
		return string(runes[:maxName]) + "..."
	}
	return name
}

// The YAML library drops a tab inside a plain scalar, which joins two words, and reports wrong
// columns after a tab inside double quotes. So it is given spaces, and we put the tabs back.

var indentation = regexp.MustCompile(`^[ \t]+[^ \t#\n]`)

// withoutTabs replaces each tab by a space, except in indentation, where the library must judge it.
func withoutTabs(text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		kept := indentation.FindString(line)
		b.WriteString(kept + strings.ReplaceAll(line[len(kept):], "\t", " "))
	}
	return b.String()
}

// restoreTabs puts back the tabs that withoutTabs replaced, by walking the parsed text and
// the source side by side. Within a line YAML keeps white space, so the two match one for one.
func (n *node) restoreTabs() {
	if !strings.Contains(n.text, " ") {
		return
	}
	text, rest := []rune(n.text), n.source[n.opening():]
	for i := 0; i < len(text); i++ {
		start := i
		for i < len(text) && unicode.IsSpace(text[i]) {
			i++
		}
		var spelled []byte // the last byte of each white character
		for space := true; space && rest != ""; {
			var width int
			width, space = n.nextCharacter(rest)
			width = min(width, len(rest))
			if space {
				spelled = append(spelled, rest[width-1])
			}
			rest = rest[width:]
		}
		if len(spelled) != i-start || strings.Contains(string(spelled), "\n") {
			continue
		}
		for j, last := range spelled {
			if last == '\t' {
				text[start+j] = '\t'
			}
		}
	}
	n.text = string(text)
}
