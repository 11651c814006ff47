package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/remote/kafka"
	"github.com/scd2c/scd2c/internal/source"
)

const maxFetchWait = 250 * time.Millisecond // an idle broker delays the other brokers' messages by this much

var errStalled = errors.New("the brokers do not send the messages that they list")

// Kind reads source.kafka.
var Kind = source.Kind{
	Open: func(ctx context.Context, r source.Request) (source.Source, error) {
		return Open(ctx, *r.Spec.Settings.Source.Kafka, r.Position, r.Limits)
	},
	Check: func(_ context.Context, r source.Request) error {
		if r.BatchID != "" {
			return diag.Spec.Errorf("the batches of a topic are named by their offsets, so --batch-id does not apply")
		}
		return nil
	},
	PositionName: "kafka",
}

// Open reads the committed messages of every partition of a topic, as JSON Lines.
//
// It starts at stored, the position of the last batch applied. If that is empty, or of another topic, it starts
// at the first messages, and under limits.FromStart at the earliest that are left. Without limits.Follow it ends
// where the topic ends now; with it, it waits out brokers that are down. A batch
// may be empty, when only transaction markers moved the position.
func Open(ctx context.Context, cfg flow.Kafka, stored string, limits source.Limits) (source.Source, error) {
	start, err := parsePosition(stored)
	if err != nil && !limits.FromStart {
		return nil, err
	}
	limits = limits.WithDefaults()
	s := &topicStream{group: cfg.Group, limits: limits, replaces: stored != ""}
	if cfg.Registry.URL != "" {
		s.registry, err = newRegistry(cfg, limits)
		if err != nil {
			return nil, err
		}
	}
	client, err := kafka.Dial(ctx, cfg)
	if err != nil {
		return nil, err
	}
	s.pauses = retry.Doubling(20*time.Millisecond, 5*time.Second)
	if !limits.FromStart {
		s.from = start
	} else if start.Topic == cfg.Topic {
		s.stored = start
	}
	s.fresh = start.Topic != cfg.Topic || limits.FromStart
	if s.fresh {
		start = position{Topic: cfg.Topic}
	}
	s.reader = topicReader{client: client, decompressor: kgo.DefaultDecompressor(), fetched: start, hasRead: !s.fresh}
	if err := s.start(ctx); err != nil && !s.awaitsTopic(err) {
		client.Close()
		return nil, s.explain(err)
	} else if err != nil {
		limits.Warn(fmt.Sprintf("waiting for the Kafka topic %q, which does not exist yet", cfg.Topic))
	}
	return s, nil
}

// awaitsTopic holds for a follower whose topic the producer will make with its first message.
func (s *topicStream) awaitsTopic(err error) bool {
	return errors.Is(err, kafka.ErrNoTopic) && s.limits.Follow && s.fresh
}

type topicStream struct {
	reader   topicReader
	registry *registry // nil if the messages are JSON
	group    string
	limits   source.Limits

	from      position // after the last batch returned; it has no topic before the flow's first
	stored    position // under FromStart, where earlier runs had come to in this topic
	replaces  bool     // some position is stored
	mustStore bool     // the next batch is given even if it is empty
	began     time.Time
	fresh     bool      // it starts at the earliest messages
	batched   position  // after the last message put in a batch; it has no topic until the stream has started
	pending   []message // fetched, but not yet taken
	batch     topicBatch

	receiving    bool      // the last fetch brought something
	failingSince time.Time // zero unless fetches are failing
	pauses       retry.Backoff
	groupWarned  bool
}

func (s *topicStream) start(ctx context.Context) error {
	r, began := &s.reader, time.Now()
	if err := kafka.Retry(ctx, s.findOffsets); err != nil {
		return err
	}
	r.keepsTombstones = tombstoneRetention(r.client.Settings(ctx))
	if s.fresh && r.keepsTombstones > 0 {
		r.fetched.ReadAt = began.UnixMilli()
	}
	if s.stored.TopicID != r.fetched.TopicID {
		s.stored = position{}
	}
	s.began, s.batched, r.fetched = began, r.fetched.clone(), r.fetched.clone()
	// That the gap is accepted must be stored, even if no message follows it.
	s.mustStore = s.limits.FromStart && (s.replaces || slices.Max(r.fetched.Offsets) > 0)
	return nil
}

