package json

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/format/textio"
)

// Each calls each with the text of every line that is not blank, or of every element of an array.
func Each(s *textio.Input, syntax flow.Format, each func(line int64, text string) error) error {
	if syntax == flow.JSONArray {
		return (&arraySplitter{s: s, line: 1}).split(each)
	}
	for lines := s.Lines(); ; {
		text, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if errors.Is(err, record.ErrEncoding) && strings.HasPrefix(text, registryStart) {
			return s.Errorf(lines.Number, "%s", registryProblem)
		}
		if text = strings.TrimPrefix(strings.TrimSpace(text), "\uFEFF"); err == nil && text != "" {
			err = each(lines.Number, text)
		}
		if err != nil {
			return err
		}
	}
}

// arraySplitter cuts an array, or a series of indented objects, into its elements.
// It only matches brackets and quotes, so a broken element, such as one with NaN,
// is one bad row. A jsontext.Decoder could not read on after it.
type arraySplitter struct {
	s       *textio.Input
	line    int64
	element []byte
}

func (a *arraySplitter) split(each func(line int64, text string) error) error {
	inArray, afterElement := false, false
	for {
		c, err := a.s.ReadByte()
		switch {
		case errors.Is(err, io.EOF) && !inArray:
			return nil
		case err != nil:
			return a.truncated(err)
		case c == '\n':
			a.line++
		case c == ' ' || c == '\t' || c == '\r':
		case c == '[' && !inArray, c == ']' && inArray:
			inArray, afterElement = !inArray, false
		case c == ',' && afterElement:
			afterElement = false
		case afterElement, strings.IndexByte(",]}", c) >= 0, !inArray && c != '{' && c != 'n':
			return a.s.Errorf(a.line, "the JSON has an unexpected %q\nhint: write one array of objects, or one object on each line", c)
		default:
			line := a.line
			text, err := a.readElement(c)
			if err == nil {
				err = each(line, text)
			}
			if err != nil {
				return err
			}
			afterElement = inArray
		}
	}
}

func (a *arraySplitter) readElement(c byte) (string, error) {
	start, depth, inString, escaped := a.line, 0, false, false
	for a.element = a.element[:0]; len(a.element) <= record.MaxRecordBytes; {
		switch a.element = append(a.element, c); {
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
			if next, _ := a.s.Peek(1); c == '}' || len(next) == 0 || strings.IndexByte(",] \t\r\n", next[0]) >= 0 {
				text := string(a.element)
				return text, a.s.CheckText(start, text)
			}
		}
		var err error
		if c, err = a.s.ReadByte(); err != nil {
			return "", a.truncated(err)
		}
	}
	return "", a.s.TooLong(start)
}

func (a *arraySplitter) truncated(err error) error {
	if errors.Is(err, io.EOF) {
		err = errors.New("the JSON ends before its closing bracket")
	}
	return a.s.Errorf(a.line, "%w", record.Damaged(err))
}

// Parser splits one level of a JSON object or array into cells. Nested values stay as text.
type Parser struct {
	decoder jsontext.Decoder
	buffer  bytes.Buffer
}

// Repeated names are allowed here. format.Read reports them, but only for the flow's columns.
var allowRepeats = jsontext.AllowDuplicateNames(true)

// Members reads an object into dst, which it overwrites.
func (p *Parser) Members(text string, dst []record.Cell) ([]record.Cell, error) {
	return p.parse(text, '{', dst[:0])
}

// Elements reads an array into dst, which it overwrites.
func (p *Parser) Elements(text string, dst []record.Cell) ([]record.Cell, error) {
	return p.parse(text, '[', dst[:0])
}

func (p *Parser) parse(text string, opener byte, cells []record.Cell) ([]record.Cell, error) {
	if text == "" || text[0] != opener {
		return cells, fmt.Errorf("it does not start with %q", opener)
	}
	p.buffer.Reset()
	p.buffer.WriteString(text)
	p.decoder.Reset(&p.buffer, allowRepeats)
	_, err := p.decoder.ReadToken()
	for err == nil && byte(p.decoder.PeekKind()) != opener+2 { // in ASCII each closer is two after its opener
		var name, c record.Cell
		if opener == '{' {
			name, err = p.next(text)
		}
		if err == nil {
			c, err = p.next(text)
		}
		c.Name = name.Text
		if cells = append(cells, c); opener == '{' && len(cells) > record.MaxColumns {
			return cells[:0], fmt.Errorf("it has more than the limit of %d fields", record.MaxColumns)
		}
	}
	if err == nil {
		_, err = p.decoder.ReadToken()
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = fmt.Errorf("%w, at byte %d", syntax.Err, syntax.ByteOffset+1)
	}
	if err == nil && strings.Trim(text[p.decoder.InputOffset():], ", \t\r\n") != "" {
		err = errors.New("something follows its end")
	}
	if err != nil {
		return cells[:0], err
	}
	return cells, nil
}

func (p *Parser) next(text string) (record.Cell, error) {
	raw, err := p.decoder.ReadValue()
	if err != nil {
		return record.Cell{}, err
	}
	end := int(p.decoder.InputOffset())
	text = text[end-len(raw) : end]
	switch text[0] {
	case 'n':
		return record.Cell{}, nil
	case 't', 'f':
		return record.Cell{Form: record.Boolean, Text: text}, nil
	case '{', '[':
		return record.Cell{Form: record.Nested, Text: text}, nil
	case '"':
		if strings.IndexByte(text, '\\') < 0 {
			return record.Cell{Form: record.String, Text: text[1 : len(text)-1]}, nil
		}
		plain, err := jsontext.AppendUnquote(nil, raw)
		return record.Cell{Form: record.String, Text: string(plain)}, err
	}
	return record.Cell{Form: record.Number, Text: text}, nil
}
