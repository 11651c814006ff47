package runner

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/fault"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/render"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/value"
)

// Forget erases a key, and has its later events dropped.
func (r *Runner) Forget(ctx context.Context, parts []string, act bool) (Proposal, error) {
	return r.changing(ctx, act, func(s *session, p *Proposal) error {
		if _, err := s.live(); err != nil {
			return err
		}
		next := s.storedFlow()
		next.Forgets = true
		f := lower.New(next, lower.Options{})
		key, err := parseKey(parts, f.KeyColumns(), true)
		if err != nil {
			return err
		}
		for _, t := range []*ir.Table{f.History, f.Aux} {
			rows, err := s.conn.Number(ctx, f.CountKey(t, key))
			if err != nil {
				return err
			}
			p.addf("erase the key's %s from %s", render.Counted(rows, "row"), t)
		}
		p.addf("erase it from the quarantine and the aggregates, and drop its later events")
		program := f.Forget(s.meaning, key)
		if p.SQL = s.script(program); !act {
			return nil
		}
		if err := s.requireSameSinks(ctx, f); err != nil {
			return err
		}
		names := make([]string, len(f.Sinks))
		for i, sink := range f.Sinks {
			names[i] = sink.Name
		}
		if err := s.drain(ctx, names, "the change log may hold the key"); err != nil {
			return err
		}
		if err := s.execute(ctx, program); err != nil {
			return err
		}
		return s.handOn(ctx, f)
	})
}

// requireSameSinks refuses a spec whose sinks are not the stored ones, since the log could then never be trimmed.
func (s *session) requireSameSinks(ctx context.Context, f *lower.Flow) error {
	places, err := s.places(ctx)
	if err != nil {
		return err
	}
	same := len(places) == len(f.Sinks)
	for _, sink := range f.Sinks {
		same = same && slices.ContainsFunc(places, isPlaceOf(sink))
	}
	if !same {
		return fault.Usagef("the spec's sinks are not those of the stored flow\nhint: scd2c migrate --yes brings them in line")
	}
	return nil
}

// Compact drops the aux rows that only events before a sequence could need.
func (r *Runner) Compact(ctx context.Context, before []string, act bool) (Proposal, error) {
	return r.changing(ctx, act, func(s *session, p *Proposal) error {
		if _, err := s.live(); err != nil {
			return err
		}
		next := s.storedFlow()
		horizon, err := parseHorizon(before, next)
		if err != nil {
			return err
		}
		if compareHorizons(horizon, next.Horizon, next.SequenceTypes()) < 0 {
			return fault.Usagef("the flow is already compacted before %s, and what was dropped cannot come back", strings.Join(next.Horizon, ","))
		}
		next.Horizon = horizon
		program, spent := lower.New(next, lower.Options{}).Compact(s.meaning)
		p.SQL = s.script(program)
		count := func() error {
			rows, err := s.conn.Number(ctx, spent)
			p.addf("drop %s", render.Counted(rows, "aux row"))
			p.addf("skip and count events before %s from now on; migrate and verify recompute only from there", strings.Join(horizon, ","))
			return err
		}
		if !act {
			return s.rehearse(ctx, program, nil, count)
		}
		if err := s.execute(ctx, program); err != nil {
			return err
		}
		return count()
	})
}

func parseHorizon(parts []string, f *flow.Flow) ([]string, error) {
	types := f.SequenceTypes()
	if f.LogOrdered() && len(parts) < 2 {
		return nil, fault.Usagef("this flow is ordered by log position\nhint: give --before EPOCH,POSITION: such as 0,42 for the start of binlog.000042, or the epoch and an LSN or commitTs")
	}
	if len(parts) == 0 || len(parts) > len(types) {
		return nil, fault.Usagef("--before takes a sequence value, and this flow's has %d parts", len(types))
	}
	horizon := make([]string, len(parts))
	for i, part := range parts {
		v, err := value.Parse(part, types[i])
		if err != nil {
			return nil, fault.Usagef("--before %q is no %s, as the sequence is: %w", part, types[i], err)
		}
		horizon[i] = v.Text
	}
	return horizon, nil
}

func compareHorizons(a, b []string, types []value.Type) int {
	for i := range min(len(a), len(b)) {
		if order := value.Compare(a[i], b[i], types[i]); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(a), len(b))
}

// Reset drops the flow's own tables.
func (r *Runner) Reset(ctx context.Context, act bool) (Proposal, error) {
	return r.changing(ctx, act, func(s *session, p *Proposal) error {
		if s.meaning == nil {
			return nil
		}
		f := lower.New(s.storedFlow(), lower.Options{})
		owned := f.Owned()
		if s.migration != nil {
			to, err := spec.Restore(s.migration.To)
			if err != nil {
				return err
			}
			owned = slices.Concat(owned[:len(owned)-1], lower.New(s.withSettings(*to), lower.Options{}).Owned())
		}
		tables, err := s.ownTables(ctx, owned)
		if err != nil {
			return err
		}
		for _, t := range tables {
			rows, err := s.conn.Number(ctx, lower.CountRows(t))
			if err != nil {
				return err
			}
			p.addf("drop %s (%s)", t, render.Counted(rows, "row"))
		}
		if len(f.Sinks) > 0 {
			p.addf("leave what sinks have written, and drop what they have yet to receive; move the files of a dir sink away before the next run")
		}
		program := f.Reset(tables)
		if p.SQL = s.script(program); !act {
			return nil
		}
		return s.execute(ctx, program)
	})
}
