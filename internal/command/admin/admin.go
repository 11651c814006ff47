// Package admin is the commands that change a live flow, one in each file.
// Each says what it would do, with its SQL, and does it only when told to act.
package admin

import (
	"context"
	"fmt"

	"github.com/scd2c/scd2c/internal/state/session"
)

// Proposal is what a command does, or would do.
type Proposal struct {
	Lines []string
	SQL   string // empty if there is nothing to do
}

func (p *Proposal) addf(format string, args ...any) {
	p.Lines = append(p.Lines, fmt.Sprintf(format, args...))
}

// change runs a command under the flow's lock.
func change(
	ctx context.Context, config session.Config, act bool, f func(*session.Session, *Proposal) error,
) (Proposal, error) {
	access := session.DryRun
	if act {
		access = session.Write
	}
	return propose(ctx, config, access, f)
}

func propose(
	ctx context.Context, config session.Config, access session.Access, f func(*session.Session, *Proposal) error,
) (p Proposal, err error) {
	config.Options.InMemoryIfMissing = true // a mistyped --db must not make a file
	err = config.With(ctx, access, func(s *session.Session) error { return f(s, &p) })
	return p, err
}

// changeInTurn is change for a command that a follower can carry on after, and so pauses for.
func changeInTurn(ctx context.Context, config session.Config, act bool, f func(*session.Session, *Proposal) error) (Proposal, error) {
	config.Options.RequestLock = true
	return change(ctx, config, act, f)
}
