package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/retry"
	"github.com/scd2c/scd2c/internal/staged"
)

// A run that does not follow gives up after this many tries, about half a minute.
const mostTries = 9

// retrying repeats attempt, on a new connection, while the failure is one that may pass.
func (r *run) retrying(ctx context.Context, attempt func() error) error {
	pauses := retry.Doubling(100*time.Millisecond, 15*time.Second)
	for try := 1; ; try++ {
		err := r.reconnect(ctx)
		if err == nil {
			err = attempt()
		}
		// A duplicate in the ledger, or a lock that has gone to another, means a second writer.
		if err != nil && !errors.Is(err, staged.ErrOvertaken) && ctx.Err() == nil && r.session.Conn != nil && r.session.Conn.Overtaken(ctx) {
			err = staged.ErrOvertaken // what it read was half written, or its work tables were cleared away
		}
		contested := errors.Is(err, engine.ErrDuplicate) || errors.Is(err, engine.ErrBusy) || errors.Is(err, staged.ErrOvertaken)
		passing := engine.Transient(err) || errors.Is(err, engine.ErrFileLocked) && r.job.Follow
		if !passing && !contested || !r.committer.mode().permanent || try >= mostTries && (contested || !r.job.Follow) {
			return err
		}
		pause := pauses.NextBackOff()
		r.session.Notef("trying again in %s: %v", pause, err)
		_ = r.session.Disconnect() // the connection may be broken
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (r *run) reconnect(ctx context.Context) error {
	s := r.session
	if s.Conn != nil {
		return nil
	}
	before := s.State
	err := s.Connect(ctx)
	switch {
	case err != nil:
		_ = s.Disconnect() // err says more
		s.State = before
		return err
	case r.tables != nil && (s.State.Migration != nil || s.State.Meaning == nil || s.State.Meaning.JSON() != r.flow().JSON()):
		_ = s.Disconnect() // nothing more may be written with the old plans
		return fmt.Errorf("the flow %s was changed by another process while this one had lost its connection\nhint: run the command again", s.Spec.Target)
	}
	return nil
}
