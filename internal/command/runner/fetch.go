package runner

import (
	"context"

	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/state/store"
)

// A batch is known by the digest of its content, and objects would have to be downloaded for that. So
// the digest is stored under the objects' versions. It is only a cache: the ledger still decides.

// fetch downloads the batch's objects, unless it is done with them because they were applied before.
func (a *attempt) fetch(ctx context.Context) (done bool, err error) {
	b := a.batch
	if b.Fetch == nil {
		return false, nil
	}
	digest, err := a.knownDigest(ctx, b)
	if err != nil {
		return false, err
	}
	if digest != "" {
		// A refusal is left to the batch's own lookup, before which the flow may be widened for it.
		if l, err := a.lookUpFile(ctx, b, digest); err == nil && a.isSkippedBy(l) {
			return true, nil
		}
	}
	a.progress(b, "downloading", 0, 0)
	if err := b.Fetch(ctx); err != nil {
		return false, err
	}
	b.Fetch, a.newStamp = nil, b.Content != digest
	return false, nil
}

// knownDigest is the batch's if that can be told without a download, or "".
func (r *run) knownDigest(ctx context.Context, b *source.Batch) (_ string, err error) {
	s := r.session
	if b.Fetch == nil || !r.isOpen() || !s.State.HasBatches() {
		return b.Content, nil
	}
	if !r.hasPositions {
		r.hasPositions, err = s.Store().Has(ctx, s.Meta.Positions)
		if !r.hasPositions {
			return "", err
		}
	}
	return s.Store().Position(ctx, store.Objects(b.Stamp))
}

func (a *attempt) rememberStamp(ctx context.Context) error {
	if !a.newStamp || a.mode != durable || !a.session.State.HasBatches() {
		return nil
	}
	return a.retrying(ctx, func() error { return a.notePositions(ctx, a.batch.Content, store.Objects(a.batch.Stamp)) })
}

// notePositions stores a text under some names, in a transaction of its own.
func (r *run) notePositions(ctx context.Context, text string, names ...string) error {
	s := r.session
	if !r.hasPositions {
		if err := s.Ensure(ctx, s.Meta.Positions); err != nil {
			return err
		}
		r.hasPositions = true
	}
	return s.Conn.Transaction(ctx, func() error {
		for _, name := range names {
			if err := s.Store().SetPosition(ctx, name, text); err != nil {
				return err
			}
		}
		return nil
	})
}
