package runner

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/retry"
	"github.com/scd2c/scd2c/internal/source"
)

// Letting go of a DuckDB file costs a checkpoint, so a run that is behind keeps
// it for a while, and then leaves a gap in which a waiting process is sure to look.
const (
	mayBeBehind = 10 * time.Millisecond
	longestHold = 3 * time.Second
	gap         = engine.LongestPoll + 50*time.Millisecond
)

type arrival struct {
	batch *source.Batch
	err   error
}

// follow applies batches as they come, and keeps the aggregates' time while it waits for one.
func (r *run) follow(ctx context.Context, from source.Source) error {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	arrivals, held := make(chan arrival, 1), time.Now()
	for {
		go func() {
			b, err := from.Next(waiting)
			arrivals <- arrival{b, err}
		}()
		a, err := r.await(ctx, arrivals, &held)
		switch {
		case err != nil:
			stop()
			<-arrivals
			return err
		case errors.Is(a.err, io.EOF):
			return nil
		case a.err != nil:
			return a.err
		}
		applying := ctx
		if a.batch.Unreplayable {
			applying = context.WithoutCancel(ctx)
		}
		if err := r.apply(applying, a.batch); err != nil {
			return err
		}
		r.warnOfOnlyTable()
	}
}

// await returns the source's answer, even after ctx has ended, since a pipe may still have a batch.
// Held is since when the run has had a DuckDB file open.
func (r *run) await(ctx context.Context, arrivals <-chan arrival, held *time.Time) (arrival, error) {
	for ctx.Err() == nil {
		next, err := r.committer.between(ctx, r)
		if err != nil && ctx.Err() == nil {
			return arrival{}, err
		}
		var due <-chan time.Time
		if !next.IsZero() {
			due = time.After(time.Until(next))
		}
		overdue := time.Since(*held) > longestHold
		if r.session.DB.Embedded() && r.session.Conn != nil {
			if !overdue {
				select {
				case a := <-arrivals:
					return a, nil
				case <-time.After(mayBeBehind):
				}
			}
			if err := r.session.Conn.Suspend(); err != nil {
				return arrival{}, err
			}
			if overdue {
				_ = retry.Sleep(ctx, gap) // the source hears of the end too
			}
		}
		select {
		case a := <-arrivals:
			*held = time.Now()
			return a, nil
		case <-due:
			*held = time.Now()
		case <-ctx.Done():
		}
	}
	return <-arrivals, nil
}
