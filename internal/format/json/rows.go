package json

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/format/textio"
)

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
