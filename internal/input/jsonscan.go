package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/scd2c/scd2c/internal/flow"
)

// eachJSON calls back with the text of each line that is not blank, or of each element of an array.
func (s *stream) eachJSON(each func(line int64, text string) error) error {
	if s.format == flow.JSONArray {
		return (&arraySplitter{s: s, line: 1}).split(each)
	}
	for lines := s.lines(); ; {
		text, err := lines.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if text = strings.TrimPrefix(strings.TrimSpace(text), "\uFEFF"); err == nil && text != "" {
			err = each(lines.number, text)
		}
		if err != nil {
			return err
		}
	}
}

// arraySplitter finds where the elements of arrays, or values outside any,
// start and end, with their line numbers. It leaves their syntax to jsonParser.
type arraySplitter struct {
	s       *stream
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
			return a.cutShort(err)
		case c == '\n':
			a.line++
		case c == ' ' || c == '\t' || c == '\r':
		case c == '[' && !inArray, c == ']' && inArray:
			inArray, afterElement = !inArray, false
		case c == ',' && afterElement:
			afterElement = false
		case afterElement, strings.IndexByte(",]}", c) >= 0, !inArray && c != '{' && c != 'n':
			return a.s.errorf(a.line, "the JSON has an unexpected %q\nhint: write one array of objects, or one object on each line", c)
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
	for a.element = a.element[:0]; len(a.element) <= MaxRecordBytes; {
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
				return text, a.s.checkText(start, text)
			}
		}
		var err error
		if c, err = a.s.ReadByte(); err != nil {
			return "", a.cutShort(err)
		}
	}
	return "", a.s.tooLong(start)
}

func (a *arraySplitter) cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		err = errors.New("the JSON ends before its closing bracket")
	}
	return a.s.errorf(a.line, "%w", unreadable(err))
}

// jsonParser splits one level of JSON into cells, whose texts are pieces of the input.
type jsonParser struct {
	decoder jsontext.Decoder
	buffer  bytes.Buffer
}

// Names that repeat are found where they matter, and without regard to case.
var allowRepeats = jsontext.AllowDuplicateNames(true)

// members reads an object into dst, which it overwrites.
func (p *jsonParser) members(text string, dst []cell) ([]cell, error) {
	return p.parse(text, '{', dst[:0])
}

// elements reads an array into dst, which it overwrites.
func (p *jsonParser) elements(text string, dst []cell) ([]cell, error) {
	return p.parse(text, '[', dst[:0])
}

func (p *jsonParser) parse(text string, opener byte, cells []cell) ([]cell, error) {
	if text == "" || text[0] != opener {
		return cells, fmt.Errorf("it does not start with %q", opener)
	}
	p.buffer.Reset()
	p.buffer.WriteString(text)
	p.decoder.Reset(&p.buffer, allowRepeats)
	_, err := p.decoder.ReadToken()
	for err == nil && byte(p.decoder.PeekKind()) != opener+2 { // in ASCII each closer is two after its opener
		var name, c cell
		if opener == '{' {
			name, err = p.next(text)
		}
		if err == nil {
			c, err = p.next(text)
		}
		c.name = name.text
		if cells = append(cells, c); opener == '{' && len(cells) > MaxColumns {
			return cells[:0], fmt.Errorf("it has more than the limit of %d fields", MaxColumns)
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

func (p *jsonParser) next(text string) (cell, error) {
	raw, err := p.decoder.ReadValue()
	if err != nil {
		return cell{}, err
	}
	end := int(p.decoder.InputOffset())
	text = text[end-len(raw) : end]
	switch text[0] {
	case 'n':
		return cell{}, nil
	case 't', 'f':
		return cell{form: formBoolean, text: text}, nil
	case '{', '[':
		return cell{form: formNested, text: text}, nil
	case '"':
		if strings.IndexByte(text, '\\') < 0 {
			return cell{form: formString, text: text[1 : len(text)-1]}, nil
		}
		plain, err := jsontext.AppendUnquote(nil, raw)
		return cell{form: formString, text: string(plain)}, err
	}
	return cell{form: formNumber, text: text}, nil
}
