// Package undo works out from the ledger what it means to take batches back, or to look at the flow as it was after
// one, and refuses where that could not be exact. A session and batch numbers go in, and a program.Undo or a
// program.Knowledge comes out. It reads only bookkeeping: the steps that change or recompute rows are the compiler's.
//
// undo.go reads the past, plan.go plans an undo, snapshots.go finds which load holds each version, exact.go has the
// refusals, and trim.go drops the records that have expired.
package undo

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Past is what the ledger says of a flow's batches.
type Past struct {
	// Layout lacks the tables of undo records while the flow has none.
	Layout *schema.Layout
	Undos  store.Undos

	session    *session.Session
	store      store.Store
	last       int64
	eventless  program.Batches // those that brought no events
	recomputed int64           // the last migration that recomputed the history
	limits     map[schema.Limit]int64
	released   bool // there is a table of rows that were let in from the quarantine
}

// Read reads the past of a live flow.
func Read(ctx context.Context, s *session.Session) (*Past, error) {
	l, err := s.Live()
	if err != nil {
		return nil, err
	}
	if l.Flow.IsJoined() {
		return nil, s.NoEvents("undo or --known-at")
	}
	p := &Past{Layout: l, session: s, store: s.Store(), last: s.State.LastBatch}
	p.limits = map[schema.Limit]int64{schema.Began: p.last}
	catalog, err := s.Conn.Catalog(ctx, l.UndoTables()...)
	if err != nil {
		return nil, err
	}
	p.released = catalog.Has(l.Meta.Released)
	if l.Undo == nil || !catalog.Has(l.Meta.Limits) {
		l.Undo, l.Origins = nil, nil
	} else {
		for _, t := range schema.Existing(l.Undo, l.Origins) {
			if !catalog.Has(t) {
				return nil, diag.Schema.Errorf("the flow's table %s has been dropped", t).
					WithHint("restore it; or the next scd2c run starts the undo records anew")
			}
		}
		stored, err := p.store.Limits(ctx)
		if err != nil {
			return nil, err
		}
		maps.Copy(p.limits, stored)
	}
	if _, known := p.limits[schema.Compacted]; !known && len(l.Flow.Horizon) > 0 {
		p.limits[schema.Compacted] = p.began()
	}
	var eventless []int64
	err = p.store.EachEntry(ctx, ir.Not(store.BringsEvents), func(e store.Entry) error {
		eventless = append(eventless, e.Batch)
		if e.Recomputed && e.Kind == schema.Migrate {
			p.recomputed = e.Batch
		}
		return p.Undos.Add(e)
	})
	p.eventless = p.eventless.Add(eventless...)
	return p, err
}

// began is the last batch that was applied without undo records.
func (p *Past) began() int64 { return p.limits[schema.Began] }

// BroughtEvents reports whether a batch is of such a kind.
func (p *Past) BroughtEvents(batch int64) bool { return !p.eventless.Has(batch) }

// Now is what is known today.
func (p *Past) Now() program.Knowledge { return p.knowledge(p.last, nil) }

func (p *Past) knowledge(batch int64, alsoUndone program.Batches) program.Knowledge {
	undone := p.Undos.UpTo(batch).With(alsoUndone...)
	widened := slices.DeleteFunc(undone.With(p.eventless...), func(s program.Span) bool { return !undone.Meets(s) })
	return program.Knowledge{Batch: batch, Undone: widened}
}

// KnownAt is what was known after a batch.
func (p *Past) KnownAt(ctx context.Context, batch int64) (program.Knowledge, error) {
	k := p.knowledge(batch, nil)
	if batch > p.last {
		return k, p.noSuchBatch(batch)
	}
	r := request{p, fmt.Sprintf("what the flow held after batch %d cannot be told exactly", batch)}
	return k, r.checkKnown(ctx, batch)
}
