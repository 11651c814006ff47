package runner

import (
	"context"
	"time"
)

// turnPoll is how often a follower looks for a command that wants the flow.
const turnPoll = 500 * time.Millisecond

// giveTurn lets undo, forget or compact have the flow if one has asked, and returns when to look again.
// An engine without locks needs no turns: there the command goes ahead, and the follower's next commit finds that out.
func (d *durable) giveTurn(ctx context.Context, r *run) (time.Time, error) {
	s := r.session
	if !r.job.Follow || s.Conn != nil && !s.Conn.Capabilities().Locks {
		return time.Time{}, nil
	}
	if time.Now().Before(d.turnDue) {
		return d.turnDue, nil
	}
	err := r.retrying(ctx, func() error {
		if wanted, err := s.Conn.LockRequested(ctx, s.Meta.WriterLock()); !wanted {
			return err
		}
		s.Notef("pausing while another command changes the flow")
		d.stopDispatcher() // the command delivers to the sinks itself
		r.outdated = r.tables != nil
		_ = s.Disconnect() // nothing is uncommitted
		if err := s.DB.AwaitRequests(ctx, s.Meta.WriterLock()); err != nil {
			return err
		}
		s.Notef("carrying on")
		return r.reconnect(ctx)
	})
	d.turnDue = time.Now().Add(turnPoll)
	return d.turnDue, err
}
