package runner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
)

// Waiting is the input that is there, and not applied. Its JSON is part of what status --json prints.
type Waiting struct {
	Batches int64     `json:"batches"`        // a source that is no files counts as one
	Sources []string  `json:"sources"`        // the first few
	Since   time.Time `json:"since,omitzero"` // when the oldest was written, if the source tells
}

// Add takes a nil Waiting for an empty one.
func (w *Waiting) Add(name string, written time.Time) *Waiting {
	const mostNamed = 5
	w = cmp.Or(w, &Waiting{})
	w.Batches++
	if len(w.Sources) < mostNamed {
		w.Sources = append(w.Sources, name)
	}
	if w.Batches == 1 || written.Before(w.Since) {
		w.Since = written.UTC().Truncate(time.Millisecond)
	}
	return w
}

// FindWaiting looks at the spec's source. It writes nothing, and downloads no object. It returns nil if nothing waits.
// The layout is nil for a flow without batches.
func FindWaiting(ctx context.Context, s *session.Session, l *schema.Layout) (w *Waiting, err error) {
	if s.Spec.IsJoined() {
		return nil, nil
	}
	quiet := *s
	quiet.Options.Note = nil
	r := newRun(&quiet, Job{BatchRows: 1}, scratch)
	if r.kind.Open == nil || r.kind.InDatabase {
		return waitingRows(ctx, s, l)
	}
	if l != nil {
		r.use(l)
	}
	batches, err := r.listBatches(ctx)
	var incomplete []source.Wait
	if err == nil && r.kind.Incomplete != nil {
		incomplete, err = r.kind.Incomplete(ctx, r.request)
	}
	if err != nil {
		return nil, err
	}
	for _, b := range batches {
		isIncomplete := slices.ContainsFunc(incomplete, func(wait source.Wait) bool { return wait.Path == b.Name })
		if !isIncomplete && r.isNew(ctx, b) {
			w = w.Add(b.Name, b.Written)
		}
	}
	for _, wait := range incomplete {
		if wait.Reason != source.IsEmpty { // which holds no input, and may stay so
			w = w.Add(wait.Path+" ("+wait.Reason+")", wait.Modified)
		}
	}
	return w, ctx.Err()
}

// listBatches opens and closes the source's batches, for their names and digests. After a position, one is enough.
func (r *run) listBatches(ctx context.Context) (batches []*source.Batch, err error) {
	name := r.kind.PositionName
	if name != "" {
		r.loader.Positions[name], err = r.session.Position(ctx, name)
	}
	if err := cmp.Or(err, r.closeFile()); err != nil { // since the source may take long
		return nil, err
	}
	err = r.withSource(ctx, func(ctx context.Context) error {
		for name == "" || len(batches) == 0 {
			b, err := r.next(ctx)
			if b == nil || err != nil {
				return err
			}
			b.Close()
			batches = append(batches, b)
		}
		return nil
	})
	return batches, err
}

// isNew also holds for a batch that a run would refuse, and for objects that no run has seen.
func (r *run) isNew(ctx context.Context, b *source.Batch) bool {
	if b.Position != "" {
		return b.Parts[0].Size > 0 // an empty one moves only the position
	}
	digest, err := r.knownDigest(ctx, b)
	if !r.isOpen() || digest == "" || err != nil {
		return true
	}
	l, err := r.lookUpFile(ctx, b, digest)
	return l.skipped == nil || err != nil
}

// waitingRows knows of a table only by its cursor.
func waitingRows(ctx context.Context, s *session.Session, l *schema.Layout) (w *Waiting, err error) {
	if l == nil || l.Seen == nil {
		return nil, nil
	}
	unread, err := s.Store().PastCursor(ctx, l)
	if err != nil {
		return nil, err
	}
	var rows int64
	err = s.WithSource(ctx, func(c *engine.Conn) (err error) {
		rows, err = c.Count(ctx, unread)
		return err
	})
	if rows > 0 {
		w = w.Add(l.Flow.Source.Table.Label(), time.Time{})
	}
	return w, err
}
