// Package charset turns the text of specs and data files into UTF-8.
//
// The first bytes of a file go into Detect, which names their encoding. That
// name and the bytes go into NewReader, and UTF-8 comes out. Bytes that are no
// character come out as invalid UTF-8, so the caller can refuse them by line number.
package charset

import (
	"bytes"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// UTF8 is the name of the encoding that needs no decoding.
const UTF8 = "utf-8"

var encodings = map[string]encoding.Encoding{
	"utf-16le":     unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	"utf-16be":     unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	"windows-1252": charmap.Windows1252,
	"latin-1":      charmap.ISO8859_1,
}

// unicode.BOMOverride knows these too, but does not say which it found, and takes UTF-32 for UTF-16.
var byteOrderMarks = []struct{ mark, name string }{
	{"\xef\xbb\xbf", UTF8},
	{"\xff\xfe\x00\x00", "utf-32"},
	{"\x00\x00\xfe\xff", "utf-32"},
	{"\xff\xfe", "utf-16le"},
	{"\xfe\xff", "utf-16be"},
}

// Detect returns the encoding of a text that starts with head, and the length of its byte-order mark.
// A mark overrides the stated encoding, which may be empty. UTF-16 without a mark
// shows in its ASCII characters: every second byte is zero.
func Detect(head, stated string) (name string, markBytes int) {
	for _, bom := range byteOrderMarks {
		if strings.HasPrefix(head, bom.mark) {
			return bom.name, len(bom.mark)
		}
	}
	stated = strings.ToLower(stated)
	if stated != "" && stated != "utf-16" {
		return stated, 0
	}
	var zeros [2]int // at even and at odd offsets
	head = head[:min(len(head), 200)]
	for i := range len(head) {
		if head[i] == 0 {
			zeros[i%2]++
		}
	}
	switch {
	case stated == "" && max(zeros[0]-zeros[1], zeros[1]-zeros[0]) <= len(head)/4:
		return UTF8, 0
	case zeros[0] > zeros[1]:
		return "utf-16be", 0
	}
	return "utf-16le", 0
}

// NewReader decodes r, which is in the named encoding, into UTF-8.
func NewReader(r io.Reader, name string) (io.Reader, error) {
	if name == UTF8 {
		return r, nil
	}
	from, known := encodings[name]
	if !known {
		return nil, diag.Data.Errorf("the encoding %q is not supported", name).WithHint("save the input as UTF-8")
	}
	return transform.NewReader(r, strictDecoder{from.NewDecoder(), from}), nil
}

// strictDecoder keeps damage visible. The library writes U+FFFD for bytes that are
// no character, which would be stored as if the file had held that character.
type strictDecoder struct {
	transform.Transformer
	from encoding.Encoding
}

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = d.Transformer.Transform(dst, src, atEOF)
	if text, replacement := dst[:written], []byte("\uFFFD"); bytes.Contains(text, replacement) {
		// If the file really holds U+FFFD, encoding the text again gives the file's bytes.
		if again, _ := d.from.NewEncoder().Bytes(text); !bytes.Equal(again, src[:read]) {
			copy(text, bytes.ReplaceAll(text, replacement, []byte("\xff\xff\xff")))
		}
	}
	return written, read, err
}
