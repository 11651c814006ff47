package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/scd2c/scd2c/internal/engine"
)

// A run that does not follow gives up after this many tries, about half a minute.
const mostTries = 9

// retrying repeats attempt, on a new connection, while the failure is one that may pass.
func (u *run) retrying(ctx context.Context, attempt func() error) error {
	pause := 100 * time.Millisecond
	for try := 1; ; try++ {
		err := u.reconnect(ctx)
		if err == nil {
			err = attempt()
		}
		// A duplicate in the ledger, or a lock that has gone to another, means a second writer.
		contested := engine.Duplicate(err) || errors.Is(err, engine.ErrBusy)
		passing := engine.Transient(err) || errors.Is(err, engine.ErrFileLocked) && u.Follow
		if !passing && !contested || u.DryRun || try >= mostTries && (contested || !u.Follow) {
			return err
		}
		u.notef("trying again in %s: %v", pause, err)
		_ = u.disconnect() // the connection may be broken
		if err := engine.Pause(ctx, pause); err != nil {
			return err
		}
		pause = min(2*pause, 15*time.Second)
	}
}

func (u *run) reconnect(ctx context.Context) error {
	if u.conn != nil {
		return nil
	}
	before := u.state
	err := u.connect(ctx)
	switch {
	case err != nil:
		_ = u.disconnect() // err says more
		u.state = before
		return err
	case u.flow != nil && (u.migration != nil || u.meaning == nil || u.meaning.JSON() != u.flow.JSON()):
		_ = u.disconnect() // nothing more may be written with the old plans
		return fmt.Errorf("the flow %s was changed by another process while this one had lost its connection\nhint: run the command again", u.spec.Target)
	}
	return nil
}
