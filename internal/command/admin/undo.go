package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sink/delivery"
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
	return changeInTurn(ctx, config, act, func(s *session.Session, p *Proposal) error {
		past, err := undo.Read(ctx, s)
		if err != nil {
			return err
		}
		u, entries, err := past.Plan(ctx, batches)
		if err != nil {
			return err
		}
		l := schema.New(s.StoredFlow())
		if act {
			err = requireSameSinks(ctx, s, l)
		}
		if err == nil && len(entries) == 0 {
			s.Notef("batch %s is undone already", batches)
		} else if err == nil {
			describeUndo(p, u, entries)
			err = takeBack(ctx, s, p, l, compiler.For(l).Undo(u), compiler.For(past.Layout).Undo(u).Preview, act)
		}
		if err != nil || !act {
			return err
		}
		return delivery.DeliverPending(ctx, s, l)
	})
}

// takeBack is given the preview apart, since that must do without the tables that the flow has yet to get.
func takeBack(ctx context.Context, s *session.Session, p *Proposal, l *schema.Layout, steps program.UndoSteps, preview ir.Program, act bool) error {
	p.SQL = s.Script(steps.Program)
	describe := func() error { return describeDifferences(ctx, s.Conn, p, l, steps.Differences) }
	if !act {
		return s.Rehearse(ctx, preview, nil, describe)
	}
	if s.State.Format < schema.FormatVersion { // an undo that is refused must not upgrade the flow
		if err := s.Rehearse(ctx, preview, nil, nil); err != nil {
			return err
		}
	}
	if err := s.Execute(ctx, steps.Program); err != nil {
		return err
	}
	return describe()
}

func describeUndo(p *Proposal, u program.Undo, entries []store.Entry) {
	var quarantined int64
	for i, e := range entries {
		if !e.RetriedQuarantine() { // the rows that still did not fit stay with the batch that brought them
			quarantined += e.Quarantined
		}
		if i < mostListed {
			p.addf("take back batch %d (%s)", e.Batch, cmp.Or(e.Source, string(e.Kind)))
		}
	}
	if len(entries) > mostListed {
		p.addf("and %d more, up to batch %d", len(entries)-mostListed, u.Batches.Last())
	}
	for _, c := range u.Versions[:min(len(u.Versions), mostListed)] {
		if len(c.Scope) > 0 {
			c.Version += " of " + strings.Join(c.Scope, ",")
		}
		if len(c.Back) > 0 {
			p.addf("give the version %s back to the snapshot that it had before", c.Version)
		} else {
			p.addf("remove the snapshot version %s", c.Version)
		}
	}
	if len(u.Versions) > mostListed {
		p.addf("and %d more versions", len(u.Versions)-mostListed)
	}
	if u.Truncates {
		p.addf("remove the truncates that no other batch brought")
	}
	if u.Released {
		p.addf("put the rows that were let in back into the quarantine")
	}
	if quarantined > 0 {
		p.addf("remove %s from the quarantine", render.Counted(quarantined, "row"))
	}
}

// describeDifferences counts the versions that change, and shows the first few.
func describeDifferences(ctx context.Context, conn *engine.Conn, p *Proposal, l *schema.Layout, differences *ir.Table) error {
	o, identity := l.Output(""), slices.Concat(l.Keys, l.Stored.First)
	all := o.Whole()
	sign := l.WorkColumn("sign", ir.BigInt)
	total := ir.Call(ir.OpSum, ir.BigInt, ir.If(schema.Entering, ir.Int(1), ir.Int(-1)))
	net := ir.Named{Name: "net", Alias: store.SortAlias, Input: ir.Aggregate{Input: differences.Rows(), Groups: all, Outputs: append(all.Outputs(), ir.Set(sign, total)...), Having: ir.Not(total.Eq(ir.Int(0)))}}
	versions := ir.Named{Name: "versions", Input: ir.Aggregate{Input: net, Groups: identity, Outputs: ir.Set(sign, ir.Call(ir.OpSum, ir.BigInt, sign))}}
	var removed, changed, added int64
	count := func(n int64, to *int64) engine.Binding { return engine.Int(ir.CountIf(sign.Eq(ir.Int(n))), to) }
	if err := conn.Totals(ctx, versions, count(-1, &removed), count(0, &changed), count(1, &added)); err != nil {
		return err
	}
	noun := "row"
	if l.History() {
		noun = "version"
	}
	p.addf("in %s, remove %s, change %d and add %d", l.Target, render.Counted(removed, noun), changed, added)
	rows := ir.SelectFrom(net, ir.Set(sign, sign), schema.Readable(o.Shown()).As(o.Shown()))
	listed := 0
	return conn.Query(ctx, ir.Query{Rows: ir.Sort{Input: rows, Order: append(identity, sign).In(store.SortAlias).Ascending(), Limit: mostListed + 1}}, func(row []value.Value) error {
		switch listed++; {
		case listed > mostListed:
			p.addf("  ...")
		case engine.Integer(row[0]) < 0:
			p.addf("  - %s", render.Described(o.Columns, row[1:]))
		default:
			p.addf("  + %s", render.Described(o.Columns, row[1:]))
		}
		return nil
	})
}
