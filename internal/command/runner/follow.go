package runner

import (
	"context"
	"time"

	"github.com/scd2c/scd2c/internal/source"
)

const (
	// mayBeBehind is how long a run keeps a DuckDB file open for its next batch.
	mayBeBehind = 10 * time.Millisecond
	// A source that is silent for this long, or for half the batch interval, has no backlog.
	longestRead = 500 * time.Millisecond
	// One that is silent for this long and the batch interval holds no input, not even a file that must first settle.
	longestSettling = 2 * time.Second
)

type arrival struct {
	batch *source.Batch
	err   error
}

// follow applies batches as they come, and does what else is due while it waits for one.
func (r *run) follow(ctx context.Context) error {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	arrivals := make(chan arrival, 1)
	for {
		if r.job.Started != nil && r.session.State.HasBatches() {
			r.job.Started()
		}
		go func() {
			b, err := r.next(waiting)
			arrivals <- arrival{b, err}
		}()
		a, err := r.await(ctx, arrivals)
		if err != nil {
			stop()
			<-arrivals
			return err
		} else if a.batch == nil || a.err != nil {
			return a.err
		}
		r.monitor.Behind(true)
		applying := ctx
		if a.batch.Unreplayable {
			applying = context.WithoutCancel(ctx)
		}
		if err := r.applyInSlot(applying, a.batch); err != nil {
			return err
		}
		r.loader.WarnOfOnlyTable()
	}
}

// applyInSlot applies a batch once the other flows of the process leave room for it.
func (r *run) applyInSlot(ctx context.Context, b *source.Batch) error {
	defer b.Close()
	if slots := r.job.Slots; slots != nil {
		select {
		case slots <- struct{}{}:
		default:
			if err := r.closeFile(); err != nil {
				return err
			}
			select {
			case slots <- struct{}{}:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		defer func() { <-slots }()
	}
	if conn := r.session.Conn; conn != nil {
		if err := conn.LeaveGap(ctx); err != nil {
			return err
		}
	}
	if err := r.watchReaders(ctx); err != nil {
		return err
	}
	return r.apply(ctx, b)
}

// caughtUp is for a source that turns out to have nothing to apply.
func (r *run) caughtUp(ctx context.Context) {
	r.monitor.Behind(false)
	r.succeeded(ctx)
}

// closeFile lets go of a DuckDB file until the next statement.
func (r *run) closeFile() error {
	if r.session.Conn == nil {
		return nil
	}
	return r.session.Conn.Suspend()
}

// await returns the source's answer, even after ctx has ended, since a pipe may still have a batch.
func (r *run) await(ctx context.Context, arrivals <-chan arrival) (arrival, error) {
	caughtUp := time.After(min(longestRead, r.request.Interval/2))
	empty := time.After(longestSettling + r.request.Interval)
	for ctx.Err() == nil {
		next, err := r.doChores(ctx)
		if err != nil && ctx.Err() == nil {
			return arrival{}, err
		}
		var due <-chan time.Time
		if !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case a := <-arrivals:
			return a, nil
		case <-time.After(mayBeBehind):
		}
		if err := r.closeFile(); err != nil {
			return arrival{}, err
		}
		select {
		case a := <-arrivals:
			return a, nil
		case <-caughtUp:
			r.monitor.Behind(false)
		case <-empty:
			r.succeeded(ctx)
		case <-due:
		case <-ctx.Done():
		}
	}
	return <-arrivals, nil
}
