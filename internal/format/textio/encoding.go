package textio

import (
	"bufio"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/scd2c/scd2c/internal/format/record"
)

// invalidRune stands for bytes that are no character. It is passed on as
// invalid UTF-8, so the line that holds it is refused by its number, where the
// usual decoders would put U+FFFD in silence.
const invalidRune = -1

var byteOrderMarks = []struct{ mark, encoding string }{
	{"\xef\xbb\xbf", "utf-8"},
	{"\xff\xfe\x00\x00", "utf-32"},
	{"\x00\x00\xfe\xff", "utf-32"},
	{"\xff\xfe", "utf-16le"},
	{"\xfe\xff", "utf-16be"},
}

// ToUTF8 drops a byte-order mark, which outranks the stated encoding, and transcodes the rest.
func (s *Input) ToUTF8(stated string) error {
	s.encoding = strings.ToLower(stated)
	for _, bom := range byteOrderMarks {
		if strings.HasPrefix(s.Head, bom.mark) {
			_, _ = s.Discard(len(bom.mark)) // buffered, so it cannot fail
			s.encoding, s.Head = bom.encoding, s.Head[len(bom.mark):]
			break
		}
	}
	if s.encoding == "" || s.encoding == "utf-16" {
		s.encoding = encodingByZeros(s.Head, s.encoding)
	}
	var next func(*bufio.Reader) (rune, error)
	switch s.encoding {
	case "utf-8":
		return nil
	case "utf-16le":
		next = utf16Runes(0, 1)
	case "utf-16be":
		next = utf16Runes(1, 0)
	case "windows-1252":
		next = singleByteRunes(charmap.Windows1252)
	case "latin-1":
		next = singleByteRunes(charmap.ISO8859_1)
	default:
		return fmt.Errorf("the encoding %q is not supported\nhint: save the input as UTF-8", s.encoding)
	}
	if !strings.HasPrefix(s.encoding, "utf-16") && utf8.ValidString(s.Head) && utf8.RuneCountInString(s.Head) < len(s.Head) {
		return fmt.Errorf("the input is UTF-8, and reading it as %s would garble its accents\nhint: remove source.encoding", s.encoding)
	}
	return s.start(&transcoder{from: s.Reader, next: next})
}

// encodingByZeros recognises UTF-16 by the zero halves of its separators and ASCII letters.
func encodingByZeros(head, stated string) string {
	var zeros [2]int
	sample := head[:min(len(head), 200)]
	for i := range len(sample) {
		if sample[i] == 0 {
			zeros[i%2]++
		}
	}
	switch {
	case stated == "" && max(zeros[0]-zeros[1], zeros[1]-zeros[0]) <= len(sample)/4:
		return "utf-8"
	case zeros[0] > zeros[1]:
		return "utf-16be"
	}
	return "utf-16le"
}

func utf16Runes(low, high int) func(*bufio.Reader) (rune, error) {
	return func(r *bufio.Reader) (rune, error) {
		units, err := r.Peek(4)
		if len(units) == 0 {
			return 0, err
		}
		char, size := rune(invalidRune), min(len(units), 2)
		if size == 2 {
			char = rune(units[low]) | rune(units[high])<<8
		}
		if utf16.IsSurrogate(char) && len(units) == 4 {
			if pair := utf16.DecodeRune(char, rune(units[2+low])|rune(units[2+high])<<8); pair != utf8.RuneError {
				char, size = pair, 4
			}
		}
		_, err = r.Discard(size)
		return char, err
	}
}

func singleByteRunes(table *charmap.Charmap) func(*bufio.Reader) (rune, error) {
	return func(r *bufio.Reader) (rune, error) {
		b, err := r.ReadByte()
		if char := table.DecodeByte(b); char != utf8.RuneError {
			return char, err
		}
		return invalidRune, err
	}
}

// transcoder reads characters of another encoding as UTF-8.
type transcoder struct {
	from    *bufio.Reader
	next    func(*bufio.Reader) (rune, error)
	pending []byte
	err     error
}

func (t *transcoder) Read(p []byte) (int, error) {
	for len(t.pending) < len(p) && t.err == nil {
		var char rune
		switch char, t.err = t.next(t.from); {
		case t.err != nil:
		case utf8.ValidRune(char):
			t.pending = utf8.AppendRune(t.pending, char)
		default:
			t.pending = append(t.pending, 0xff)
		}
	}
	if len(t.pending) == 0 {
		return 0, t.err
	}
	n := copy(p, t.pending)
	t.pending = t.pending[:copy(t.pending, t.pending[n:])]
	return n, nil
}

// CheckText refuses a record that was not valid in the stream's encoding.
func (s *Input) CheckText(line int64, text string) error {
	if utf8.ValidString(text) {
		return nil
	}
	return s.Errorf(line, "%w %s\nhint: set source.encoding (windows-1252 for most files saved by Excel), or save the input as UTF-8", record.ErrEncoding, strings.ToUpper(s.encoding))
}
