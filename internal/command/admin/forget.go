package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/command/inspect"
	"github.com/scd2c/scd2c/internal/command/quarantine"
	"github.com/scd2c/scd2c/internal/command/runner"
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
)

// Forget erases keys, each given as its parts, and has their later events dropped.
func Forget(ctx context.Context, config session.Config, keys [][]string, act bool) (Proposal, error) {
	return changeInTurn(ctx, config, act, func(s *session.Session, p *Proposal) error {
		if _, err := s.Live(); err != nil {
			return err
		}
		next := s.StoredFlow()
		next.Forgets = true
		l := schema.New(next)
		catalog, err := s.Conn.Catalog(ctx, schema.Tables(l.Contents())...)
		if err != nil {
			return err
		}
		erasure, err := planErasure(ctx, s, l, catalog, keys)
		if err != nil {
			return err
		}
		for i := range erasure.Keys {
			if err := describeKey(ctx, s, p, l, erasure, i); err != nil {
				return err
			}
		}
		steps := compiler.For(l).Forget(s.State.Meaning, erasure)
		p.SQL = s.Script(steps)
		if !act {
			return nil
		}
		if err := requireSameSinks(ctx, s, l); err != nil {
			return err
		}
		if err := delivery.Drain(ctx, s, func(flow.Sink) bool { return true }, "the change log may hold the key"); err != nil {
			return err
		}
		if err := s.Execute(ctx, steps); err != nil {
			return err
		}
		s.State.Meaning = &next.Meaning
		if err := finishErasure(ctx, s, p, l); err != nil {
			return fmt.Errorf("the rows are erased, but run this command again to clear their copies: %w", err)
		}
		return nil
	})
}

func planErasure(
	ctx context.Context, s *session.Session, l *schema.Layout, catalog engine.Catalog, keys [][]string,
) (program.Erasure, error) {
	e := program.Erasure{Catalog: catalog.Columns}
	for _, parts := range keys {
		key, err := inspect.ParseKey(parts, l.Flow.KeyColumns(), true)
		if err != nil {
			return e, err
		}
		if !slices.ContainsFunc(e.Keys, func(other []value.Value) bool { return slices.Equal(key, other) }) {
			e.Keys = append(e.Keys, key)
		}
	}
	var tables []*ir.Table
	for _, c := range l.Contents() {
		if c.Rows != schema.Unused && c.IsQuarantine() && catalog.Has(c.Table) {
			held, err := quarantine.Search(ctx, s, c.Table, runner.Reading(s, l.Flow), e.Keys)
			if err != nil {
				return e, err
			}
			tables, e.BadRows = append(tables, c.Table), append(e.BadRows, held...)
		}
	}
	var err error
	e.Contexts, err = quarantine.ContextsLeft(ctx, s.Store(), tables, e.BadRows)
	return e, err
}

// describeKey says what is stored of one of the keys.
func describeKey(
	ctx context.Context, s *session.Session, p *Proposal, l *schema.Layout, e program.Erasure, index int,
) error {
	key := l.KeyLiteral(e.Keys[index])
	name, before := render.Described(l.Flow.KeyColumns(), e.Keys[index]), len(p.Lines)
	for _, c := range l.Contents() {
		isKey := l.Keys.Eq(key)
		if c.Rows == schema.DigestRows {
			isKey = c.Digest.Eq(schema.KeyDigest(key))
		} else if c.Rows != schema.EventRows && c.Rows != schema.KeyRows {
			continue
		}
		if len(e.Catalog(c.Table)) == 0 {
			continue
		}
		rows, err := s.Conn.Count(ctx, ir.Where(c.Table.Rows(), isKey))
		if err != nil {
			return err
		}
		rows = max(rows, e.Count(c.Table, index))
		if rows > 0 {
			p.addf("%s: erase %s from %s", name, render.Counted(rows, "row"), c.Table)
		}
	}
	if s.State.Meaning.Forgets {
		digests, err := s.Conn.Count(ctx,
			ir.Where(s.Meta.Forgotten.Rows(), schema.ForgottenKey.Eq(schema.KeyDigest(key))))
		if err != nil {
			return err
		} else if digests > 0 {
			p.addf("%s: already forgotten", name)
			return nil
		}
	}
	if len(p.Lines) == before {
		p.addf("%s: not found, so there is nothing to erase", name)
	}
	p.addf("%s: drop its later events", name)
	return nil
}

// finishErasure empties the change log, which has the removed rows, and then clears the engine's files.
func finishErasure(ctx context.Context, s *session.Session, p *Proposal, l *schema.Layout) error {
	if err := delivery.DeliverPending(ctx, s, l); err != nil {
		return err
	}
	behind, err := delivery.FinishErasure(ctx, s, l)
	if err != nil || len(behind) == 0 {
		return err
	}
	for _, sink := range behind {
		p.addf("keep the removed rows in the change log for the program of the sink %s; "+
			"once it has them, the next run clears the database's files", sink)
	}
	return s.Purge(ctx, l)
}

// requireSameSinks refuses a spec whose sinks are not the stored ones, since the log could then never be trimmed.
func requireSameSinks(ctx context.Context, s *session.Session, f *schema.Layout) error {
	offsets, err := delivery.Offsets(ctx, s)
	if err != nil {
		return err
	}
	same := len(offsets) == len(f.Flow.Sinks)
	for _, sink := range f.Flow.Sinks {
		same = same && slices.ContainsFunc(offsets, delivery.IsOffsetOf(sink))
	}
	if !same {
		return diag.Spec.Errorf("the spec's sinks are not those of the stored flow").
			WithHint("scd2c migrate %s --yes brings them in line", s.Spec.Settings.SpecPath)
	}
	return nil
}
