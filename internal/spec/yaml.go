package spec

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/scd2c/scd2c/internal/core/charset"
)

const (
	maxNodes   = 50_000 // also after aliases are expanded
	maxNesting = 32
)

const starterHint = "a spec starts with target, keys and sequence_by; `scd2c init FILE` writes one from a sample"

// readYAML returns the spec's one document, or nil after reporting why there is none.
func (r *report) readYAML(raw []byte) *node {
	text, ok := r.decode(raw)
	if !ok {
		return nil
	}
	b := newTreeBuilder(r, text)
	body := b.parse()
	if body == nil {
		return nil
	}
	root := b.build(body, "")
	if root.size > maxNodes {
		r.fail(nil, codeLimit, "use fewer aliases",
			"the spec has more than %d values once its aliases are expanded", maxNodes)
		return nil
	}
	if root.kind != mappingKind {
		r.fail(root, codeYAML, starterHint, "this is not a spec: expected lines of the form key: value")
		return nil
	}
	return root
}

// decode gives UTF-8 text with plain line ends.
func (r *report) decode(raw []byte) (string, bool) {
	if len(raw) > maxSpecBytes {
		r.fail(nil, codeLimit, "name the spec first, and data files after it", "the spec is larger than 1 MiB")
		return "", false
	}
	decoded, _ := io.ReadAll(charset.NewReader(bytes.NewReader(raw), "")) // reading from memory cannot fail
	if charset.IsUTF16(string(raw)) && bytes.ContainsAny(decoded, "\x00\uFFFD") {
		r.fail(nil, codeYAML, "save it as UTF-8", "the spec is neither UTF-8 nor whole UTF-16 with a byte-order mark")
		return "", false
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimLeft(string(decoded), "\ufeff"))
	for i, c := range text {
		invalid := c == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError))
		if invalid || unicode.IsControl(c) && c != '\n' && c != '\t' {
			place := &node{line: 1, column: 1}
			place.advance(text, i)
			r.fail(place, codeYAML, "save the spec as UTF-8 text", "unexpected byte 0x%02x", text[i])
			return "", false
		}
	}
	return text, true
}

func (b *treeBuilder) parse() (body ast.Node) {
	defer func() {
		if recover() != nil { // the library panics on some malformed text
			b.fail(nil, codeYAML, starterHint, "the spec is not valid YAML")
			body = nil
		}
	}()
	tokens := lexer.Tokenize(b.untabbed)
	if !b.checkTokens(tokens) {
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		b.syntaxError(err)
		return nil
	}
	for _, document := range file.Docs {
		if document.Body != nil && document.Body.Type() != ast.DirectiveType {
			return document.Body
		}
	}
	b.fail(nil, codeYAML, starterHint, "the spec is empty")
	return nil
}

// checkTokens refuses a second document, which would be ignored, and sizes that would make the parser very slow.
func (b *treeBuilder) checkTokens(tokens token.Tokens) bool {
	if len(tokens) > maxNodes {
		b.fail(nil, codeLimit, "name the spec first, and data files after it",
			"the spec has more than %d words and signs", maxNodes)
		return false
	}
	var brackets, dashes, directiveLine int
	var begun, ended bool
	for _, t := range tokens {
		switch t.Type {
		case token.CommentType:
			continue
		case token.DirectiveType:
			directiveLine = t.Position.Line
		case token.DocumentHeaderType, token.DocumentEndType:
			ended = begun
			continue
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		}
		dashes++
		if t.Type != token.SequenceEntryType && t.Type != token.MappingKeyType {
			dashes = 0
		}
		switch {
		case ended:
			b.fail(b.nodeAt(t), codeYAML, "keep each flow in a file of its own", "a second YAML document starts here")
			return false
		case brackets > maxNesting || dashes > maxNesting:
			b.fail(b.nodeAt(t), codeLimit, starterHint, "the spec is nested more than %d deep", maxNesting)
			return false
		}
		begun = begun || t.Position.Line != directiveLine
	}
	return true
}

// syntaxError leaves out the library's excerpt of the text, which may hold a secret.
func (b *treeBuilder) syntaxError(err error) {
	cause, ok := errors.AsType[yaml.Error](err)
	if !ok || cause.GetToken() == nil {
		b.fail(nil, codeYAML, starterHint, "the spec is not valid YAML")
		return
	}
	at, message := b.nodeAt(cause.GetToken()), cause.GetMessage()
	hint := "check the indentation and brackets; " +
		"a value that starts with a quote or a sign, or holds \": \", must be quoted as a whole"
	switch {
	case strings.Contains(message, "\t") || strings.Contains(message, "tab character"):
		message, hint = "a tab cannot indent a line", "indent with spaces"
	case strings.HasPrefix(at.source, "```"):
		hint = "remove the ``` lines that came along with the pasted text"
	case strings.Contains(b.text[b.lines[at.line-1][0]:slices.Max(b.lines[at.line-1])], "${"):
		hint = `inside { } or [ ], a value with a variable needs quotes, as in ["${key}"]`
	case strings.Contains(b.text, "\u00a0"):
		hint = "the spec holds a no-break space (U+00A0), which YAML does not take for a space; retype it"
	}
	b.fail(at, codeYAML, hint, "not valid YAML: %s", message)
}
