package runner

import (
	"context"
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
