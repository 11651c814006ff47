package json

import (
	"cmp"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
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

const rowsHint = "correct source.rows; a document without rows needs an empty array there"

// eachRowOfMessage makes a bad row of a message that has no rows, so that it need not stop its topic.
func eachRowOfMessage(message Item, path string, each func(Item) error) error {
	if message.Problem != nil || message.Text == "null" {
		return each(message)
	}
	var paths Paths
	array, _ := paths.Inside(record.Cell{Form: record.Nested, Text: message.Text}, path)
	rows, err := paths.parser.Elements(array.Text, nil)
	if err != nil || array.Form != record.Nested {
		message.Problem = diag.Data.Errorf("%s has no array at %q", diag.Quote(message.Text), path).WithHint(rowsHint)
		return each(message)
	}
	for _, row := range rows {
		if err := each(Item{Line: message.Line, Text: string(row.AppendJSON(nil))}); err != nil {
			return err
		}
	}
	return nil
}

// splitDocument streams the rows of the document that starts with c. Several may follow each other, as pages do.
func (a *splitter) splitDocument(c byte, path string) {
	start := a.line
	a.keys = a.keys[:0]
	switch {
	case c == '{' && a.searchObject("", path):
	case len(a.keys) == 0:
		a.fail(a.s.Errorf(start, "the document has no array at %q", path).WithHint(rowsHint))
	default:
		keys := diag.Value(record.QuoteAll(a.keys))
		a.fail(a.s.Errorf(start, "the document has no array at %q; it has %s", path, keys).WithHint(rowsHint))
	}
}

// searchObject reads the rest of an object, whose own path is outer, and gives the rows at path in it.
func (a *splitter) searchObject(outer, path string) (found bool) {
	a.eachMember(func(key string, c byte) {
		if len(a.keys) < 100 {
			a.keys = append(a.keys, outer+key)
		}
		switch leads := len(path) > len(key) && path[len(key)] == '.' && strings.EqualFold(path[:len(key)], key); {
		case c == '[' && strings.EqualFold(path, key):
			found = true
			a.eachEntry(']', a.yield)
		case c == '{' && leads:
			found = a.searchObject(outer+key+".", path[len(key)+1:]) || found
		default:
			a.readValue(c, false)
		}
	})
	return found
}

// eachMember reads the rest of an object. Read gets a member's name and its value's first byte, and consumes the rest.
func (a *splitter) eachMember(read func(key string, first byte)) {
	a.eachEntry('}', func(c byte) {
		if key, err := jsontext.AppendUnquote(nil, a.readValue(c, true)); err != nil {
			a.unexpected(c)
		} else if colon := a.token(); colon != ':' {
			a.unexpected(colon)
		} else if first := a.token(); a.err == nil {
			read(string(key), first)
		}
	})
}

// FindRows returns the path of the longest array of objects in s, if s is one object. Otherwise it returns "".
func FindRows(s *textio.Input) (path string) {
	a, most := &splitter{s: s, line: 1}, 0
	var search func(outer string, depth int)
	search = func(outer string, depth int) {
		a.eachMember(func(key string, c byte) {
			switch {
			case c == '{' && depth < value.MaxDepth && outer+key != "schema": // Kafka Connect lists its fields there
				search(outer+key+".", depth+1)
			case c != '[':
				a.readValue(c, false)
			default:
				if objects := a.countObjects(); objects > most {
					path, most = outer+key, objects
				}
			}
		})
	}
	if a.token() == '{' {
		search("", 0)
	}
	if a.more() || a.err != nil {
		return ""
	}
	return path
}

// countObjects reads the rest of an array.
func (a *splitter) countObjects() (objects int) {
	a.eachEntry(']', func(c byte) {
		if c == '{' {
			objects++
		}
		a.readValue(c, false)
	})
	return objects
}
