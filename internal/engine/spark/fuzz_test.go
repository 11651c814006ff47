package spark

import (
	"bytes"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
)

// FuzzMessage compares the fields of a reply with the library's reading of a message that has a list of texts.
func FuzzMessage(f *testing.F) {
	f.Add([]byte(slices.Concat(field(1, "a"), flag(1), field(2, field(1, "inner")), field(1, ""), field(15, "id"))))
	f.Add([]byte("\x8a\x00\x01a")) // a tag in more bytes than it needs
	f.Add([]byte("\x0a\x05cut"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var texts []string
		for content := range message(data).all(1) {
			texts = append(texts, string(content))
		}
		var list fieldmaskpb.FieldMask
		if proto.Unmarshal(data, &list) == nil && !slices.Equal(texts, list.GetPaths()) {
			t.Errorf("got %q, and the library %q", texts, list.GetPaths())
		}
		number := protowire.Number(2 + len(data))
		if got := slices.Concat(flag(number), field(number, data)).get(number); !bytes.Equal(got, data) {
			t.Errorf("it comes back as %q", got)
		}
	})
}
