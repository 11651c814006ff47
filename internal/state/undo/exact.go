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

// Each function here returns a reason with a hint, or "" if there is none.

const (
	otherRemedy = "\nhint: later events can still correct the present rows; only scd2c reset and a new load rewrite all of the past"
	unrecorded  = ", and there are no undo records of it (it is of format 1, or keep_undo was 0)" + otherRemedy
)

func (p *Past) noSuchBatch(batch int64) error {
	return diag.Spec.Errorf("the flow has no batch %d; its last is %d", batch, p.last).WithHint("scd2c log lists them")
}

// whyLost says why the records of what happened after a batch are gone.
func (p *Past) whyLost(ctx context.Context, after int64) (string, error) {
	keep := p.Layout.Flow.KeepUndo
	switch {
	case keep == 0:
		return "keep_undo is 0, so the flow keeps no undo records\nhint: take keep_undo out of the spec, for the batches to come", nil
	case after < min(p.limits[schema.Compacted], p.began()): // when it was compacted may have been lost with the records
		return fmt.Sprintf("the batches up to %d have no undo records (they are of format 1, or keep_undo was 0)", p.began()) + otherRemedy, nil
	case after < p.limits[schema.Compacted]:
		return fmt.Sprintf("the flow has been compacted, which dropped events that the batches up to %d would need", p.limits[schema.Compacted]) + otherRemedy, nil
	case after < p.limits[schema.TieRule]:
		return fmt.Sprintf("the migration of batch %d changed how ties are settled", p.limits[schema.TieRule]) + otherRemedy, nil
	case after < p.limits[schema.Expired]:
		return fmt.Sprintf("the records of the batches up to %d were older than keep_undo, and are gone", p.limits[schema.Expired]) + otherRemedy, nil
	case after < p.began():
		return "", nil
	}
	if old, err := p.store.IsOlder(ctx, after+1, keep); err != nil || !old {
		return "", err
	}
	return fmt.Sprintf("batch %d is older than keep_undo\nhint: its records are not trimmed yet, so raise keep_undo in the spec before the next run", after+1), nil
}

// wasPruned reports whether batches without records dropped the events that they superseded.
func (p *Past) wasPruned() bool {
	return p.Layout.Flow.MayLackSuperseded() && (len(p.Layout.Inheriting) == 0 || p.recomputed > 0)
}

// displaced reports whether a batch may have taken the place of a stored event in a tie.
func (p *Past) displaced(e store.Entry) bool {
	return e.Overruled > 0 || e.Repeated > 0 && p.Layout.Flow.Timed()
}

// eachUnrecorded returns the first reason that judge gives for a batch without records after the given one.
func (p *Past) eachUnrecorded(ctx context.Context, after int64, judge func(store.Entry) string) (reason string, err error) {
	if after >= p.began() {
		return "", nil
	}
	err = p.store.EachEntry(ctx, program.Span{First: after + 1, Last: p.began()}.Holds(schema.LedgerBatch), func(e store.Entry) error {
		if what := judge(e); what != "" && reason == "" {
			reason = fmt.Sprintf("batch %d %s", e.Batch, what) + unrecorded
		}
		return nil
	})
	if l := p.Layout; err == nil && reason == "" && l.Truncates != nil {
		rows := ir.Relation(l.Truncates.Rows())
		if l.Origins != nil {
			rows = ir.Where(l.Origins.Rows(), schema.Batch.Eq(ir.Int(0)))
		}
		var count int64
		count, err = p.session.Conn.Count(ctx, rows)
		if count > 0 {
			reason = fmt.Sprintf("one of the batches up to %d brought a truncate", p.began()) + unrecorded
		}
	}
	return reason, err
}

func (p *Past) whyNotKnown(ctx context.Context, batch int64) (string, error) {
	if batch == p.last {
		return "", nil
	} else if batch < p.recomputed {
		return fmt.Sprintf("the migration of batch %d has recomputed the history\nhint: ask for that batch, or a later one", p.recomputed), nil
	}
	if reason, err := p.whyLost(ctx, batch); reason != "" || err != nil {
		return reason, err
	}
	var late program.Batches
	if p.Layout.Flow.Snapshots() && batch < p.began() {
		loads, err := p.readSnapshots(ctx, store.Snapshots{})
		if err != nil {
			return "", err
		}
		late = loads.outOfOrder(p.Layout.Flow.Version)
	}
	return p.eachUnrecorded(ctx, batch, func(e store.Entry) string {
		switch {
		case e.Kind == schema.Undo:
			return "took events back"
		case e.Kind != schema.Events:
		case p.wasPruned():
			return "may have superseded events"
		case late.Has(e.Batch):
			return "was a snapshot out of order"
		case p.displaced(e) && !p.Layout.Flow.Snapshots():
			return "may have won a tie against a stored event"
		}
		return ""
	})
}

// whyNotUndone judges by the ledger's counts whether a batch without records dropped an event that would have to come back.
func (p *Past) whyNotUndone(ctx context.Context, batches program.Batches) (string, error) {
	before := batches.First() - 1
	if reason, err := p.whyLost(ctx, before); reason != "" || err != nil {
		return reason, err
	}
	gone := p.Undos.UpTo(p.last).With(batches...)
	firstLeft := int64(1)
	if silent := gone.With(p.eventless...); silent.First() == 1 {
		firstLeft = silent[0].Last + 1
	}
	return p.eachUnrecorded(ctx, before, func(e store.Entry) string {
		asked := batches.Has(e.Batch)
		switch {
		case asked && p.wasPruned() && (firstLeft < e.Batch || p.Layout.Flow.Snapshots()):
			return "may have superseded events"
		case p.Layout.Flow.Snapshots():
		case asked && p.displaced(e) && firstLeft < e.Batch:
			return "may have won a tie against a stored event"
		case gone.Has(e.Batch):
		case e.Repeated > 0 || e.Overruled > 0:
			return "had events that repeated others or lost a tie"
		case p.wasPruned() && e.Late > 0:
			return "had events that were superseded already"
		}
		return ""
	})
}
