package runner

import (
	"context"
	"errors"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/remote/s3"
	"github.com/scd2c/scd2c/internal/state/store"
)

// A batch is known by the digest of its content, and objects would have to be downloaded for that. So
// the digest is stored under the objects' versions. It is only a cache: the ledger still decides.

// fetch downloads the batch's objects, unless it is done with them because they were applied before.
func (a *attempt) fetch(ctx context.Context) (done bool, err error) {
	r, b := a.run, a.batch
	if b.Fetch == nil {
		return false, nil
	}
	lookup := r.newAttempt(b)
	lookup.content, err = r.contentOf(ctx, b.Stamp)
	if err != nil {
		return false, err
	}
	if lookup.content != "" {
		// A refusal is left to the batch's own attempt, which may first widen the flow for it.
		if done, err := lookup.identifyFiles(ctx); done && err == nil {
			a.summary = lookup.summary
			return true, nil
		}
	}
	r.progress(b, "downloading", 0, 0)
	if err := b.Fetch(ctx); errors.Is(err, s3.ErrUnavailable) {
		return false, diag.Connection.Errorf("%w", err).WithRetry()
	} else if err != nil {
		return false, err
	}
	b.Fetch, a.content, a.newStamp = nil, b.Content, b.Content != lookup.content
	return false, nil
}

// contentOf is the digest that is stored for a stamp, or "".
func (r *run) contentOf(ctx context.Context, stamp string) (_ string, err error) {
	s := r.session
	if r.tables == nil || !s.State.HasBatches() || r.untried {
		return "", nil
	}
	if !r.tables.hasPositions {
		r.tables.hasPositions, err = s.Store().Has(ctx, s.Meta.Positions)
		if !r.tables.hasPositions {
			return "", err
		}
	}
	return s.Store().Position(ctx, store.Objects(stamp))
}

func (a *attempt) rememberStamp(ctx context.Context) error {
	r, s := a.run, a.run.session
	if !a.newStamp || !r.committer.mode().permanent || !s.State.HasBatches() {
		return nil
	}
	return r.retrying(ctx, func() error {
		if !r.tables.hasPositions {
			if err := s.Ensure(ctx, s.Meta.Positions); err != nil {
				return err
			}
			r.tables.hasPositions = true
		}
		return s.Conn.Transaction(ctx, func() error { return s.Store().SetPosition(ctx, store.Objects(a.batch.Stamp), a.batch.Content) })
	})
}
