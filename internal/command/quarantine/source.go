// Package quarantine reads the rows that were set aside again, under the present spec.
//
// The stored records go in. Out come the batches of run --quarantined (source.go), or the rows that hold a key which
// is to be forgotten (search.go). contexts.go has what a batch stores so that its records can be read again.
package quarantine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
	"github.com/scd2c/scd2c/internal/state/undo"
)

type quarantine struct {
	session   *session.Session
	batchRows int64
	warn      func(error)
	left      []store.QuarantineSize
}

// Kind gives batches that each have the rows of some earlier ones; for snapshots, of one.
func Kind(s *session.Session, warn func(error)) source.Kind {
	return source.Kind{Open: func(ctx context.Context, r source.Request) (source.Source, error) {
		if _, err := s.Live(); err != nil {
			return nil, err
		}
		if s.State.Meaning.SeveralSnapshots() {
			return nil, diag.Spec.Errorf("--quarantined cannot tell which snapshot a row is of under " +
				"source.version_from or source.scope").
				WithHint("run the input again with --replace")
		}
		sizes, err := s.Store().QuarantineSizes(ctx, s.Meta.Quarantine)
		if len(sizes) == 0 && err == nil {
			s.Notef("the quarantine is empty")
		}
		return &quarantine{session: s, batchRows: int64(r.Rows), warn: warn, left: sizes}, err
	}}
}

func (*quarantine) Committed(context.Context, string) {}

func (*quarantine) Close() error { return nil }

func (q *quarantine) Next(ctx context.Context) (*source.Batch, error) {
	snapshots := q.session.State.Meaning.Snapshots()
	for len(q.left) > 0 {
		batches, rows := program.Span{First: q.left[0].Batch}, int64(0)
		for len(q.left) > 0 && (rows == 0 || !snapshots && rows+q.left[0].Rows <= q.batchRows) {
			batches.Last, rows, q.left = q.left[0].Batch, rows+q.left[0].Rows, q.left[1:]
		}
		b := &source.Batch{Name: store.QuarantineSource, ID: source.UniqueID(store.QuarantineID), Retried: batches}
		if snapshots {
			if current, err := q.findVersion(ctx, b); err != nil {
				return nil, err
			} else if !current {
				q.session.Notef("the bad rows of batch %d stay, since its snapshot has been replaced, "+
					"or its version is not known", batches.First)
				continue
			}
		}
		stored, err := readRows(ctx, q.session, q.session.Meta.Quarantine, batches)
		b.Parts = []format.Source{{Name: b.Name, Location: func(line int64) string { return stored[line-1].Place }}}
		b.Read = func(ctx context.Context, config format.Config, each func(*format.Row) error) error {
			return q.reread(ctx, stored, config, each)
		}
		return b, err
	}
	return nil, io.EOF
}

// findVersion makes the batch complete the snapshot that its rows came in.
func (q *quarantine) findVersion(ctx context.Context, b *source.Batch) (current bool, err error) {
	s := q.session
	past, err := undo.Read(ctx, s)
	if err != nil {
		return false, err
	}
	_, brought, err := past.Holders(ctx)
	if err != nil {
		return false, err
	}
	entry, err := s.Store().Batch(ctx, b.Retried.First)
	for version, batches := range brought {
		if err != nil || entry == nil || version == "" || !batches.Has(entry.Batch) {
			continue
		}
		b.Content, _, err = s.Store().SnapshotContent(ctx, past.Layout, ir.Lit(version, past.Layout.Flow.Version))
		if err == nil {
			b.Version, err = source.ParseVersion(version)
		}
		return entry.LoadContent() == store.Unfinished(b.Content), err
	}
	return false, err
}

// badRow is a stored one, with the contexts of its batch.
type badRow struct {
	store.BadRow
	contexts Contexts
}

// readRows reads the rows that some batches set aside in a table.
func readRows(ctx context.Context, s *session.Session, t *ir.Table, batches program.Span) (rows []badRow, err error) {
	stored, err := s.Store().Quarantined(ctx, t, batches)
	var contexts Contexts
	for i, row := range stored {
		if err == nil && (i == 0 || row.Batch != stored[i-1].Batch) {
			contexts, err = readContexts(ctx, s, row.Batch)
		}
		rows = append(rows, badRow{row, contexts})
	}
	return rows, err
}

// reread numbers the rows as lines. One that cannot be read stays bad.
func (q *quarantine) reread(
	ctx context.Context, rows []badRow, config format.Config, each func(*format.Row) error,
) error {
	var unrepeatable int64
	var then format.Config
	for i, stored := range rows {
		if i == 0 || stored.Batch != rows[i-1].Batch {
			then = asOfBatch(config, q.session.State.Meaning, stored.Batch)
		}
		c := stored.contexts.at(stored.Arrival, config.Epoch)
		var stopped error
		err := format.Reread(ctx, stored.Record, c, then, func(row *format.Row) error {
			numbered := *row
			numbered.Line = int64(i + 1)
			stopped = each(&numbered)
			return stopped
		})
		stopped = cmp.Or(stopped, ctx.Err())
		if stopped != nil {
			return stopped
		} else if err == nil {
			continue
		}
		problem := diag.From(err)
		problem.Message = strings.TrimPrefix(problem.Message, problem.Place.String()+": ") // the row has its own place
		bad := format.Row{
			Values: make([]value.Value, len(config.Columns)), Line: int64(i + 1), Index: program.MaxRowsInLine - 1,
			Problem: problem, Record: func() string { return stored.Record },
			Context: func() format.Context { return c },
		}
		if errors.Is(err, format.ErrUnrepeatable) {
			bad.Problem, unrepeatable = diag.Data.Errorf("%s", stored.Reason), unrepeatable+1
		}
		for column := range config.Columns {
			bad.Unreadable = append(bad.Unreadable, column)
		}
		if err := each(&bad); err != nil {
			return err
		}
	}
	if unrepeatable > 0 {
		q.warn(diag.Data.Errorf("%s in the quarantine cannot be read again from what is stored, and stay there",
			render.Counted(unrepeatable, "row")).WithHint("run the input that they came in with --again"))
	}
	return nil
}
