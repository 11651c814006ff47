package json

import (
	"cmp"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/format/textio"
)

// Item is the JSON text of one row or message.
type Item struct {
	Line    int64
	Text    string
	Types   record.Types // if it was decoded from Avro
	Problem *diag.Error  // set if Text only shows what could not be read
}

// Items calls each with every item of an input, and stops at its first error.
type Items func(each func(Item) error) error

// Split gives the lines of s that are not blank, or the elements of its array. syntax is
// flow.JSONLines or flow.JSONArray. With rows, it gives those of the array at that path in each document.
func Split(s *textio.Input, syntax flow.Format, rows string) Items {
	return func(each func(Item) error) error {
		switch {
		case rows != "" && s.Message != nil:
			return eachLine(s, func(message Item) error { return eachRowOfMessage(message, rows, each) })
		case rows != "" || syntax == flow.JSONArray:
			return (&splitter{s: s, line: 1, each: each}).split(rows)
		}
		return eachLine(s, each)
	}
}

func eachLine(s *textio.Input, each func(Item) error) error {
	for lines := s.Lines(); ; {
		text, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if errors.Is(err, record.ErrEncoding) && strings.HasPrefix(text, registryStart) {
			return s.Wrap(lines.Number, errRegistry)
		}
		text = strings.TrimPrefix(strings.TrimSpace(text), "\uFEFF")
		if err == nil && text != "" {
			item := Item{Line: lines.Number, Text: text}
			if s.Message != nil {
				message := s.Message(item.Line)
				item.Types, item.Problem = message.Types, message.Problem
			}
			err = each(item)
		}
		if err != nil {
			return err
		}
	}
}

// splitter cuts an array, or a series of indented objects, into its elements.
// It only matches brackets and quotes, so a broken element, such as one with NaN,
// is one bad row. A jsontext.Decoder could not read on after it.
type splitter struct {
	s       *textio.Input
	each    func(Item) error
	line    int64
	element []byte
	keys    []string // the paths seen while looking for source.rows
	err     error    // the first, which ends every loop
}

// split reads to the end of the input. rows is source.rows.
func (a *splitter) split(rows string) error {
	for a.more() {
		switch c := a.token(); {
		case rows != "":
			a.splitDocument(c, rows)
		case c == '[':
			a.eachEntry(']', a.yield)
		case c == '{' || c == 'n':
			a.yield(c)
		default:
			a.unexpected(c)
		}
	}
	return a.err
}

// more passes over white space, and reports whether anything follows.
func (a *splitter) more() bool {
	for a.err == nil {
		switch c, err := a.s.ReadByte(); {
		case errors.Is(err, io.EOF):
			return false
		case err != nil:
			a.truncated(err)
		case c == '\n':
			a.line++
		case c != ' ' && c != '\t' && c != '\r':
			return a.s.UnreadByte() == nil
		}
	}
	return false
}

// token returns the next byte that is not white space. There must be one.
func (a *splitter) token() byte {
	if !a.more() {
		a.truncated(io.EOF)
	}
	c, _ := a.s.ReadByte() // more has seen it
	return c
}

// eachEntry reads an array or an object up to its closer. Read gets an entry's first byte, and consumes the rest.
func (a *splitter) eachEntry(closer byte, read func(first byte)) {
	for afterEntry := false; a.err == nil; afterEntry = !afterEntry {
		switch c := a.token(); {
		case a.err != nil, c == closer:
			return
		case afterEntry && c == ',':
		case afterEntry, strings.IndexByte(",]}", c) >= 0:
			a.unexpected(c)
		default:
			read(c)
		}
	}
}

// yield hands on the value that starts with c.
func (a *splitter) yield(c byte) {
	line := a.line
	if text := a.readValue(c, true); a.err == nil {
		a.err = a.each(Item{Line: line, Text: text})
	}
}

// readValue reads the value that starts with c. Unless keep is set, it only passes over it, however long it is.
func (a *splitter) readValue(c byte, keep bool) string {
	start, depth, inString, escaped := a.line, 0, false, false
	for a.element = a.element[:0]; len(a.element) <= record.MaxRecordBytes; {
		if keep {
			a.element = append(a.element, c)
		}
		switch {
		case c == '\n':
			a.line++
		case escaped:
			escaped = false
		case inString:
			escaped, inString = c == '\\', c != '"'
		case c == '"':
			inString = true
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
		if depth <= 0 && !inString {
			if next, _ := a.s.Peek(1); c == '}' || len(next) == 0 || strings.IndexByte(",:]} \t\r\n", next[0]) >= 0 {
				text := string(a.element)
				a.fail(a.s.CheckText(start, text))
				return text
			}
		}
		next, err := a.s.ReadByte()
		if err != nil {
			a.truncated(err)
			return ""
		}
		c = next
	}
	a.fail(a.s.TooLong(start))
	return ""
}

func (a *splitter) fail(err error) { a.err = cmp.Or(a.err, err) }

func (a *splitter) unexpected(c byte) {
	a.fail(a.s.Errorf(a.line, "the JSON has an unexpected %s", diag.Value(strconv.QuoteRune(rune(c)))).
		WithHint("write one array of objects, or one object on each line"))
}

func (a *splitter) truncated(err error) {
	if errors.Is(err, io.EOF) {
		err = diag.Data.Errorf("the JSON ends before its closing bracket")
	}
	a.fail(a.s.Wrap(a.line, record.Damaged(err)))
}
