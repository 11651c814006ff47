// Package charset turns the text of specs and data files into UTF-8.
//
// Bytes go into NewReader with the name of their encoding, and UTF-8 comes out. Nothing is guessed.
// Bytes that are no character stay as they are in UTF-8, and become U+FFFD in any other encoding.
package charset

import (
	"cmp"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var encodings = map[string]encoding.Encoding{
	"utf-16":       unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	"utf-16le":     unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	"utf-16be":     unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	"windows-1252": charmap.Windows1252,
	"latin-1":      charmap.ISO8859_1,
}

// NewReader decodes r. A byte-order mark overrides the stated encoding, and without either r is UTF-8.
func NewReader(r io.Reader, stated string) io.Reader {
	from := cmp.Or(encodings[strings.ToLower(stated)], encoding.Nop)
	return transform.NewReader(r, unicode.BOMOverride(from.NewDecoder()))
}

// IsUTF16 reports whether head starts with the mark of UTF-16, or with an ASCII character in it. It serves messages.
func IsUTF16(head string) bool {
	isMarked := strings.HasPrefix(head, "\xff\xfe") || strings.HasPrefix(head, "\xfe\xff")
	return isMarked || len(head) >= 2 && (head[0] == 0) != (head[1] == 0)
}
