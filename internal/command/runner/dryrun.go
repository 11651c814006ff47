package runner

import (
	"context"
	"slices"
	"time"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
)

// dryRun applies every batch in one transaction that is never committed: on
// the flow's own tables if they will do as they are, and else on scratch copies.
type dryRun struct {
	supposed session.State   // what the database would hold by now
	tried    []*source.Batch // kept if a later batch may change the tables
}

func (*dryRun) mode() mode { return mode{outcome: Tried, evolves: true} }

func (d *dryRun) state(_ context.Context, r *run) (session.State, error) {
	switch {
	case r.session.State.Migration != nil:
		return session.State{}, session.ErrUnfinished
	case d.supposed.HasBatches():
		return d.supposed, nil
	}
	return r.session.State, nil
}

// open starts over with new scratch tables for each new column, and applies the batches before it again.
func (d *dryRun) open(ctx context.Context, r *run, next *flow.Flow) error {
	s, l := r.session, schema.New(next)
	s.Conn.Rollback()
	d.supposed.Meaning = &next.Meaning
	catalog, err := s.Conn.Catalog(ctx, l.Needed()...)
	if err != nil {
		return err
	}
	if err := s.Conn.Run(ctx, compiler.For(l).CheckOwnership(), nil); err != nil {
		return err
	}
	if clear(r.positions); s.State.HasBatches() && catalog.Has(s.Meta.Positions) {
		if err := r.readPositions(ctx, next); err != nil {
			return err
		}
	}
	missing := slices.ContainsFunc(l.Needed(), func(t *ir.Table) bool { return !catalog.Has(t) })
	if missing || !s.State.HasBatches() || next.JSON() != s.State.Meaning.JSON() {
		l, err = s.Scratch(ctx, *next, func(*schema.Layout, *ir.Table) bool { return true })
		if err != nil {
			return err
		}
	}
	r.use(l)
	if err := s.Conn.Begin(ctx); err != nil {
		return err
	}
	for _, b := range d.tried {
		if err := r.attemptOnce(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

func (*dryRun) commit(_ context.Context, _ *run, write func() error) error { return write() }

func (d *dryRun) applied(_ context.Context, r *run, b *source.Batch, done Summary) error {
	if done.Outcome != Tried || done.Batch == 0 {
		return nil
	}
	d.supposed.LastBatch = done.Batch
	if f := r.tables.layout.Flow; b.InDatabase || f.OnNewColumn != flow.AddNewColumns && !f.Snapshots() {
		return nil
	}
	kept, err := b.Keep()
	if err == nil {
		d.tried = append(d.tried, kept)
	}
	return err
}

func (*dryRun) between(context.Context, *run) (time.Time, error) { return time.Time{}, nil }

func (d *dryRun) finish(context.Context, *run) error {
	for _, b := range d.tried {
		b.Close()
	}
	return nil
}
