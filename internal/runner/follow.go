package runner

import (
	"context"
	"errors"
	"io"
	"time"
)

// timers hold when each aggregate with emit_every is next due.
type timers map[string]time.Time

// emitDue sends out the aggregates whose period is over.
func (u *run) emitDue(ctx context.Context, due timers) error {
	if u.courier == nil {
		return nil
	}
	var names []string
	now := time.Now()
	for name, period := range u.flow.EmitEvery {
		at, started := due[name]
		if started && now.Before(at) {
			continue
		}
		if due[name] = now.Add(period); started {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return u.retrying(ctx, func() error {
		emitted, err := u.emit(ctx, u.flow, names...)
		if emitted {
			u.courier.Wake()
		}
		return err
	})
}

// earliest fires when the next aggregate is due, or never.
func (due timers) earliest() <-chan time.Time {
	var first time.Time
	for _, at := range due {
		if first.IsZero() || at.Before(first) {
			first = at
		}
	}
	if first.IsZero() {
		return nil
	}
	return time.After(time.Until(first))
}

// follow applies batches as they come, and keeps the aggregates' time while it waits for one.
func (u *run) follow(ctx context.Context, source source) error {
	type arrival struct {
		batch *batch
		err   error
	}
	arrivals := make(chan arrival, 1)
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	ask := func() {
		b, err := source.next(waiting)
		arrivals <- arrival{b, err}
	}
	go ask()
	for {
		err := u.emitDue(ctx, source.timers)
		if err == nil && u.conn != nil {
			err = u.conn.Suspend()
		}
		if err != nil && ctx.Err() == nil {
			stop()
			<-arrivals
			return err
		}
		due := source.timers.earliest()
		if ctx.Err() != nil {
			due = nil
		}
		select {
		case <-due:
		case a := <-arrivals:
			if errors.Is(a.err, io.EOF) {
				return nil
			} else if a.err != nil {
				return a.err
			}
			applying := ctx
			if a.batch.fleeting {
				applying = context.WithoutCancel(ctx)
			}
			if err := u.apply(applying, a.batch); err != nil {
				return err
			}
			go ask()
		}
	}
}
