package pipe

import (
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/flow"
)

// split gives the records of a text that arrives in pieces of a size.
func split(text string, size int, reading flow.Reading) (records []string, header string, err error) {
	s := newSplitter("-", reading)
	pieces := append(slices.Collect(slices.Chunk([]byte(text), size)), nil)
	for _, piece := range pieces {
		for atEnd := piece == nil; ; {
			record, err := s.next(&piece, atEnd)
			if err != nil {
				return nil, "", err
			} else if record == nil {
				break
			}
			records = append(records, string(record))
		}
	}
	return records, string(s.header), nil
}

// FuzzSplitter checks that no byte is lost, and that the records do not depend on how the bytes arrive.
func FuzzSplitter(f *testing.F) {
	for _, text := range []string{
		utf8Mark + "Export\n\n\"id\"\t\"a,b\"\n1\t\"x\ny\"\n2\tz", "id,v\r\n1, \"a\\\"\r\n\"\"b\"\r\n2,5\" pipe\n",
		"\nnull\n{\"a\":\"\\\"\"}\n", "sep=;\nid;v\n1;\"a\n",
	} {
		f.Add(text, uint8(0), false)
		f.Add(text, uint8(6), true)
	}
	f.Fuzz(func(t *testing.T, text string, size uint8, escapes bool) {
		var reading flow.Reading
		if escapes {
			reading.Escape = `\`
		}
		whole, header, err := split(text, len(text)+1, reading)
		pieced, _, piecedErr := split(text, int(size)+1, reading)
		if (err == nil) != (piecedErr == nil) || !slices.Equal(whole, pieced) {
			t.Fatalf("at once: %q, %v; in pieces: %q, %v", whole, err, pieced, piecedErr)
		}
		before, found := strings.CutSuffix(text, header+strings.Join(whole, ""))
		if err == nil && (!found || !isBlank([]byte(strings.TrimPrefix(before, utf8Mark)))) {
			t.Errorf("the header is %q, and the records are %q", header, whole)
		}
	})
}
