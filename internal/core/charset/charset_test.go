package charset

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestTextBecomesUTF8AndDamageStaysVisible(t *testing.T) {
	const bad = "\xff\xff\xff"
	for _, c := range []struct{ name, raw, stated, want string }{
		{"a mark overrides what is stated", "\xef\xbb\xbfé", "latin-1", "é"},
		{"UTF-16LE", "\xff\xfea\x00\x3d\xd8\x42\xde", "", "a🙂"},
		{"UTF-16BE without a mark", "\x00a\x00b", "", "ab"},
		{"UTF-16 stated without its order", "\x00a\x4e\x2d\x4e\x2d", "UTF-16", "a中中"},
		{"a U+FFFD that the file holds", "\xff\xfea\x00\xfd\xff", "", "a\uFFFD"},
		{"half a surrogate pair", "\xff\xfe\x3d\xd8\n\x00", "", bad + "\n"},
		{"half a character at the end", "\xff\xfea\x00b", "", "a" + bad},
		{"Windows-1252", "\x80\xe9", "windows-1252", "€é"},
		{"a byte that Windows-1252 lacks", "a\x81", "windows-1252", "a" + bad},
		{"Latin-1", "\x81\xe9", "latin-1", "\u0081é"},
	} {
		for _, wrap := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			name, mark := Detect(c.raw, c.stated)
			r, err := NewReader(wrap(strings.NewReader(c.raw[mark:])), name)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := io.ReadAll(r); string(got) != c.want || err != nil {
				t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
			}
		}
	}
}

func TestUTF32IsRefusedByName(t *testing.T) {
	name, _ := Detect("\xff\xfe\x00\x00a\x00\x00\x00", "")
	if _, err := NewReader(nil, name); err == nil || !strings.Contains(err.Error(), "utf-32") {
		t.Errorf("got %v", err)
	}
}
