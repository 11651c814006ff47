package undo

import (
	"context"
	"fmt"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/store"
)

// request is an undo or a question about the past, which is refused unless its result would be exact.
type request struct {
	*Past
	refusal string // how the message then starts
}

// refuse gives the reason, with the hint for what cannot be mended.
func (r request) refuse(format string, args ...any) *diag.Error {
	return diag.Schema.Errorf("%s: %s", r.refusal, fmt.Sprintf(format, args...)).WithHint("later events can " +
		"still correct the present rows; only scd2c reset and a new load rewrite all of the past")
}

// refuseUnrecorded gives a reason that undo records would have removed.
func (r request) refuseUnrecorded(format string, args ...any) error {
	return r.refuse("%s, and there are no undo records of it (it is of format 1, or keep_undo was 0)",
		fmt.Sprintf(format, args...))
}

func (p *Past) noSuchBatch(batch int64) error {
	return diag.Spec.Errorf("the flow has no batch %d; its last is %d", batch, p.last).WithHint("scd2c log lists them")
}

// checkRecords fails if the records of what happened after a batch are gone.
func (r request) checkRecords(ctx context.Context, after int64) error {
	keep := r.Layout.Flow.KeepUndo
	compacted, tieRule, expired := r.limits[schema.Compacted], r.limits[schema.TieRule], r.limits[schema.Expired]
	switch {
	case keep == 0:
		return r.refuse("keep_undo is 0, so the flow keeps no undo records").
			WithHint("take keep_undo out of the spec, for the batches to come")
	case after < min(compacted, r.began()): // when it was compacted may have been lost with the records
		return r.refuse("the batches up to %d have no undo records (they are of format 1, or keep_undo was 0)",
			r.began())
	case after < compacted:
		return r.refuse("the flow has been compacted, which dropped events that the batches up to %d would need",
			compacted)
	case after < tieRule:
		return r.refuse("the migration of batch %d changed how ties are settled", tieRule)
	case after < expired:
		return r.refuse("the records of the batches up to %d were older than keep_undo, and are gone", expired)
	case after < r.began():
		return nil
	}
	if old, err := r.store.IsOlder(ctx, after+1, keep); err != nil || !old {
		return err
	}
	return r.refuse("batch %d is older than keep_undo", after+1).
		WithHint("its records are not trimmed yet, so raise keep_undo in the spec before the next run")
}

// wasPruned reports whether batches without records dropped the events that they superseded.
func (p *Past) wasPruned() bool {
	return p.Layout.Flow.MayLackSuperseded() && (len(p.Layout.Inheriting) == 0 || p.recomputed > 0)
}

// displaced reports whether a batch may have taken the place of a stored event in a tie.
func (p *Past) displaced(e store.Entry) bool {
	return e.Overruled > 0 || e.Repeated > 0 && p.Layout.Flow.Timed()
}

// checkUnrecorded fails at the first batch without records, after the given one, against which judge has a reason.
func (r request) checkUnrecorded(ctx context.Context, after int64, judge func(store.Entry) string) error {
	l, unrecorded := r.Layout, program.Span{First: after + 1, Last: r.began()}
	if after >= r.began() {
		return nil
	}
	err := r.store.EachEntry(ctx, unrecorded.Holds(schema.LedgerBatch), func(e store.Entry) error {
		if reason := judge(e); reason != "" {
			return r.refuseUnrecorded("batch %d %s", e.Batch, reason)
		}
		return nil
	})
	if err != nil || l.Truncates == nil {
		return err
	}
	rows := ir.Relation(l.Truncates.Rows())
	if l.Origins != nil {
		rows = ir.Where(l.Origins.Rows(), schema.Batch.Eq(ir.Int(0)))
	}
	if count, err := r.session.Conn.Count(ctx, rows); err != nil || count == 0 {
		return err
	}
	return r.refuseUnrecorded("one of the batches up to %d brought a truncate", r.began())
}

func (r request) checkKnown(ctx context.Context, batch int64) error {
	if batch == r.last {
		return nil
	} else if batch < r.recomputed {
		return r.refuse("the migration of batch %d has recomputed the history", r.recomputed).
			WithHint("ask for that batch, or a later one")
	}
	if err := r.checkRecords(ctx, batch); err != nil {
		return err
	}
	var late program.Batches
	if r.Layout.Flow.Snapshots() && batch < r.began() {
		loads, err := r.readSnapshots(ctx, store.Snapshots{})
		if err != nil {
			return err
		}
		late = loads.outOfOrder(r.Layout.Flow.Version)
	}
	return r.checkUnrecorded(ctx, batch, func(e store.Entry) string {
		switch {
		case e.Kind == schema.Undo:
			return "took events back"
		case e.Kind != schema.Events:
		case r.wasPruned():
			return "may have superseded events"
		case late.Has(e.Batch):
			return "was a snapshot out of order"
		case r.displaced(e) && !r.Layout.Flow.Snapshots():
			return "may have won a tie against a stored event"
		}
		return ""
	})
}

// checkUndone judges by the ledger's counts whether a batch without records dropped an event that must come back.
func (r request) checkUndone(ctx context.Context, batches program.Batches) error {
	before := batches.First() - 1
	if err := r.checkRecords(ctx, before); err != nil {
		return err
	}
	gone := r.Undos.UpTo(r.last).With(batches...)
	firstLeft := int64(1)
	if silent := gone.With(r.eventless...); silent.First() == 1 {
		firstLeft = silent[0].Last + 1
	}
	return r.checkUnrecorded(ctx, before, func(e store.Entry) string {
		asked := batches.Has(e.Batch)
		switch {
		case asked && r.wasPruned() && (firstLeft < e.Batch || r.Layout.Flow.Snapshots()):
			return "may have superseded events"
		case r.Layout.Flow.Snapshots():
		case asked && r.displaced(e) && firstLeft < e.Batch:
			return "may have won a tie against a stored event"
		case gone.Has(e.Batch):
		case e.Repeated > 0 || e.Overruled > 0:
			return "had events that repeated others or lost a tie"
		case r.wasPruned() && e.Late > 0:
			return "had events that were superseded already"
		}
		return ""
	})
}
