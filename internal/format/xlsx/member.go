package xlsx

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format/record"
)

// member reads the XML of one file in the archive. It holds only memory, and so needs no closing.
type member struct {
	*xml.Decoder
	file   io.Reader
	budget int   // how many more bytes may be read before next is called again
	err    error // after which nothing is read; io.EOF only once the archive's checksum has been checked
}

func (w *workbook) open(name string) *member {
	p := &member{budget: record.MaxRecordBytes, err: w.err}
	p.Decoder = xml.NewDecoder(p)
	if entry := w.find(name); entry == nil {
		p.err = diag.Data.Errorf("the workbook lacks %s", diag.Quote(name))
	} else if p.err == nil {
		p.file, p.err = entry.Open()
	}
	return p
}

// Read bounds what the XML decoder can gather in memory.
func (p *member) Read(buffer []byte) (int, error) {
	if p.err != nil || p.budget <= 0 {
		return 0, cmp.Or[error](p.err, errTooLong)
	}
	n, err := p.file.Read(buffer)
	p.budget -= n
	return n, err
}

// damage returns what stopped the reading, unless that was the member's end.
func (p *member) damage() error {
	if errors.Is(p.err, io.EOF) {
		return nil
	}
	return record.Damaged(p.err)
}

func (p *member) token() (token xml.Token) {
	token, p.err = p.Token()
	return token
}

// next moves to the next element of a name, and reports whether there is one.
func (p *member) next(name string) (xml.StartElement, bool) {
	for p.err == nil {
		p.budget = record.MaxRecordBytes
		if start, ok := p.token().(xml.StartElement); ok && start.Name.Local == name {
			return start, true
		}
	}
	return xml.StartElement{}, false
}

// eachChild reads the rest of an element. Read must consume each child to its end.
func (p *member) eachChild(read func(xml.StartElement)) {
	for p.err == nil {
		switch token := p.token().(type) {
		case xml.StartElement:
			read(token)
		case xml.EndElement:
			return
		}
	}
}

// text reads the rest of an element that holds only characters.
func (p *member) text() (text string) {
	for p.err == nil {
		switch token := p.token().(type) {
		case xml.CharData:
			text += string(token)
		case xml.StartElement:
			p.err = p.Skip()
		case xml.EndElement:
			return text
		}
	}
	return ""
}

func attribute(start xml.StartElement, name string) string {
	for _, a := range start.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}
