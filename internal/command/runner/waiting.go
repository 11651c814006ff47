package runner

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/files"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Waiting is the input that is there, and not applied. Its JSON is part of what status --json prints.
type Waiting struct {
	Batches int64     `json:"batches"`        // a table or a topic counts as one
	Sources []string  `json:"sources"`        // the first few
	Since   time.Time `json:"since,omitzero"` // when the oldest was written, if the source tells
}

// add takes a nil Waiting for an empty one.
func (w *Waiting) add(name string, written time.Time) *Waiting {
	const mostNamed = 5
	if w == nil {
		w = &Waiting{}
	}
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
func FindWaiting(ctx context.Context, s *session.Session, l *schema.Layout) (*Waiting, error) {
	spec := s.Spec.Settings.Source
	if len(spec.Files) == 0 && spec.Kafka == nil {
		return waitingRows(ctx, s, l)
	}
	quiet := *s
	quiet.Options.Note = nil
	r := newRun(&quiet, Job{BatchRows: 1}, scratch{})
	if l != nil {
		r.use(l)
	}
	if spec.Kafka != nil {
		return r.waitingMessages(ctx)
	}
	return r.waitingFiles(ctx)
}

func (r *run) waitingFiles(ctx context.Context) (w *Waiting, err error) {
	spec := r.session.Spec.Settings.Source
	batches, err := r.firstBatches(ctx, -1)
	if err != nil {
		return nil, err
	}
	incomplete, err := files.Waiting(ctx, spec.Files, r.fileOptions())
	if err != nil {
		return nil, err
	}
	for _, b := range batches {
		if !slices.ContainsFunc(incomplete, func(wait files.Wait) bool { return wait.Path == b.Name }) && !r.isApplied(ctx, b) {
			w = w.add(b.Name, b.Written)
		}
	}
	for _, wait := range incomplete {
		if wait.Reason != files.IsEmpty { // which holds no input, and may stay so
			w = w.add(wait.Path+" ("+wait.Reason+")", wait.Modified)
		}
	}
	return w, ctx.Err()
}

// isApplied is false for a batch that a run would refuse, and for objects that no run has seen.
func (r *run) isApplied(ctx context.Context, b *source.Batch) bool {
	a, err := r.newAttempt(b), error(nil)
	if b.Fetch != nil {
		a.content, err = r.contentOf(ctx, b.Stamp)
	}
	if r.tables == nil || a.content == "" || err != nil {
		return false
	}
	done, err := a.identifyFiles(ctx)
	return done && err == nil
}

func (r *run) waitingMessages(ctx context.Context) (w *Waiting, err error) {
	s := r.session
	if has, err := s.Store().Has(ctx, s.Meta.Positions); err != nil {
		return nil, err
	} else if has {
		r.positions[store.Kafka], err = s.Store().Position(ctx, store.Kafka)
		if err != nil {
			return nil, err
		}
	}
	next, err := r.firstBatches(ctx, 1)
	if len(next) > 0 && next[0].Parts[0].Size > 0 { // a transaction's marker moves only the position
		w = w.add(next[0].Name, time.Time{})
	}
	return w, err
}

// firstBatches opens and closes so many of the source's batches, or all if that is negative, for their
// names and digests. It lets go of a DuckDB file, since that may take long.
func (r *run) firstBatches(ctx context.Context, most int) (batches []*source.Batch, err error) {
	if err := r.closeFile(); err != nil {
		return nil, err
	}
	from, err := r.openSource(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = from.Close() }() // nothing is pending in a source
	for len(batches) != most {
		b, err := from.Next(ctx)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		b.Close()
		batches = append(batches, b)
	}
	return batches, nil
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
		w = w.add("table "+l.Flow.Source.Table.String(), time.Time{})
	}
	return w, err
}
