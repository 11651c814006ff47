package admin

import (
	"context"
	"errors"
	"strings"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/command/inspect"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sink/delivery"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Adoption names a history made by another tool. Empty fields are detected.
type Adoption struct {
	Table        flow.TableName
	Start, End   string
	OpenEnd      string
	SurrogateKey string // the column whose ids the versions keep
	// InclusiveEnds says whether an end is a version's last moment, or the first after it. It is nil if that is not known.
	InclusiveEnds *bool
}

// Adopt starts the flow from an old history, which it only reads.
func Adopt(ctx context.Context, config session.Config, a Adoption, act bool) (Proposal, error) {
	return change(ctx, config, act, func(s *session.Session, p *Proposal) error {
		if s.State.HasBatches() {
			return diag.Spec.Errorf("the flow %s has batches already, and only a new flow can adopt",
				config.Spec.Target).
				WithHint("give the spec another target, or scd2c reset this one")
		}
		if strings.EqualFold(a.Table.String(), config.Spec.Target.String()) {
			return diag.Spec.Errorf("the old table is left untouched, so the target must be another").
				WithHint("change target in the spec, or rename the old table")
		}
		table, err := readOldTable(ctx, s, &a)
		if err != nil {
			return err
		}
		next, err := table.resolve(s, a)
		if err != nil {
			return err
		}
		f, old := schema.New(next), table.OldHistory
		defer table.describeChanges(p, f, s.Conn.Capabilities())
		p.SQL = s.Script(compiler.For(f).Adopt(old))
		if act {
			defer s.Abandon(ctx)
			err = s.ClearLeftovers(ctx, &next.Meaning)
		} else {
			f, err = s.Scratch(ctx, *next, nil)
		}
		if err != nil {
			return err
		}
		if err := adopt(ctx, s, f, old, p, act); err != nil || !act {
			return err
		}
		return delivery.DeliverPending(ctx, s, f)
	})
}

func adopt(ctx context.Context, s *session.Session, f *schema.Layout, old program.OldHistory, p *Proposal, act bool) error {
	var overlaps inspect.Verdict
	steps := compiler.For(f).Adopt(old)
	if err := ir.Verify(steps.Transaction); err != nil {
		return err
	}
	var gaps, markers, ending, taken, repeats int64
	found := func(step ir.Step, row []value.Value) {
		if step.Phase == program.Verifying {
			overlaps.Add(step, row)
		} else {
			gaps, markers, ending, taken = engine.Integer(row[0]), engine.Integer(row[1]), engine.Integer(row[2]), engine.Integer(row[3])
			repeats = engine.Integer(row[4])
		}
	}
	err := s.Rehearse(ctx, steps, found, func() error {
		done, err := store.New(s.Conn, f.Meta).FindBatch(ctx, schema.AdoptionID)
		if err != nil {
			return err
		}
		p.addf("read the %s of %s, from %s to %s, and leave that table as it is", render.Counted(done.Events, "row"), old.Table, old.Start, old.End)
		if gaps > 0 {
			p.addf("take %s between versions for deletes", render.Counted(gaps, "gap"))
		}
		if done.Skipped > 0 {
			p.addf("leave out %d of them that have no length, with any ids", done.Skipped)
		}
		if repeats > 0 {
			p.addf("leave out %d of them that repeat another", repeats)
		}
		if forgotten := done.Events - done.Skipped - taken - repeats; forgotten > 0 {
			p.addf("leave out %s of forgotten keys", render.Counted(forgotten, "row"))
		}
		if markers > ending && f.Flow.Output.Deleted != "" {
			p.addf("leave out %s of a key that had no version to end just then, with any ids", render.Counted(markers-ending, "delete marker"))
		}
		if merged := taken - markers - done.Opened; merged > 0 && f.History() {
			p.addf("join %s to the version before, from which it differs in no tracked column", render.Counted(merged, "row"))
		}
		if p.addf("write %s to %s", render.Counted(done.Opened, "version"), f.Flow.Target); act {
			return s.Conn.Commit(ctx)
		}
		return nil
	})
	if refusal, refused := errors.AsType[*engine.Refusal](err); refused && len(overlaps.Findings) > 0 {
		return diag.Data.Errorf("%s", overlaps.Findings[0]).WithHint("%s", diag.From(refusal).Hint)
	}
	return err
}
