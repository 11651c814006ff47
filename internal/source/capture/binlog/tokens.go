package binlog

import (
	"regexp"
	"slices"
	"strings"
)

// token is a word, a sign, or something in quotes. No parser takes all that both servers do.
type token struct {
	text string // without quotes
	word string // in capitals; empty for something in quotes
}

// tokens is the rest of a statement.
type tokens []token

const (
	// The server runs what is in /*! and /*M!, so only their marks are skipped.
	skipped = `(?s)(/\*M?!\d*|\*/|/\*.*?\*/|(?:--[ \t\r]|#)[^\n]*|--\n)|`
	others  = "|`(?:[^`]|``)*`" + `|[\w$[:^ascii:]]+|\S`
)

var (
	withEscapes    = regexp.MustCompile(skipped + `'(?:[^'\\]|''|\\.)*'|"(?:[^"\\]|""|\\.)*"` + others)
	withoutEscapes = regexp.MustCompile(skipped + `'(?:[^']|'')*'|"(?:[^"]|"")*"` + others)
)

// tokenize is told whether a backslash escapes.
func tokenize(statement string, escapes bool) (s tokens) {
	syntax := withoutEscapes
	if escapes {
		syntax = withEscapes
	}
	for _, match := range syntax.FindAllStringSubmatch(statement, -1) {
		text, mark := match[0], match[0][:1]
		if len(text) > 1 && strings.Contains("'\"`", mark) {
			inner := strings.NewReplacer(mark+mark, mark, `\`+mark, mark).Replace(text[1 : len(text)-1])
			s = append(s, token{text: inner})
		} else if match[1] == "" {
			s = append(s, token{text, strings.ToUpper(text)})
		}
	}
	return s
}

func (s *tokens) next() (t token) {
	if len(*s) > 0 {
		t, *s = (*s)[0], (*s)[1:]
	}
	return t
}

// skip takes one of the phrases off the start, if that is there.
func (s *tokens) skip(phrases ...string) bool {
	for _, phrase := range phrases {
		words := strings.Fields(phrase)
		start := (*s)[:min(len(words), len(*s))]
		if slices.EqualFunc(start, words, func(t token, word string) bool { return t.word == word }) {
			*s = (*s)[len(words):]
			return true
		}
	}
	return false
}

// skipPast takes all off up to and with the first of the phrases.
func (s *tokens) skipPast(phrases ...string) bool {
	for ; len(*s) > 0; s.next() {
		if s.skip(phrases...) {
			return true
		}
	}
	return false
}

func (s tokens) starts(phrases ...string) bool { return s.skip(phrases...) }
func (s tokens) has(phrases ...string) bool    { return s.skipPast(phrases...) }

// list takes items off up to a closing parenthesis, or the end. There is at least one.
func (s *tokens) list() []tokens {
	items := []tokens{nil}
	for depth := 0; len(*s) > 0; {
		t := s.next()
		switch {
		case t.word == ")" && depth == 0:
			return items
		case t.word == "," && depth == 0:
			items = append(items, nil)
			continue
		case t.word == "(":
			depth++
		case t.word == ")":
			depth--
		}
		items[len(items)-1] = append(items[len(items)-1], t)
	}
	return items
}

// cascades reports whether a definition has a foreign key that changes the table's own rows.
func (s tokens) cascades() bool {
	return s.has("ON DELETE CASCADE", "ON UPDATE CASCADE", "ON DELETE SET", "ON UPDATE SET")
}
