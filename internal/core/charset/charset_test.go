package charset

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestTextBecomesUTF8AndDamageStaysVisible(t *testing.T) {
	for _, c := range []struct{ name, raw, stated, want string }{
		{"a mark overrides what is stated", "\xef\xbb\xbfé", "latin-1", "é"},
		{"damaged UTF-8", "\xef\xbb\xbfa\xff", "", "a\xff"},
		{"UTF-16LE", "\xff\xfea\x00\x3d\xd8\x42\xde", "", "a🙂"},
		{"UTF-16BE without a mark", "\x00a\x00b", "UTF-16BE", "ab"},
		{"half a surrogate pair", "\xff\xfe\x3d\xd8\n\x00", "", "\uFFFD\n"},
		{"half a character at the end", "\xff\xfea\x00b", "", "a\uFFFD"},
		{"Windows-1252", "\x80\xe9", "windows-1252", "€é"},
		{"a byte that Windows-1252 lacks", "a\x81", "windows-1252", "a\uFFFD"},
		{"Latin-1", "\x81\xe9", "latin-1", "\u0081é"},
	} {
		for _, wrap := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			got, err := io.ReadAll(NewReader(wrap(strings.NewReader(c.raw)), c.stated))
			if string(got) != c.want || err != nil {
				t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
			}
		}
	}
}
