package runner

import (
	"context"
	"errors"

	"github.com/scd2c/scd2c/internal/command/joiner"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/staged"
	"github.com/scd2c/scd2c/internal/state/session"
)

// retrying repeats attempt, on a new connection, while the failure is one that may pass.
func (r *run) retrying(ctx context.Context, attempt func() error) error {
	beforePause := func(message string) {
		r.monitor.Retrying()
		r.session.Notef("%s", message)
		_ = r.session.Disconnect() // the connection may be broken
	}
	return retry.Run(ctx, beforePause, func(exhausted bool) (again bool, err error) {
		err = r.reconnect(ctx)
		if err == nil {
			err = attempt()
		}
		// A duplicate in the ledger, or a lock that has gone to another, means a second writer.
		conn, unexplained := r.session.Conn, err != nil && !errors.Is(err, staged.ErrOvertaken) && ctx.Err() == nil
		if unexplained && conn != nil && conn.Overtaken(ctx) {
			err = staged.ErrOvertaken // what it read was half written, or its work tables were cleared away
		}
		moving := errors.Is(err, joiner.ErrMoving)
		contested := err != nil && diag.From(err).Kind == diag.Lock && !errors.Is(err, engine.ErrFileLocked) && !moving
		passing := retry.Transient(err) || moving || errors.Is(err, engine.ErrFileLocked) && r.job.Follow
		givesUp := exhausted && (contested || !r.job.Follow)
		return (passing || contested) && r.mode == durable && !givesUp, err
	})
}

// reconnect also takes in what forget and compact have done to the flow meanwhile.
func (r *run) reconnect(ctx context.Context) error {
	s := r.session
	if s.Conn != nil {
		return nil
	}
	before := s.State
	wasOpen, err := r.isOpen() || r.outdated, s.Connect(ctx)
	if err == nil && wasOpen && !carriesOn(before, s.State) {
		err = diag.Schema.Errorf("the flow %s was changed by another process while this one had lost its connection",
			s.Spec.Target).
			WithHint("run the command again")
	}
	if err != nil {
		_ = s.Disconnect() // nothing more may be written with the old plans
		s.State = before
	}
	if err != nil || !wasOpen {
		return err
	}
	r.outdated = r.outdated || s.State.Meaning.JSON() != r.flow().JSON()
	if !r.outdated {
		return nil
	}
	if !s.State.HasBatches() { // its first batch opens it
		r.loader.Layout, r.outdated = nil, false
		return nil
	}
	if err := r.resume(ctx); err != nil {
		_ = s.Disconnect() // err says more
		return err
	}
	r.outdated = false
	return nil
}

// carriesOn reports whether a flow is still the one that a run opened, but for what forget and compact change.
func carriesOn(before, now session.State) bool {
	if now.Migration != nil || now.Meaning == nil || before.Meaning == nil || before.HasBatches() && !now.HasBatches() {
		return false
	}
	expected := *before.Meaning
	expected.Forgets, expected.Horizon = now.Meaning.Forgets, now.Meaning.Horizon
	return expected.JSON() == now.Meaning.JSON()
}
