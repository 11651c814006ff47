package spark

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is some fields in protobuf's encoding. Their numbers are those of Spark Connect's base.proto,
// relations.proto and commands.proto, which Spark never changes.
type message []byte

// field holds a text, or the fields of a message.
func field[T ~string | ~[]byte](number protowire.Number, contents ...T) message {
	var content []byte
	for _, c := range contents {
		content = append(content, c...)
	}
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
}

func flag(number protowire.Number) message {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), 1)
}

// all gives each text or message under a number.
func (m message) all(number protowire.Number) iter.Seq[message] {
	return func(yield func(message) bool) {
		for rest := m; len(rest) > 0; {
			found, kind, length := protowire.ConsumeField(rest)
			if length < 0 {
				return
			}
			if found == number && kind == protowire.BytesType {
				_, _, tag := protowire.ConsumeTag(rest)
				content, _ := protowire.ConsumeBytes(rest[tag:])
				if !yield(content) {
					return
				}
			}
			rest = rest[length:]
		}
	}
}

// get is nil if there is no such field.
func (m message) get(number protowire.Number) message {
	for content := range m.all(number) {
		return content
	}
	return nil
}
