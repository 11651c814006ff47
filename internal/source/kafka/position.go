package kafka

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// ErrPositionLost marks a stored position from which the topic can no longer be
// read without a gap. An empty position starts from what the topic still has.
var ErrPositionLost = errors.New("messages may have been missed")

// position is how far a topic has been read. Its JSON form is stored in users' databases.
type position struct {
	Topic   string  `json:"topic"`
	TopicID string  `json:"topic_id,omitempty"`
	Offsets []int64 `json:"offsets"` // by partition: the next to read

	// By partition, of the last message read: its leader's epoch, and the checksum of its key.
	Epochs map[int32]int32  `json:"epochs,omitempty"`
	Keys   map[int32]uint32 `json:"keys,omitempty"`
	// ReadAt is when a compacted topic was last read to its end, or else first read, in milliseconds.
	ReadAt int64 `json:"read_at,omitempty"`
}

// hasPassed reports whether a message is one that was read before this position was stored.
func (p position) hasPassed(m message) bool {
	epoch, known := p.Epochs[m.partition]
	return int(m.partition) < len(p.Offsets) && m.next <= p.Offsets[m.partition] && (!known || m.epoch <= epoch)
}

func parsePosition(text string) (position, error) {
	var p position
	if text != "" && (json.Unmarshal([]byte(text), &p) != nil || p.Topic == "") {
		return p, diag.Schema.Errorf("the stored position %.80q is not a place in a Kafka topic: %w",
			text, ErrPositionLost)
	}
	return p, nil
}

// clone shares nothing with p, and has maps that can be written to.
func (p position) clone() position {
	copied := p
	copied.Offsets, copied.Epochs, copied.Keys = slices.Clone(p.Offsets), map[int32]int32{}, map[int32]uint32{}
	maps.Copy(copied.Epochs, p.Epochs)
	maps.Copy(copied.Keys, p.Keys)
	return copied
}

func (p position) String() string {
	text, _ := json.Marshal(p) // strings and integers cannot fail
	return string(text)
}

func topicID(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return hex.EncodeToString(id[:])
}

func (p position) lostError(what string, args ...any) error {
	return diag.Data.Errorf("in Kafka topic %q, %s: %w", p.Topic, fmt.Sprintf(what, args...), ErrPositionLost).
		WithHint("apply the missed events from another copy, or have the connector take a new snapshot; " +
			"then run once with --from-start; repeated events have no effect")
}

// offsetsOnly is what a batch is named by.
func (p position) offsetsOnly() string {
	if p.Topic == "" {
		return ""
	}
	return position{Topic: p.Topic, TopicID: p.TopicID, Offsets: p.Offsets}.String()
}

const groupCommitTimeout = 2 * time.Second

// Committed copies the offsets to the group, for tools that watch lag. Nothing reads them back.
func (s *topicStream) Committed(ctx context.Context, position string) {
	if s.group == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), groupCommitTimeout)
	defer cancel()
	err := s.commit(ctx, position)
	if err != nil && !s.groupWarned {
		s.limits.Warn(fmt.Sprintf("cannot commit offsets to the Kafka group %q, so its lag will look too high: %v",
			s.group, err))
	}
	s.groupWarned = err != nil
}

func (s *topicStream) commit(ctx context.Context, reached string) error {
	to, err := parsePosition(reached)
	if err != nil {
		return err
	}
	topic := kmsg.OffsetCommitRequestTopic{Topic: to.Topic}
	for partition, offset := range to.Offsets {
		p := kmsg.NewOffsetCommitRequestTopicPartition()
		p.Partition, p.Offset = int32(partition), offset
		topic.Partitions = append(topic.Partitions, p)
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.Topics = s.group, []kmsg.OffsetCommitRequestTopic{topic}
	response, err := request.RequestWith(ctx, s.reader.client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	return err
}
