package json

import (
	"errors"
	"io"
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
func (a *arraySplitter) splitDocument(c byte, path string) error {
	start := a.line
	a.keys = a.keys[:0]
	if c == '{' {
		if found, err := a.searchObject("", path); found || err != nil {
			return err
		}
	}
	if len(a.keys) == 0 {
		return a.s.Errorf(start, "the document has no array at %q", path).WithHint(rowsHint)
	}
	keys := diag.Value(record.QuoteAll(a.keys))
	return a.s.Errorf(start, "the document has no array at %q; it has %s", path, keys).WithHint(rowsHint)
}

// searchObject reads the rest of an object, whose own path is outer, and gives the rows at path in it.
func (a *arraySplitter) searchObject(outer, path string) (found bool, err error) {
	err = a.eachEntry('}', func(c byte) error {
		key, c, err := a.readKey(c)
		if err != nil {
			return err
		}
		if len(a.keys) < 100 {
			a.keys = append(a.keys, outer+key)
		}
		switch leads := len(path) > len(key) && path[len(key)] == '.' && strings.EqualFold(path[:len(key)], key); {
		case c == '[' && strings.EqualFold(path, key):
			found = true
			return a.eachEntry(']', a.yield)
		case c == '{' && leads:
			inside, err := a.searchObject(outer+key+".", path[len(key)+1:])
			found = found || inside
			return err
		}
		_, err = a.readValue(c, false)
		return err
	})
	return found, err
}

// readKey reads a member's name, which starts with c, and returns the first byte of its value.
func (a *arraySplitter) readKey(c byte) (key string, next byte, err error) {
	quoted, err := a.readValue(c, true)
	if err != nil {
		return "", 0, err
	}
	plain, err := jsontext.AppendUnquote(nil, quoted)
	if err != nil {
		return "", 0, a.unexpected(c)
	}
	next, err = a.nextToken()
	if err == nil && next != ':' {
		return "", 0, a.unexpected(next)
	} else if err == nil {
		next, err = a.nextToken()
	}
	if err != nil {
		return "", 0, a.truncated(err)
	}
	return string(plain), next, nil
}

// FindRows returns the path of the longest array of objects in s, if s is one object. Otherwise it returns "".
func FindRows(s *textio.Input) (path string) {
	a, most := &arraySplitter{s: s, line: 1}, 0
	var search func(outer string, depth int) error
	search = func(outer string, depth int) error {
		return a.eachEntry('}', func(c byte) error {
			key, c, err := a.readKey(c)
			switch {
			case err != nil:
				return err
			case c == '{' && depth < value.MaxDepth && outer+key != "schema": // Kafka Connect lists its fields there
				return search(outer+key+".", depth+1)
			case c != '[':
				_, err = a.readValue(c, false)
				return err
			}
			objects := 0
			return a.eachEntry(']', func(c byte) error {
				if c == '{' {
					objects++
					if objects > most {
						path, most = outer+key, objects
					}
				}
				_, err := a.readValue(c, false)
				return err
			})
		})
	}
	if c, _ := a.nextToken(); c != '{' || search("", 0) != nil {
		return ""
	}
	if _, err := a.nextToken(); !errors.Is(err, io.EOF) {
		return ""
	}
	return path
}
