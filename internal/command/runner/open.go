package runner

import (
	"context"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// tables is a flow that is ready for batches.
type tables struct {
	layout  *schema.Layout
	engine  ir.Capabilities
	options program.Options
	input   program.Input
	batches map[bool]*program.Batch // by whether they are split; compiled once

	hasPositions bool // the table of positions is known to exist
}

func (r *run) use(l *schema.Layout) {
	options := program.Options{FromTable: r.readsTable(), Retry: r.job.Quarantined}
	if r.job.Follow {
		options.BatchRows = r.job.BatchRows
	}
	r.tables = &tables{
		layout: l, engine: r.session.Conn.Capabilities(), options: options,
		input: program.NewInput(l, options), batches: map[bool]*program.Batch{},
	}
}

func (t *tables) batch(split bool) (*program.Batch, error) {
	if t.batches[split] == nil {
		options := t.options
		options.Split = split
		b, err := compiler.For(t.layout).Batch(t.engine, options)
		if err != nil {
			return nil, err
		}
		t.batches[split] = &b
	}
	return t.batches[split], nil
}

// store is the bookkeeping of the tables in use, which may be scratch tables.
func (r *run) store() store.Store { return store.New(r.session.Conn, r.tables.layout.Meta) }

// resume opens a flow that has batches already.
func (r *run) resume(ctx context.Context) error {
	state, err := r.committer.state(ctx, r)
	if err != nil || !state.HasBatches() {
		return err
	}
	return r.open(ctx, state, session.Found{})
}

// open makes the flow ready for batches, taking the safe changes of the spec and of found.
func (r *run) open(ctx context.Context, state session.State, found session.Found) error {
	next, changes, err := r.session.Resolve(state, found)
	if err != nil {
		return err
	}
	if err := r.session.RefuseChanges(changes, flow.Safe); err != nil {
		return err
	}
	if err := compiler.For(schema.New(next)).CheckEngine(r.session.Conn.Capabilities()); err != nil {
		return err
	}
	for _, c := range changes {
		r.session.Notef("%s", session.Describe(c))
	}
	return r.committer.open(ctx, r, next)
}
