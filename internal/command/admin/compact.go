package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
)

// Compact drops the aux rows that only events before a sequence could need.
func Compact(ctx context.Context, config session.Config, before []string, act bool) (Proposal, error) {
	return changeInTurn(ctx, config, act, func(s *session.Session, p *Proposal) error {
		if _, err := s.Live(); err != nil {
			return err
		}
		next := s.StoredFlow()
		horizon, err := parseHorizon(before, next)
		if err != nil {
			return err
		}
		if compareHorizons(horizon, next.Horizon, next.SequenceTypes()) < 0 {
			return diag.Spec.Errorf("the flow is already compacted before %s, and what was dropped cannot come back", strings.Join(next.Horizon, ","))
		}
		if !slices.Equal(horizon, next.Horizon) {
			if err := refuseBeyondEvents(ctx, s, schema.New(next), horizon); err != nil {
				return err
			}
		}
		next.Horizon = horizon
		steps, spent := compiler.For(schema.New(next)).Compact(s.State.Meaning)
		p.SQL = s.Script(steps)
		count := func() error {
			rows, err := s.Conn.Count(ctx, spent.Rows())
			p.addf("drop %s", render.Counted(rows, "aux row"))
			p.addf("skip and count events before %s from now on; migrate and verify recompute only from there", strings.Join(horizon, ","))
			if next.KeepUndo > 0 {
				p.addf("drop the undo records: the batches up to %d can no longer be undone", s.State.LastBatch)
			}
			return err
		}
		if !act {
			return s.Rehearse(ctx, withoutUndo(next, s.State.Meaning), nil, count)
		}
		if err := s.Execute(ctx, steps); err != nil {
			return err
		}
		return count()
	})
}

// refuseBeyondEvents keeps a slip of one digit from making the flow drop every event to come.
func refuseBeyondEvents(ctx context.Context, s *session.Session, l *schema.Layout, horizon []string) error {
	seq, types := l.Stored.Seq[:len(horizon)], l.Flow.SequenceTypes()
	var greatest []string
	for _, t := range schema.Existing(l.Target, l.Aux, l.Truncates, l.Snapshots) {
		parts := seq
		if t == l.Snapshots {
			parts = ir.Tuple{l.Stored.Version}
		}
		last := ir.Sort{Input: ir.SelectFrom(t.Rows(), parts.Outputs()), Order: parts.Descending(), Limit: 1}
		err := s.Conn.Query(ctx, ir.Query{Rows: last}, func(row []value.Value) error {
			var found []string
			for _, part := range row {
				found = append(found, part.Text)
			}
			if compareHorizons(found, greatest, types) > 0 {
				greatest = found
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if greatest == nil {
		return diag.Spec.Errorf("the flow has no events, so there is nothing to compact")
	} else if compareHorizons(horizon, greatest, types) > 0 {
		return diag.Spec.Errorf("--before %s is beyond every stored event, so each new one up to there would be "+
			"dropped", strings.Join(horizon, ",")).
			WithHint("the most that can be given is --before %s", strings.Join(greatest, ","))
	}
	return nil
}

// withoutUndo is the compaction for a preview, which must neither make nor drop the tables of undo records.
func withoutUndo(next *flow.Flow, stored *flow.Meaning) ir.Program {
	l := schema.New(next)
	l.Undo = nil
	p, _ := compiler.For(l).Compact(stored)
	p.Before = slices.DeleteFunc(p.Before, func(step ir.Step) bool { _, drops := step.Statement.(ir.Drop); return drops })
	return p
}

func parseHorizon(parts []string, f *flow.Flow) ([]string, error) {
	types := f.SequenceTypes()
	if f.LogOrdered() && len(parts) < 2 {
		return nil, diag.Spec.Errorf("this flow is ordered by log position").
			WithHint("give --before EPOCH,POSITION: such as 0,42 for the start of binlog.000042, or the epoch and an " +
				"LSN or commitTs")
	}
	if len(parts) == 0 || len(parts) > len(types) {
		return nil, diag.Spec.Errorf("--before takes a sequence value, and this flow's has %d parts", len(types))
	}
	horizon := make([]string, len(parts))
	for i, part := range parts {
		v, err := value.Parse(part, types[i])
		if err != nil {
			return nil, diag.Spec.Errorf("--before %q is no %s, as the sequence is: %w", part, types[i], err)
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
