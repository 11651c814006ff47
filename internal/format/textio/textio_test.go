package textio

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/scd2c/scd2c/internal/format/record"
)

func open(t *testing.T, content string) *Input {
	s, err := Open(record.Source{Name: "a", Data: strings.NewReader(content), Size: int64(len(content))})
	if err == nil {
		err = s.ToUTF8("")
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestLinesEndAsTheFirstDoes(t *testing.T) {
	for content, want := range map[string][]string{
		"a\nb\rc\n": {"a", "b\rc"}, "a\r\nb": {"a", "b"}, "a\rb\r\nc": {"a", "b", "c"},
		"\xff\xfea\x00\n\x00\xe9\x00": {"a", "é"},
	} {
		var got []string
		lines := open(t, content).Lines()
		for line, err := lines.Next(); err == nil; line, err = lines.Next() {
			got = append(got, TrimLineEnd(line))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q gives %q, want %q", content, got, want)
		}
	}
}

func TestAnInputThatIsLeftUnreadNeedsNoClosing(t *testing.T) {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	packed := encoder.EncodeAll([]byte(strings.Repeat("a,b\n", 4*headSize)), nil)
	before := runtime.NumGoroutine()
	if s := open(t, string(packed)); len(s.Head) != headSize || runtime.NumGoroutine() > before {
		t.Errorf("%d bytes are read, and %d goroutines started", len(s.Head), runtime.NumGoroutine()-before)
	}
}
