package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/command/inspect"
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
	return runBesideFollower(ctx, config, act, func(c *command) error {
		if err := c.refuseJoined("compact"); err != nil {
			return err
		}
		if _, err := c.Live(); err != nil {
			return err
		}
		next := c.StoredFlow()
		horizon, err := parseHorizon(before, next)
		if err != nil {
			return err
		}
		if inspect.CompareSequences(horizon, next.Horizon, next.SequenceTypes()) < 0 {
			return diag.Spec.Errorf("the flow is already compacted before %s, and what was dropped cannot come back",
				strings.Join(next.Horizon, ","))
		}
		if !slices.Equal(horizon, next.Horizon) {
			if err := c.refuseBeyondEvents(ctx, schema.New(next), horizon); err != nil {
				return err
			}
		}
		next.Horizon = horizon
		steps, spent := compiler.For(schema.New(next)).Compact(c.State.Meaning)
		count := func() error {
			rows, err := c.Conn.Count(ctx, spent.Rows())
			c.addf("drop %s", render.Counted(rows, "aux row"))
			c.addf("skip and count events before %s from now on; migrate and verify recompute only from there",
				strings.Join(horizon, ","))
			if next.KeepUndo > 0 {
				c.describeEndOfUndo()
			}
			return err
		}
		if err := c.propose(ctx, steps); err != nil {
			return err
		} else if act {
			return count()
		}
		return c.Rehearse(ctx, withoutUndo(next, c.State.Meaning), nil, count)
	})
}

// refuseBeyondEvents keeps a slip of one digit from making the flow drop every event to come.
func (c *command) refuseBeyondEvents(ctx context.Context, l *schema.Layout, horizon []string) error {
	seq, types := l.Stored.Seq[:len(horizon)], l.Flow.SequenceTypes()
	var greatest []string
	for _, t := range schema.Existing(l.Target, l.Aux, l.Truncates, l.Snapshots) {
		columns := seq
		if t == l.Snapshots {
			columns = ir.Tuple{l.Stored.Version}
		}
		last := ir.Sort{Input: ir.SelectFrom(t.Rows(), columns.Outputs()), Order: columns.Descending(), Limit: 1}
		err := c.Conn.Query(ctx, ir.Query{Rows: last}, func(row []value.Value) error {
			if found := inspect.Texts(row); inspect.CompareSequences(found, greatest, types) > 0 {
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
	} else if inspect.CompareSequences(horizon, greatest, types) > 0 {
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
	p.Before = slices.DeleteFunc(p.Before, func(step ir.Step) bool {
		_, drops := step.Statement.(ir.Drop)
		return drops
	})
	return p
}

func parseHorizon(texts []string, f *flow.Flow) ([]string, error) {
	types := f.SequenceTypes()
	if f.LogOrdered() && len(texts) < 2 {
		return nil, diag.Spec.Errorf("this flow is ordered by log position").
			WithHint("give --before EPOCH,POSITION: such as 0,42 for the start of binlog.000042, or the epoch and an " +
				"LSN or commitTs")
	}
	if len(texts) == 0 || len(texts) > len(types) {
		return nil, diag.Spec.Errorf("--before takes a sequence value, and this flow's has %d parts", len(types))
	}
	horizon := make([]string, len(texts))
	for i, text := range texts {
		v, err := value.Parse(text, types[i])
		if err != nil {
			return nil, diag.Spec.Errorf("--before %q is no %s, as the sequence is: %w", text, types[i], err)
		}
		horizon[i] = v.Text
	}
	return horizon, nil
}
