package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/sink/mirror"
	"github.com/scd2c/scd2c/internal/source/capture"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/sql/staged"
	"github.com/scd2c/scd2c/internal/state/session"
)

// Reset drops the flow's own tables.
// Unless all is set it keeps the record of forgotten keys, so that no reload brings them back.
func Reset(ctx context.Context, config session.Config, all, act bool) (Proposal, error) {
	config.KeepsOldRules = true
	return run(ctx, config, session.DryRun, act, func(c *command) error {
		if err := c.dropFlow(ctx, all); err != nil {
			return err
		}
		return c.leaveLog(ctx)
	})
}

// leaveLog comes last, and can be repeated: a flow that is still there must keep its log.
func (c *command) leaveLog(ctx context.Context) error {
	own, others, err := c.Sharers().Read(ctx)
	if err != nil || own.Name == "" {
		return err
	}
	from := c.Spec.Settings.Source
	if !from.Captures() {
		return diag.Spec.Errorf("a source still keeps its log for %s, and the spec no longer names it", c.Spec.Target).
			WithHint("put source.capture and its database back, and reset again")
	}
	if slices.ContainsFunc(others, own.SharesLog) {
		c.addf("stop following %s, and leave its log to the other flows that share %s", own.Table, own.Name)
	} else {
		c.addf("stop following %s, and drop the source's slot and publication %s, if it has them", own.Table, own.Name)
	}
	if !c.act {
		return nil
	}
	return capture.Leave(ctx, from, c.Sharers())
}

func (c *command) dropFlow(ctx context.Context, all bool) error {
	if c.State.Meaning == nil {
		if err := c.RefuseHidden(ctx); err != nil {
			return err
		}
		if has, err := c.Store().Has(ctx, c.Meta.Failure); !has {
			return err
		}
		return c.dropFailure(ctx)
	}
	f := schema.New(c.StoredFlow())
	owned := f.Owned()
	if c.State.Migration != nil {
		to, err := spec.Restore(c.State.Migration.To)
		if err != nil {
			return err
		}
		owned = slices.Concat(owned[:len(owned)-1], schema.New(c.WithSettings(*to)).Owned())
	}
	tables, err := c.OwnTables(ctx, owned)
	if err != nil {
		return err
	}
	var spared bool
	if !all {
		tables, spared = c.SpareForgotten(tables)
	}
	if err := c.RefuseDependents(ctx, session.Whole(tables)); err != nil {
		return err
	}
	for _, t := range tables {
		rows, err := c.Conn.Count(ctx, t.Rows())
		if err != nil {
			return err
		}
		c.addf("drop %s (%s)", t, render.Counted(rows, "row"))
	}
	if spared {
		keys, err := c.Conn.Count(ctx, c.Meta.Forgotten.Rows())
		if err != nil {
			return err
		}
		c.addf("keep the record of %s, whose events are still dropped; --all drops it too",
			render.Counted(keys, "forgotten key"))
	}
	if len(f.Flow.Sinks) > 0 {
		c.addf("leave what sinks have written, and drop what they have yet to receive; " +
			"move the files of a dir sink away before the next run")
	}
	dependents, err := c.Dependents(ctx)
	if err != nil {
		return err
	}
	if len(dependents) > 0 && f.Flow.IsJoined() {
		last := dependents[len(dependents)-1]
		return diag.Schema.Errorf("%s has rows from %s, which forget could no longer reach", last.Name, c.Spec.Target).
			WithHint("reset %s first; a run of their folder makes both again", cmp.Or(last.SpecPath, last.Name))
	}
	for _, d := range dependents {
		c.addf("leave the joined flow %s with the rows that it has; it can run again once this one has a batch",
			d.Name)
	}
	if len(dependents) == 0 {
		readers, err := c.OwnTables(ctx, []*ir.Table{c.Meta.Readers})
		if tables = append(tables, readers...); err != nil {
			return err
		}
	}
	if !c.Conn.Capabilities().Transactions {
		tables = append(tables, staged.Claims(f.Target))
	}
	mirrors := c.ownMirrors(ctx)
	steps := compiler.For(f).Reset(tables, spared)
	if len(dependents) > 0 { // the batches are numbered anew
		unread := ir.UpdateWhere(c.Meta.Readers, ir.True, ir.Set(schema.LedgerBatch, ir.Int(0)))
		steps.Before = slices.Insert(steps.Before, 0, ir.Prepare.Step(unread, "note that no reader has a batch"))
	}
	if err := c.propose(ctx, steps); err != nil {
		return err
	}
	if c.act {
		if err := c.Unsubscribe(ctx, f.Flow.Reads()); err != nil {
			return err
		}
	}
	for _, spec := range mirrors {
		if err := mirror.Release(ctx, c.Open, spec); err != nil {
			c.Notef("warning: the sink %s will refuse to begin again, since its mirror could not be released: %v",
				spec.Name, err)
		}
	}
	return nil
}

// dropFailure is for a flow whose first batch failed, of which only the message is stored.
func (c *command) dropFailure(ctx context.Context) error {
	c.addf("drop %s", c.Meta.Failure)
	drop := ir.Prepare.Step(ir.Drop{Table: c.Meta.Failure}, "drop %s", c.Meta.Failure)
	title := "Drop the tables of " + c.Spec.Target.String()
	return c.propose(ctx, ir.Program{Title: title, Target: c.Meta.WriterLock(), Before: []ir.Step{drop}})
}

// ownMirrors lists the sinks whose mirror this flow wrote last. Once the ledger is gone, nothing can tell.
func (c *command) ownMirrors(ctx context.Context) (own []flow.Sink) {
	for _, spec := range c.Spec.Settings.Sinks {
		if !c.act || spec.Table.Name == "" || !c.State.HasBatches() {
			continue
		}
		if isOwn, err := mirror.IsOwn(ctx, c.Open, spec, c.Store().Token); err != nil {
			c.Notef("warning: the sink %s will refuse to begin again, since its mirror cannot be read: %v",
				spec.Name, err)
		} else if isOwn {
			own = append(own, spec)
		}
	}
	return own
}
