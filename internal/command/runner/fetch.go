package runner

import (
	"context"

	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/state/store"
)

// A batch is known by the digest of its content, and objects would have to be downloaded for that. So
// the digest is stored under the objects' versions. It is only a cache: the ledger still decides.

// fetch downloads the batch's objects, unless it can skip them because they were applied before.
func (a *attempt) fetch(ctx context.Context) error {
	b := a.batch
	if b.Fetch == nil {
		return nil
	}
	digest, err := a.knownDigest(ctx, b)
	if err != nil {
		return err
	}
	if digest != "" {
		// A refusal is left to the batch's own lookup, before which the flow may be widened for it.
		if l, err := a.lookUpFile(ctx, b, digest); err == nil && l.skipped != nil {
			a.skipped = l.skipped
			return nil
		}
	}
	a.progress(b, "downloading", 0, 0)
	if err := b.Fetch(ctx); err != nil {
		return err
	}
	b.Fetch, a.newStamp = nil, b.Content != digest
	return nil
}

// knownDigest is the batch's if that can be told without a download, or "".
func (r *run) knownDigest(ctx context.Context, b *source.Batch) (string, error) {
	if b.Fetch == nil || !r.isOpen() {
		return b.Content, nil
	}
	return r.session.Position(ctx, store.Objects(b.Stamp))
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
	if err := s.EnsurePositions(ctx); err != nil {
		return err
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
