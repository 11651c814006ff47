package admin

import (
	"cmp"
	"context"
	"strings"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
	"github.com/scd2c/scd2c/internal/state/undo"
)

// How many batches, and how many rows, a proposal spells out.
const mostListed = 8

// Undo makes the flow what it would be had some batches never come.
func Undo(ctx context.Context, config session.Config, batches program.Batches, act bool) (Proposal, error) {
	return runBesideFollower(ctx, config, act, func(c *command) error {
		past, err := undo.Read(ctx, c.Session)
		if err != nil {
			return err
		}
		u, entries, err := past.Plan(ctx, batches)
		if err != nil {
			return err
		}
		if err := c.requireSameSinks(ctx); err != nil {
			return err
		}
		l := schema.New(c.StoredFlow())
		if len(entries) == 0 {
			c.Notef("batch %s is undone already", batches)
		} else {
			c.describeUndo(u, entries)
			err = c.takeBack(ctx, l, compiler.For(l).Undo(u), compiler.For(past.Layout).Undo(u).Preview)
		}
		if err != nil {
			return err
		}
		return c.deliver(ctx, l)
	})
}

// takeBack is given the preview apart, since that must do without the tables that the flow has yet to get.
func (c *command) takeBack(ctx context.Context, l *schema.Layout, steps program.UndoSteps, preview ir.Program) error {
	describe := func() error { return c.describeDifferences(ctx, l, steps.Differences.Rows()) }
	if c.act && c.State.Format < schema.FormatVersion { // an undo that is refused must not upgrade the flow
		if err := c.Rehearse(ctx, preview, nil, nil); err != nil {
			return err
		}
	}
	if err := c.propose(ctx, steps.Program); err != nil {
		return err
	} else if c.act {
		return describe()
	}
	return c.Rehearse(ctx, preview, nil, describe)
}

func (c *command) describeUndo(u program.Undo, entries []store.Entry) {
	var quarantined int64
	for i, e := range entries {
		if !e.RetriedQuarantine() { // the rows that still did not fit stay with the batch that brought them
			quarantined += e.Quarantined
		}
		if i < mostListed {
			c.addf("take back batch %d (%s)", e.Batch, cmp.Or(e.Source, string(e.Kind)))
		}
	}
	if len(entries) > mostListed {
		c.addf("and %d more, up to batch %d", len(entries)-mostListed, u.Batches.Last())
	}
	for _, v := range u.Versions[:min(len(u.Versions), mostListed)] {
		if len(v.Scope) > 0 {
			v.Version += " of " + strings.Join(v.Scope, ",")
		}
		if len(v.Back) > 0 {
			c.addf("give the version %s back to the snapshot that it had before", v.Version)
		} else {
			c.addf("remove the snapshot version %s", v.Version)
		}
	}
	if len(u.Versions) > mostListed {
		c.addf("and %d more versions", len(u.Versions)-mostListed)
	}
	if u.Truncates {
		c.addf("remove the truncates that no other batch brought")
	}
	if u.Released {
		c.addf("put the rows that were let in back into the quarantine")
	}
	c.addCount("remove %s from the quarantine", quarantined, "row")
}

// describeDifferences counts the versions that change, and shows the first few.
func (c *command) describeDifferences(ctx context.Context, l *schema.Layout, differences ir.Relation) error {
	o := l.Output("")
	e, err := c.measure(ctx, l, differences, o.Whole())
	if err != nil {
		return err
	}
	c.addf("in %s, remove %s, change %d and add %d", l.Target, countedVersions(l, e.removed), e.changed, e.added)
	net, sign := netChanges(l, differences, o.Whole())
	first := ir.Sort{Input: ir.SelectFrom(net, ir.Set(sign, sign), schema.Readable(o.Shown()).As(o.Shown())),
		Order: append(o.Order, sign).In(store.SortAlias).Ascending(), Limit: mostListed + 1}
	listed := 0
	return c.Conn.Query(ctx, ir.Query{Rows: first}, func(row []value.Value) error {
		switch listed++; {
		case listed > mostListed:
			c.addf("  ...")
		case engine.Integer(row[0]) < 0:
			c.addf("  - %s", render.Described(o.Columns, row[1:]))
		default:
			c.addf("  + %s", render.Described(o.Columns, row[1:]))
		}
		return nil
	})
}
