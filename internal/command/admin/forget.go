package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/command/inspect"
	"github.com/scd2c/scd2c/internal/command/quarantine"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sink/delivery"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
)

// Forget erases keys, each given as its columns' values, and has their later events dropped.
func Forget(ctx context.Context, config session.Config, keys [][]string, act bool) (Proposal, error) {
	return runBesideFollower(ctx, config, act, func(c *command) error {
		if err := c.refuseJoined("forget"); err != nil {
			return err
		}
		if _, err := c.Live(); errors.Is(err, session.ErrNoFlow) {
			return c.forgetFailure(ctx, err)
		} else if err != nil {
			return err
		}
		next := c.StoredFlow()
		next.Forgets = true
		l := schema.New(next)
		catalog, err := c.Conn.Catalog(ctx, schema.Tables(l.Contents())...)
		if err != nil {
			return err
		}
		erasure, err := c.planErasure(ctx, l, catalog, keys)
		if err != nil {
			return err
		}
		for i := range erasure.Keys {
			if err := c.describeKey(ctx, l, erasure, i); err != nil {
				return err
			}
		}
		steps := compiler.For(l).Forget(c.State.Meaning, erasure)
		c.SQL = c.Script(steps)
		joined, err := c.findDownstream(ctx)
		for _, d := range joined {
			c.addf("take the values out of the joined flow %s", d.Spec.Target)
		}
		if err != nil || !act {
			return err
		}
		if err := c.requireSameSinks(ctx); err != nil {
			return err
		}
		if err := c.inEach(ctx, joined, (*command).readyForErasure); err != nil {
			return err
		}
		// The erasure's batch has only keys, so the changes of other groups must not wait for it.
		if err := delivery.EmitAll(ctx, c.Session, l); err != nil {
			return err
		}
		// The steps blank the key's waiting changes. But a program needs whole rows, and an aggregate's name no key.
		needsValues := func(sink flow.Sink) bool { return sink.Program || sink.Of != "" }
		if err := delivery.Drain(ctx, c.Session, needsValues, "the change log may hold the key"); err != nil {
			return err
		}
		if err := c.Execute(ctx, steps); err != nil {
			return err
		}
		c.State.Meaning = &next.Meaning
		if err := c.eraseCopies(ctx, l); err != nil {
			return fmt.Errorf("the rows are erased, but run this command again to clear their copies: %w", err)
		}
		return nil
	})
}

// forgetFailure is for a flow without batches, of which only a failure is stored. That can quote any key.
func (c *command) forgetFailure(ctx context.Context, noFlow error) error {
	failure := c.Meta.Failure
	if has, err := c.Store().Has(ctx, failure); !has {
		return cmp.Or(err, noFlow)
	}

	if c.act && c.Conn.Embedded() { // the table goes last, so that a command that is killed can be run again
		if err := c.Conn.Exec(ctx, ir.Delete{From: failure}); err != nil {
			return err
		}
		if err := c.Conn.Purge(ctx, failure); err != nil {
			return err
		}
	}
	if err := c.dropFailure(ctx); err != nil || !c.act {
		return err
	}
	return diag.Schema.Errorf("the stored failure is erased, but the flow has no batch, so the keys are not recorded").
		WithHint("forget them again after its first batch")
}

func (c *command) planErasure(
	ctx context.Context, l *schema.Layout, catalog engine.Catalog, keys [][]string,
) (program.Erasure, error) {
	e := program.Erasure{Catalog: catalog.Columns}
	for _, texts := range keys {
		key, err := inspect.ParseKey(texts, l.Flow.KeyColumns(), true)
		if err != nil {
			return e, err
		}
		if !slices.ContainsFunc(e.Keys, func(other []value.Value) bool { return slices.Equal(key, other) }) {
			e.Keys = append(e.Keys, key)
		}
	}
	var tables []*ir.Table
	for _, t := range l.Contents() {
		if t.Rows != schema.Unused && t.IsQuarantine() && catalog.Has(t.Table) {
			held, err := quarantine.Search(ctx, c.Session, t.Table, source.Reading(c.Spec, l.Flow), e.Keys)
			if err != nil {
				return e, err
			}
			tables, e.BadRows = append(tables, t.Table), append(e.BadRows, held...)
		}
	}
	var err error
	e.Contexts, err = quarantine.ContextsLeft(ctx, c.Store(), tables, e.BadRows)
	return e, err
}

// describeKey says what is stored of one of the keys.
func (c *command) describeKey(ctx context.Context, l *schema.Layout, e program.Erasure, index int) error {
	key := l.KeyLiteral(e.Keys[index])
	name, before := render.Described(l.Flow.KeyColumns(), e.Keys[index]), len(c.Lines)
	for _, t := range l.Contents() {
		isKey := l.RowsOf(t, key)
		if !isKey.Exists() || len(e.Catalog(t.Table)) == 0 {
			continue
		}
		rows, err := c.Conn.Count(ctx, ir.Where(t.Table.Rows(), isKey))
		if err != nil {
			return err
		}
		if rows := max(rows, e.Count(t.Table, index)); rows > 0 {
			c.addf("%s: erase %s from %s", name, render.Counted(rows, "row"), t.Table)
		}
	}
	if c.State.Meaning.Forgets {
		digests, err := c.Conn.Count(ctx,
			ir.Where(c.Meta.Forgotten.Rows(), schema.ForgottenKey.Eq(schema.KeyDigest(key))))
		if err != nil {
			return err
		} else if digests > 0 {
			c.addf("%s: already forgotten", name)
			return nil
		}
	}
	if len(c.Lines) == before {
		c.addf("%s: not found, so there is nothing to erase", name)
	}
	c.addf("%s: drop its later events", name)
	return nil
}

// eraseCopies has the joined flows and the sinks follow. Only then can each flow drop what it kept for those.
func (c *command) eraseCopies(ctx context.Context, l *schema.Layout) error {
	if err := c.LoadReaders(ctx); err != nil { // one may have come before the commit
		return err
	}
	joined, err := c.findDownstream(ctx)
	if err != nil {
		return err
	}
	failure := c.inEach(ctx, joined, (*command).followErasure)
	if err := errors.Join(failure, delivery.DeliverPending(ctx, c.Session, l)); err != nil {
		return err
	}
	if err := c.inEach(ctx, joined, (*command).finishErasure); err != nil {
		return err
	}
	return c.finishErasure(ctx, l)
}

// finishErasure empties the change log, which has the removed rows, and then clears the engine's files.
func (c *command) finishErasure(ctx context.Context, l *schema.Layout) error {
	behind, err := delivery.FinishErasure(ctx, c.Session, l)
	if err != nil || len(behind) == 0 {
		return err
	}
	for _, receiver := range behind {
		c.addf("keep the rows removed from %s for %s; once it has them, the next run clears the database's files",
			l.Target, receiver)
	}
	return c.Purge(ctx, l)
}