func (s *topicStream) findOffsets(ctx context.Context) (err error) {
	r := &s.reader
	if err := r.refresh(ctx); err != nil {
		return err
	}
	if s.fresh {
		offsets, err := r.offsets(ctx, earliest)
		if err != nil {
			return err
		}
		r.fetched.Offsets = offsets
		if late := slices.IndexFunc(offsets, func(o int64) bool { return o > 0 }); late >= 0 && !s.limits.FromStart {
			return r.fetched.lostError("partition %d starts at offset %d, so its first messages are gone",
				late, offsets[late])
		}
	}
	if s.limits.Follow {
		return nil
	}
	r.ends, err = r.offsets(ctx, latest)
	for partition, end := range r.ends {
		if next := r.fetched.Offsets[partition]; end < next {
			return r.fetched.lostError("partition %d ends at offset %d, before the stored %d", partition, end, next)
		}
	}
	return err
}

// readAt is the ReadAt of a batch that ends now.
func (s *topicStream) readAt() int64 {
	switch r := &s.reader; {
	case len(s.pending) > 0 || r.keepsTombstones == 0:
		return s.batched.ReadAt
	case r.ends != nil && len(r.unfinished()) == 0:
		return s.began.UnixMilli()
	default:
		return r.fetched.ReadAt
	}
}

// isStale reports whether it is time to store that a compacted topic has had nothing new.
func (s *topicStream) isStale() bool {
	period := s.reader.keepsTombstones / 4
	if s.limits.Follow {
		period = max(period, time.Minute)
	}
	return s.from.Topic != "" && s.readAt()-s.batched.ReadAt > period.Milliseconds()
}

func (s *topicStream) Next(ctx context.Context) (*source.Batch, error) {
	for s.batched.Topic == "" {
		if err := retry.Sleep(ctx, s.limits.Interval); err != nil {
			return nil, err
		}
		if err := s.start(ctx); err != nil && !s.awaitsTopic(err) && !kafka.Transient(err) {
			return nil, s.explain(err)
		}
	}
	for ctx.Err() == nil {
		if s.registry != nil {
			if err := s.registry.learn(ctx, s.reader.fetched.Topic, s.pending); err != nil {
				return nil, err
			}
		}
		full := s.fillBatch()
		ended := len(s.pending) == 0 && len(s.reader.unfinished()) == 0
		// A batch without rows is still stored, so that retention does not overtake the position.
		// A flow's first batch must have rows, though, since column types may be inferred from it.
		worthStoring := len(s.batch.lines) > 0 || !s.batch.due.IsZero() && s.from.Topic != ""
		isIdle := ended || s.limits.Follow && !s.receiving && !s.reader.behind && s.reader.rounds > 0
		isDue := ended || s.limits.Follow && !time.Now().Before(s.batch.due)
		switch {
		case full, worthStoring && isDue, !worthStoring && isIdle && (s.mustStore || s.isStale()):
			return s.finishBatch()
		case ended:
			return nil, io.EOF
		case !worthStoring:
			s.batch.due = time.Time{}
		}
		if err := s.fetch(ctx); err != nil && ctx.Err() == nil {
			return nil, s.explain(err)
		}
	}
	return nil, ctx.Err()
}

// fetch fills pending, or waits after a transient failure. An error from it ends the stream.
func (s *topicStream) fetch(ctx context.Context) (err error) {
	wait := maxFetchWait
	if s.receiving {
		wait = 0
	} else if s.limits.Follow && !s.batch.due.IsZero() {
		wait = max(min(wait, time.Until(s.batch.due)), time.Millisecond)
	}
	s.pending, err = s.reader.fetch(ctx, wait)
	s.receiving = len(s.pending) > 0
	switch {
	case ctx.Err() != nil, err != nil && !kafka.Transient(err):
		return err
	case s.receiving && !s.limits.Follow, err == nil && s.limits.Follow:
		s.failingSince = time.Time{}
		return nil
	}
	return s.waitAfterFailure(ctx, cmp.Or(err, errStalled))
}

// waitAfterFailure backs off after a transient failure. Without Follow, it returns err once kafka.Timeout has passed.
func (s *topicStream) waitAfterFailure(ctx context.Context, err error) error {
	if s.failingSince.IsZero() {
		s.failingSince = time.Now()
		s.pauses.Reset()
		if s.limits.Follow {
			s.limits.Warn("will keep trying: " + s.explain(err).Error())
		}
	}
	if !s.limits.Follow && time.Since(s.failingSince) > kafka.Timeout {
		return err
	}
	if s.receiving { // other partitions still deliver
		return nil
	}
	pause := s.pauses.NextBackOff()
	if s.limits.Follow && !s.batch.due.IsZero() {
		pause = min(pause, time.Until(s.batch.due))
	}
	return retry.Sleep(ctx, pause)
}

func (s *topicStream) explain(err error) error {
	if errors.Is(err, ErrPositionLost) {
		return err
	}
	return s.reader.client.Explain(err)
}

func (s *topicStream) Close() error {
	s.reader.client.Close()
	return nil
}
