package json

import (
	"errors"
	"io"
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
			return (&arraySplitter{s: s, line: 1, each: each}).split(rows)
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
