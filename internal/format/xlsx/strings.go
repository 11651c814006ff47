package xlsx

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/xml"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/scratch"
)

// sharedStrings are the texts that cells refer to by number. There are about as many as rows, so they are on disk.
type sharedStrings struct {
	texts  *scratch.File
	bounds *scratch.File // where each text starts, and then where the last ends, in 8 bytes each
	count  int64
}

func (w *workbook) readStrings() {
	name := w.linked("sharedStrings")
	if w.err == nil && w.find(name) != nil { // else the cells hold their texts themselves
		w.err = w.strings.load(w.open(name))
	}
}

func (s *sharedStrings) load(p *member) (err error) {
	s.texts, err = scratch.Create()
	if err != nil {
		return err
	}
	s.bounds, err = scratch.Create()
	if err != nil {
		return err
	}
	texts, bounds := bufio.NewWriter(s.texts), bufio.NewWriter(s.bounds)
	for end := 0; ; s.count++ {
		_, _ = bounds.Write(binary.BigEndian.AppendUint64(bounds.AvailableBuffer(), uint64(end))) // Flush reports it
		if _, ok := p.next("si"); !ok {
			return cmp.Or(p.damage(), errors.Join(texts.Flush(), bounds.Flush()))
		}
		length, _ := texts.WriteString(p.richText())
		end += length
	}
}

func (s *sharedStrings) get(number string) (string, error) {
	i, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	if err != nil || i < 0 || i >= s.count {
		return "", diag.Data.Errorf("a cell refers to the string %s, which the workbook lacks", diag.Quote(number))
	}
	var bounds [16]byte
	if _, err := s.bounds.ReadAt(bounds[:], 8*i); err != nil {
		return "", err
	}
	start, end := binary.BigEndian.Uint64(bounds[:8]), binary.BigEndian.Uint64(bounds[8:])
	text := make([]byte, end-start)
	_, err = s.texts.ReadAt(text, int64(start))
	return string(text), err
}

func (s *sharedStrings) close() {
	for _, file := range []*scratch.File{s.texts, s.bounds} {
		if file != nil {
			file.Discard()
		}
	}
}

// richText reads the rest of an element, and joins its runs of text. It leaves out the phonetic guides of Japanese.
func (p *member) richText() (text string) {
	p.eachChild(func(start xml.StartElement) {
		switch start.Name.Local {
		case "t":
			text += unescape(p.text())
		case "r":
			text += p.richText()
		default:
			p.err = p.Skip()
		}
	})
	return text
}

var escapes = regexp.MustCompile(`(_x[0-9A-Fa-f]{4}_)+`)

// unescape reads what XML cannot hold, such as _x000D_ for a carriage return.
func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escapes.ReplaceAllStringFunc(text, func(run string) string {
		var units []uint16
		for ; run != ""; run = run[len("_x0000_"):] {
			unit, _ := strconv.ParseUint(run[2:6], 16, 16)
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	})
}
