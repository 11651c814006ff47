package kafka

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/source"
)

// topicBatch is a batch being filled.
type topicBatch struct {
	data  []byte
	lines []format.Message
	rows  int       // the lines that are no tombstones
	due   time.Time // zero until the position has moved
}

// fillBatch moves pending messages into the batch, and reports whether it is full.
func (s *topicStream) fillBatch() (full bool) {
	b := &s.batch
	added := len(s.reader.fetched.Offsets) - len(s.batched.Offsets)
	s.batched.Offsets = append(s.batched.Offsets, make([]int64, added)...)
	for ; len(s.pending) > 0 && (!full || s.pending[0].value == nil); s.pending = s.pending[1:] {
		m := s.pending[0]
		if b.due.IsZero() {
			b.due = time.Now().Add(s.limits.Interval)
		}
		if m.value != nil || m.key != nil {
			s.addLine(m)
		}
		s.batched.Offsets[m.partition] = m.next
		if m.epoch >= 0 {
			s.batched.Epochs[m.partition] = m.epoch
		}
		full = b.rows >= s.limits.Rows || len(b.lines) >= 2*s.limits.Rows || len(b.data) >= source.MaxBatchBytes
	}
	return full
}

// addLine adds a message to the batch, as JSON. A tombstone is the line "null".
func (s *topicStream) addLine(m message) {
	line := format.Message{Partition: m.partition, Offset: m.next - 1, Time: m.time, Key: bytes.Clone(m.key)}
	text, key := m.value, crc32.ChecksumIEEE(m.key)
	line.Follows = s.batched.Keys[m.partition] == key && s.batched.Offsets[m.partition] == line.Offset
	line.Repeat, s.batched.Keys[m.partition] = s.stored.hasPassed(m), key
	if s.registry != nil && line.Key != nil {
		if decoded, types, problem := s.registry.rewrite(line.Key); problem == nil {
			line.Key, line.Types = decoded, types
		}
	}
	if text == nil {
		text = []byte("null")
	} else {
		s.batch.rows++
		if s.registry != nil {
			text, line.Types, line.Problem = s.registry.rewrite(text)
		}
	}
	s.batch.data, s.batch.lines = appendLine(s.batch.data, text), append(s.batch.lines, line)
}

// appendLine appends a message as one line, with tabs in place of its line breaks. JSON
// allows tabs exactly where it allows line breaks, so valid messages stay valid and others invalid.
func appendLine(data, value []byte) []byte {
	start := len(data)
	data = append(data, value...)
	if bytes.ContainsAny(value, "\r\n") {
		for i := start; i < len(data); i++ {
			if data[i] == '\n' || data[i] == '\r' {
				data[i] = '\t'
			}
		}
	}
	return append(data, '\n')
}

func (s *topicStream) finishBatch() (*source.Batch, error) {
	s.batched.ReadAt, s.batched.TopicID = s.readAt(), s.reader.fetched.TopicID
	to, behind := s.batched.clone(), len(s.pending) > 0 || s.reader.behind
	name, topic, lines := fmt.Sprintf("topic %q", to.Topic), to.Topic+" "+to.TopicID, s.batch.lines
	part := format.Source{
		Name: to.Topic + source.JSONSuffix, Data: bytes.NewReader(s.batch.data), Size: int64(len(s.batch.data)),
		Location: func(line int64) string {
			if line < 1 || line > int64(len(lines)) {
				return name
			}
			return fmt.Sprintf("%s, partition %d, offset %d", name, lines[line-1].Partition, lines[line-1].Offset)
		},
		Message: func(line int64) format.Message {
			var m format.Message
			if line > 0 {
				m = lines[min(line, int64(len(lines)))-1] // a compressed value may hold several lines
			}
			m.Topic, m.Behind, m.Spread = topic, behind, len(to.Offsets) > 1
			return m
		},
	}
	b := &source.Batch{Name: "topic " + to.Topic, Parts: []format.Source{part}, Position: to.String()}
	err := b.Hash()
	// The content counts too, since a topic may be made again with the same offsets.
	offsets := sha256.Sum256([]byte(s.from.offsetsOnly() + "\n" + to.offsetsOnly()))
	b.ID = fmt.Sprintf("kafka-%x %.12s", offsets[:12], b.Content)
	s.from, s.batch, s.mustStore, s.reader.hasRead = to, topicBatch{}, false, true
	return b, err
}
