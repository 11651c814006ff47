package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/delivery"
	"github.com/scd2c/scd2c/internal/diag"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/fault"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/inspect"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/program"
	"github.com/scd2c/scd2c/internal/render"
	"github.com/scd2c/scd2c/internal/schema"
	"github.com/scd2c/scd2c/internal/session"
	"github.com/scd2c/scd2c/internal/store"
	"github.com/scd2c/scd2c/internal/value"
)

// Adoption names a history made by another tool. Empty fields are detected.
type Adoption struct {
	Table      flow.TableName
	Start, End string
	OpenEnd    string
}

// The interval columns of dbt, of Databricks, and of most hand-written SQL.
var usualIntervals = [][2]string{{"dbt_valid_from", "dbt_valid_to"}, {"__START_AT", "__END_AT"}, {"valid_from", "valid_to"}}

// Adopt starts the flow from an old history, which it only reads.
func Adopt(ctx context.Context, config session.Config, a Adoption, act bool) (Proposal, error) {
	return change(ctx, config, act, func(s *session.Session, p *Proposal) error {
		if s.State.HasBatches() {
			return fault.Usagef("the flow %s has batches already, and only a new flow can adopt\nhint: give the spec another target, or scd2c reset this one", config.Spec.Target)
		}
		if strings.EqualFold(a.Table.String(), config.Spec.Target.String()) {
			return fault.Usagef("the old table is left untouched, so the target must be another\nhint: change target in the spec, or rename the old table")
		}
		columns, err := s.Conn.Columns(ctx, a.Table)
		if err != nil {
			return err
		}
		next, old, err := planAdoption(s, a, columns, p)
		if err != nil {
			return err
		}
		f := schema.New(next)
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
	var gaps int64
	found := func(step ir.Step, row []value.Value) {
		if step.Phase == program.Verifying {
			overlaps.Add(step, row)
		} else {
			gaps = engine.Integer(row[0])
		}
	}
	err := s.Rehearse(ctx, steps, found, func() error {
		done, err := store.New(s.Conn, f.Meta).FindBatch(ctx, schema.AdoptionID)
		if err != nil {
			return err
		}
		p.addf("read the %s of %s, from %s to %s, and leave that table as it is", render.Counted(done.Events, "row"), old.Table, old.Start, old.End)
		if gaps > 0 {
			p.addf("take %s between versions for deletes; that is wrong if %s is the last moment of a version, not the first of the next", render.Counted(gaps, "gap"), old.End)
		}
		if done.Skipped > 0 {
			p.addf("leave out %d of them that have no length", done.Skipped)
		}
		if p.addf("write %s to %s", render.Counted(done.Opened, "row"), f.Flow.Target); act {
			return s.Conn.Commit(ctx)
		}
		return nil
	})
	if refusal, refused := errors.AsType[*engine.Refusal](err); refused && len(overlaps.Findings) > 0 {
		return fmt.Errorf("%s\nhint: %s", overlaps.Findings[0], refusal.Hint)
	}
	return err
}

func findColumn(columns []value.Column, name string) (value.Column, bool) {
	i := slices.IndexFunc(columns, func(c value.Column) bool { return strings.EqualFold(c.Name, name) })
	if i < 0 {
		return value.Column{}, false
	}
	return columns[i], true
}

func columnNames(columns []value.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

func findInterval(a Adoption, columns []value.Column) (start, end value.Column, err error) {
	candidates := usualIntervals
	if a.Start != "" || a.End != "" {
		candidates = [][2]string{{a.Start, a.End}}
	}
	for _, names := range candidates {
		start, hasStart := findColumn(columns, names[0])
		if end, hasEnd := findColumn(columns, names[1]); hasStart && hasEnd {
			return start, end, nil
		}
	}
	return start, end, fault.Usagef("cannot find the interval columns of %s\nhint: name them with --start and --end; its columns are %s", a.Table, strings.Join(columnNames(columns), ", "))
}

func planAdoption(s *session.Session, a Adoption, columns []value.Column, p *Proposal) (*flow.Flow, program.OldHistory, error) {
	start, end, err := findInterval(a, columns)
	old := program.OldHistory{Table: a.Table, Start: start.Name, End: end.Name}
	if err != nil {
		return nil, old, err
	}
	if deleted, has := findColumn(columns, "dbt_is_deleted"); has {
		old.Deleted = deleted.Name
	}
	found := session.Found{Version: value.BigInt.Type()}
	if start.Type.IsMoment() {
		found.Version = value.Timestamp.Type()
	}
	bookkeeping := func(c value.Column) bool {
		return c == start || c == end || strings.HasPrefix(strings.ToLower(c.Name), "dbt_")
	}
	if !s.Spec.HasColumns() {
		found.Columns = slices.DeleteFunc(slices.Clone(columns), bookkeeping)
	}
	next, _, err := s.Resolve(s.State, found)
	if err != nil {
		return nil, old, err
	}
	if next.ValidTime != "" && (next.LogOrdered() || next.Sequence[0].Label() != next.ValidTime) {
		return nil, old, fault.Usagef("an old history has times but no sequence, so it cannot be placed among events that valid_time shows and another column orders\n" +
			"hint: put the time first in sequence_by, and leave out valid_time")
	}
	for _, c := range next.Columns {
		if _, has := findColumn(columns, c.Name); has || !c.Stored {
			continue
		}
		if !slices.ContainsFunc(next.Sequence, func(part flow.Expression) bool { return part.Label() == c.Name }) {
			return nil, old, fault.Usagef("%s lacks the stored column %q\nhint: %s; to add a column, adopt without it first", a.Table, c.Name, diag.Choose(c.Name, "columns", columnNames(columns)))
		}
		old.Absent = append(old.Absent, c.Name)
	}
	for _, c := range columns {
		if known, _ := next.Column(c.Name); !known.Stored && !bookkeeping(c) {
			p.addf("leave out the column %s, which the flow does not store", c.Name)
		}
	}
	old.OpenEnd, err = openEndOf(a, next)
	return next, old, err
}

// openEndOf is the end from which on an old row counts as current.
func openEndOf(a Adoption, f *flow.Flow) (value.Value, error) {
	text := a.OpenEnd
	if text == "" && f.IntervalType().IsMoment() {
		text = "9999-01-01"
	}
	if a.OpenEnd == "" && f.Output.OpenEnd != "" && (text == "" || f.Output.OpenEnd < text) {
		text = f.Output.OpenEnd
	}
	if text == "" {
		return value.Value{}, nil
	}
	end, err := value.Parse(text, f.IntervalType())
	if err != nil {
		return end, fault.Usagef("--open-end %q is no %s: %w", text, f.IntervalType(), err)
	}
	return end, nil
}
