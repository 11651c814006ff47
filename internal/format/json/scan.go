package json

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/scd2c/scd2c/internal/format/record"
)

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
		cells = append(cells, c)
		if opener == '{' && len(cells) > record.MaxColumns {
			return cells[:0], fmt.Errorf("it has more than the limit of %d fields", record.MaxColumns)
		}
	}
	if err == nil {
		_, err = p.decoder.ReadToken()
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
