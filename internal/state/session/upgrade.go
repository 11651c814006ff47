package session

import (
	"context"
	"errors"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Outdated reports whether the flow's history may have been computed by a rule that has since been corrected.
func (s State) Outdated() bool {
	return s.HasBatches() && s.Format < schema.CorrectedRules && s.Meaning.HasCorrectedRules()
}

// readyForUpgrade comes before the first write to a flow of an earlier format, which upgrades it.
func (s *Session) readyForUpgrade(ctx context.Context) error {
	if !s.State.HasBatches() || s.State.Format >= schema.CorrectedRules || s.State.Migration != nil {
		return nil
	}
	l := schema.New(s.StoredFlow())
	if s.State.Outdated() && !s.KeepsOldRules {
		err := s.Rehearse(ctx, compiler.For(l).Recheck(), nil, func() error {
			if s.Access == DryRun {
				return nil
			}
			return s.Conn.Commit(ctx)
		})
		if _, refused := errors.AsType[*engine.Refusal](err); refused {
			return diag.Spec.Wrap(err)
		} else if err != nil {
			return err
		}
	}
	if s.Access == DryRun || l.Snapshots == nil {
		return nil
	}
	unmarked, err := s.Store().HasUnmarkedAdoption(ctx, l)
	if err != nil || !unmarked {
		return err
	}
	return s.Transact(ctx, []ir.Step{compiler.For(l).MarkAdopted()})
}
