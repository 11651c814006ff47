package undo

import (
	"context"
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Plan turns a user's batches into an undo, and lists those that it takes back.
// It has none if all are undone already.
func (p *Past) Plan(ctx context.Context, asked program.Batches) (u program.Undo, entries []store.Entry, err error) {
	if asked.Last() > p.last {
		return u, nil, p.noSuchBatch(asked.Last())
	}
	entries, err = p.undoable(ctx, asked)
	if err != nil || len(entries) == 0 {
		return u, nil, err
	}
	var loads snapshotLoads
	if p.Layout.Flow.Snapshots() {
		loads, err = p.readSnapshots(ctx, store.Snapshots{Of: numbers(entries)})
		u.Batches = loads.whole(numbers(entries))
	} else {
		u.Batches, err = p.wholeLoads(ctx, entries)
	}
	if err == nil {
		entries, err = p.undoable(ctx, u.Batches)
	}
	if err != nil {
		return u, nil, err
	}
	u.Batches = numbers(entries)
	u.After = p.knowledge(p.last, u.Batches)
	u.Quarantined = slices.ContainsFunc(entries, func(e store.Entry) bool { return e.Quarantined > 0 })
	r := request{p, fmt.Sprintf("batch %s cannot be undone exactly", u.Batches)}
	if err := r.checkUndone(ctx, u.Batches); err != nil {
		return u, entries, err
	}
	err = r.findSideEffects(ctx, &u, loads)
	return u, entries, err
}

func numbers(entries []store.Entry) program.Batches {
	batches := make([]int64, len(entries))
	for i, e := range entries {
		batches[i] = e.Batch
	}
	return program.Batches{}.Add(batches...)
}

// undoable lists the batches of events that are not undone yet. Within a range it passes over any other kind.
func (p *Past) undoable(ctx context.Context, batches program.Batches) (entries []store.Entry, err error) {
	err = p.store.EachEntry(ctx, batches.Holds(schema.LedgerBatch), func(e store.Entry) error {
		switch {
		case e.Kind.BringsEvents() && p.Undos.Of(e.Batch) == 0:
			entries = append(entries, e)
		case e.Kind.BringsEvents() || !slices.Contains(batches, program.Span{First: e.Batch, Last: e.Batch}):
		case e.Kind == schema.Undo:
			return diag.Spec.Errorf("batch %d is itself an undo", e.Batch).
				WithHint("scd2c run --again applies the input of batch %s once more", e.Source)
		default:
			return diag.Spec.Errorf("batch %d is of the kind %s, and only one that brought events can be undone",
				e.Batch, e.Kind).
				WithHint("scd2c log lists them")
		}
		return nil
	})
	return entries, err
}

// wholeLoads adds the other slices of each batch of a feed that was split.
func (p *Past) wholeLoads(ctx context.Context, entries []store.Entry) (program.Batches, error) {
	names := map[string]bool{}
	for _, e := range entries {
		name, isSlice := e.Load()
		if isSlice && !names[name] {
			if last, err := p.store.FindBatch(ctx, name); err != nil {
				return nil, err
			} else if last != nil {
				entries = append(entries, *last)
			}
		}
		names[name] = true
	}
	err := p.store.EachEntry(ctx, store.MayBeSlice, func(e store.Entry) error {
		if name, _ := e.Load(); names[name] {
			entries = append(entries, e)
		}
		return nil
	})
	return numbers(entries), err
}

// findSideEffects notes what the batches did besides bringing events.
func (r request) findSideEffects(ctx context.Context, u *program.Undo, loads snapshotLoads) (err error) {
	l, conn := r.Layout, r.session.Conn
	if r.released {
		var letIn, by int64
		own, theirs := u.Batches.Holds(schema.ReleasedBy), u.Batches.Holds(schema.LedgerBatch)
		other := ir.Max(ir.When(ir.And(theirs, ir.Not(own)), schema.ReleasedBy))
		err := conn.Totals(ctx, l.Meta.Released.Rows(), engine.Int(ir.CountIf(own), &letIn), engine.Int(other, &by))
		if err != nil {
			return err
		} else if by > 0 {
			return r.refuse("batch %d let in rows that it had set aside", by).
				WithHint("give --batch %s, and then run --quarantined again for any other rows", u.Batches.Add(by))
		}
		u.Released = letIn > 0
	}
	if l.Flow.Snapshots() {
		u.Versions, err = r.changeVersions(ctx, loads, u.Batches)
	} else if l.Origins != nil {
		var truncates int64
		truncates, err = conn.Count(ctx, ir.Where(l.Origins.Rows(), u.Batches.Holds(schema.Batch)))
		u.Truncates = truncates > 0
	}
	return err
}
