package admin

import (
	"context"
	"slices"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/sink/mirror"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/sql/staged"
	"github.com/scd2c/scd2c/internal/state/session"
)

// Reset drops the flow's own tables. Unless all is set it keeps the record of forgotten keys, so that no reload brings them back.
func Reset(ctx context.Context, config session.Config, all, act bool) (Proposal, error) {
	config.KeepsOldRules = true
	return change(ctx, config, act, func(s *session.Session, p *Proposal) error {
		if s.State.Meaning == nil {
			return dropFailure(ctx, s, p, act)
		}
		f := schema.New(s.StoredFlow())
		owned := f.Owned()
		if s.State.Migration != nil {
			to, err := spec.Restore(s.State.Migration.To)
			if err != nil {
				return err
			}
			owned = slices.Concat(owned[:len(owned)-1], schema.New(s.WithSettings(*to)).Owned())
		}
		tables, err := s.OwnTables(ctx, owned)
		if err != nil {
			return err
		}
		var spared bool
		if !all {
			tables, spared = s.SpareForgotten(tables)
		}
		if err := s.RefuseDependents(ctx, session.Whole(tables)); err != nil {
			return err
		}
		for _, t := range tables {
			rows, err := s.Conn.Count(ctx, t.Rows())
			if err != nil {
				return err
			}
			p.addf("drop %s (%s)", t, render.Counted(rows, "row"))
		}
		if spared {
			keys, err := s.Conn.Count(ctx, s.Meta.Forgotten.Rows())
			if err != nil {
				return err
			}
			p.addf("keep the record of %s, whose events are still dropped; --all drops it too", render.Counted(keys, "forgotten key"))
		}
		if len(f.Flow.Sinks) > 0 {
			p.addf("leave what sinks have written, and drop what they have yet to receive; move the files of a dir sink away before the next run")
		}
		if !s.Conn.Capabilities().Transactions {
			tables = append(tables, staged.Claims(f.Target))
		}
		steps := compiler.For(f).Reset(tables, spared)
		p.SQL = s.Script(steps)
		if !act {
			return nil
		}
		mirrors := ownMirrors(ctx, s)
		if err := s.Execute(ctx, steps); err != nil {
			return err
		}
		for _, spec := range mirrors {
			if err := mirror.Release(ctx, spec); err != nil {
				s.Notef("warning: the sink %s will refuse to begin again, since its mirror could not be released: %v", spec.Name, err)
			}
		}
		return nil
	})
}

// dropFailure is for a flow whose first batch failed, of which only the message is stored.
func dropFailure(ctx context.Context, s *session.Session, p *Proposal, act bool) error {
	if has, err := s.Store().Has(ctx, s.Meta.Failure); !has {
		return err
	}
	p.addf("drop %s", s.Meta.Failure)
	drop := ir.Prepare.Step(ir.Drop{Table: s.Meta.Failure}, "drop %s", s.Meta.Failure)
	steps := ir.Program{Title: "Drop the tables of " + s.Spec.Target.String(), Target: s.Meta.WriterLock(),
		Before: []ir.Step{drop}}
	p.SQL = s.Script(steps)
	if !act {
		return nil
	}
	return s.Execute(ctx, steps)
}

// ownMirrors lists the sinks whose mirror this flow wrote last. Once the ledger is gone, nothing can tell.
func ownMirrors(ctx context.Context, s *session.Session) (own []flow.Sink) {
	for _, spec := range s.Spec.Settings.Sinks {
		if spec.Table.Name == "" || !s.State.HasBatches() {
			continue
		}
		if isOwn, err := mirror.IsOwn(ctx, spec, s.Store().Token); err != nil {
			s.Notef("warning: the sink %s will refuse to begin again, since its mirror cannot be read: %v", spec.Name, err)
		} else if isOwn {
			own = append(own, spec)
		}
	}
	return own
}
