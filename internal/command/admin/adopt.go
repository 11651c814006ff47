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
	Deleted      string // the column that marks a row as a delete
	Ignore       string // a column that is no data
	// InclusiveEnds says whether an end is a version's last moment, or the first after it. Nil is not known.
	InclusiveEnds *bool
}

// Adopt starts the flow from an old history, which it only reads.
func Adopt(ctx context.Context, config session.Config, a Adoption, act bool) (Proposal, error) {
	return run(ctx, config, session.DryRun, act, func(c *command) error {
		if err := c.refuseJoined("adopt"); err != nil {
			return err
		}
		if c.State.HasBatches() {
			return diag.Spec.Errorf("the flow %s has batches already, and only a new flow can adopt",
				config.Spec.Target).
				WithHint("give the spec another target, or scd2c reset this one")
		}
		if strings.EqualFold(a.Table.String(), config.Spec.Target.String()) {
			return diag.Spec.Errorf("the old table is left untouched, so the target must be another").
				WithHint("change target in the spec, or rename the old table")
		}
		table, err := readOldTable(ctx, c.Session, a)
		if err != nil {
			return err
		}
		next, err := table.resolve(c.Session, a)
		if err != nil {
			return err
		}
		l := schema.New(next)
		defer table.describeChanges(c, l)
		c.SQL = c.Script(compiler.For(l).Adopt(table.OldHistory))
		if act {
			defer c.Abandon(ctx)
			err = c.ClearLeftovers(ctx, &next.Meaning)
		} else {
			l, err = c.Scratch(ctx, *next, nil)
		}
		if err != nil {
			return err
		}
		if err := c.adopt(ctx, l, table.OldHistory); err != nil {
			return err
		}
		return c.deliver(ctx, l)
	})
}

func (c *command) adopt(ctx context.Context, l *schema.Layout, old program.OldHistory) error {
	steps := compiler.For(l).Adopt(old)
	if err := ir.Verify(steps.Transaction); err != nil {
		return err
	}
	var overlaps inspect.Verdict
	var gaps, markers, ending, taken, repeats int64
	found := func(step ir.Step, row []value.Value) {
		if step.Phase == program.Verifying {
			overlaps.Add(step, row)
			return
		}
		for i, count := range []*int64{&gaps, &markers, &ending, &taken, &repeats} {
			*count = engine.Integer(row[i])
		}
	}
	err := c.Rehearse(ctx, steps, found, func() error {
		done, err := store.New(c.Conn, l.Meta).FindBatch(ctx, schema.AdoptionID)
		if err != nil {
			return err
		}
		c.addf("read the %s of %s, from %s to %s, and leave that table as it is",
			render.Counted(done.Events, "row"), old.Table, old.Start, old.End)
		c.addCount("take %s between versions for deletes", gaps, "gap")
		if done.Skipped > 0 {
			c.addf("leave out %d of them that have no length, with any ids", done.Skipped)
		}
		if repeats > 0 {
			c.addf("leave out %d of them that repeat another", repeats)
		}
		c.addCount("leave out %s of forgotten keys", done.Events-done.Skipped-taken-repeats, "row")
		if l.Flow.Output.Deleted != "" {
			c.addCount("leave out %s of a key that had no version to end just then, with any ids",
				markers-ending, "delete marker")
		}
		if l.History() {
			joined := taken - markers - done.Opened
			c.addCount("join %s to the version before, from which it differs in no tracked column", joined, "row")
		}
		c.addf("write %s to %s", render.Counted(done.Opened, "version"), l.Flow.Target)
		if !c.act {
			return nil
		}
		return c.Conn.Commit(ctx)
	})
	if refusal, refused := errors.AsType[*engine.Refusal](err); refused && len(overlaps.Findings) > 0 {
		return diag.Data.Errorf("%s", overlaps.Findings[0]).WithHint("%s", diag.From(refusal).Hint)
	}
	return err
}
