package runner

import (
	"context"
	"time"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/state/session"
)

// committer is where a run's batches end up.
type committer interface {
	mode() mode
	// state is the flow as the batches so far have left it.
	state(ctx context.Context, r *run) (session.State, error)
	// open makes tables for a flow, and has the run use them.
	open(ctx context.Context, r *run, next *flow.Flow) error
	// commit runs the writes of one transaction.
	commit(ctx context.Context, r *run, write func() error) error
	// applied hears of each batch once it is in, or found to be.
	applied(ctx context.Context, r *run, b *source.Batch, done Summary) error
	// between does what is due between two batches, and says when more will be; never, if that time is zero.
	between(ctx context.Context, r *run) (time.Time, error)
	// finish ends the run, also after a batch has failed.
	finish(ctx context.Context, r *run) error
}

// mode is what a committer can do.
type mode struct {
	outcome Outcome
	// permanent is set if what it writes stays. Only then are failures retried, large
	// batches split, and batches tried by themselves before a table is altered for them.
	permanent bool
	// evolves is set if a batch may add a column, or widen the type of the versions.
	evolves bool
}

// scratch commits to scratch tables that the caller has made, and that never change their shape.
type scratch struct{}

func (scratch) mode() mode { return mode{outcome: Applied} }

func (scratch) state(_ context.Context, r *run) (session.State, error) { return r.session.State, nil }

func (scratch) open(context.Context, *run, *flow.Flow) error { return nil }

func (scratch) commit(ctx context.Context, r *run, write func() error) error {
	return r.session.Conn.Transaction(ctx, write)
}

func (scratch) applied(context.Context, *run, *source.Batch, Summary) error { return nil }

func (scratch) between(context.Context, *run) (time.Time, error) { return time.Time{}, nil }

func (scratch) finish(context.Context, *run) error { return nil }
