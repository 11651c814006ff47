// Package migration takes a stored flow from one meaning to another, in a way that survives a crash.
//
// The migration is recorded before its first step. Whoever finds that record
// later finishes the migration, or calls it off if the spec no longer asks for it.
package migration

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sink/delivery"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
)

// Plan checks that the stored flow can become next. It only reads.
func Plan(ctx context.Context, s *session.Session, next *flow.Flow, renames map[string]string) (*session.Migration, error) {
	planned := &session.Migration{From: json.RawMessage(s.State.Meaning.JSON()), To: json.RawMessage(next.JSON()),
		Renames: renames}
	m, catalog, err := restore(ctx, s, planned)
	if err != nil {
		return nil, err
	}
	if name, clashes := m.Clash(); clashes {
		return nil, diag.Spec.Errorf("the name %q would pass from one column to another", name).
			WithHint("migrate twice, by way of a name that is free")
	}
	if err := compiler.For(m.Next).CheckEngine(s.Conn.Capabilities()); err != nil {
		return nil, err
	}
	steps := compiler.For(m.Old).Migration(m)
	checks := steps.Preflight(catalog.Columns)
	if err := ir.Verify(checks); err != nil {
		return nil, err
	}
	if err := s.Conn.Run(ctx, checks, nil); err != nil {
		return nil, err
	}
	if err := s.RefuseDependents(ctx, append(session.Whole(steps.Removed()), changedColumns(m)...)); err != nil {
		return nil, err
	}
	if view := schema.New(m.Old.Flow).View; view != nil && m.Old.View == nil {
		s.Notef("%s is not the view that this flow made, so it is left as it is", view)
	}
	if added := m.NewNames(); len(added) > 0 {
		if i := slices.IndexFunc(added, catalog.Has); i >= 0 {
			return nil, diag.Schema.Errorf("the table %s exists and is not this flow's", added[i]).
				WithHint("choose another name")
		}
	}
	offsets, err := delivery.Offsets(ctx, s)
	for _, offset := range offsets {
		if m.Reshapes(offset.Aggregate) {
			planned.Restart = append(planned.Restart, offset.Sink)
		}
	}
	return planned, err
}

// changedColumns lists the columns that are dropped or retyped.
func changedColumns(m schema.Migration) (removals []session.Removal) {
	for _, pair := range m.Final().Altered() {
		var names []string
		for _, c := range pair.Dropped() {
			names = append(names, c.Name)
		}
		for _, r := range pair.Retypes() {
			names = append(names, r.Was.Name)
		}
		if names != nil {
			removals = append(removals, session.Removal{Table: pair.Old, Columns: names})
		}
	}
	return removals
}

// Run carries out a migration that Plan gave.
func Run(ctx context.Context, s *session.Session, planned *session.Migration) error {
	m, _, err := restore(ctx, s, planned)
	if err != nil {
		return err
	}
	restarts := func(sink flow.Sink) bool { return slices.Contains(planned.Restart, sink.Name) }
	if err := delivery.Drain(ctx, s, restarts, "the form of its rows is about to change"); err != nil {
		return err
	}
	// A column that comes back to the spec counts as new, so the batches that wait in the log would lose their values of it.
	for i, was := range m.Old.Flow.Columns {
		if was.Stored && was.Since != m.Next.Flow.Columns[i].Since {
			if err := delivery.Drain(ctx, s, func(sink flow.Sink) bool { return sink.Of == "" }, "the column "+was.Name+" is about to be read again"); err != nil {
				return err
			}
			break
		}
	}
	text, err := json.Marshal(planned)
	if err != nil {
		return err
	}
	begin := []ir.Statement{s.Meta.SetMigration(string(text))}
	if !m.Outdated { // whose format says by which rules its history was computed, and so changes with that
		begin = slices.Insert(begin, 0, s.Meta.Upgrade().Statement)
	}
	if err := s.Conn.Exec(ctx, begin...); err != nil {
		return err
	}
	s.State.Migration = planned
	return finish(ctx, s)
}

// restore gives a migration's tables, and those of them that exist. It leaves out a view that is another's by now.
func restore(
	ctx context.Context, s *session.Session, planned *session.Migration,
) (m schema.Migration, _ engine.Catalog, err error) {
	from, err := spec.Restore(planned.From)
	if err != nil {
		return m, nil, err
	}
	to, err := spec.Restore(planned.To)
	if err != nil {
		return m, nil, err
	}
	m = schema.NewMigration(s.WithSettings(*from), s.WithSettings(*to), planned.Renames)
	m.Outdated = s.State.Outdated()
	if m.Old.View != nil {
		own, err := s.OwnsView(ctx, schema.Existing(m.Old.View, m.Next.View)...)
		if err != nil {
			return m, nil, err
		}
		if !own && from.View == to.View {
			m.Next.View = nil
		}
		if !own {
			m.Old.View = nil
		}
	}
	catalog, err := s.Conn.Catalog(ctx, m.Tables()...)
	return m, catalog, err
}

// isCommitted reports whether the migration's transaction is, so that it can only be finished.
func isCommitted(s *session.Session, m schema.Migration) bool {
	return s.State.Meaning.JSON() == m.Next.Flow.JSON() && !m.Outdated
}

// Preview is what a migration would do.
type Preview struct {
	Steps ir.Program
	// Of the target's versions or rows, if it recomputes them.
	Recomputes              bool
	Removed, Changed, Added int64
}

// Look works out what a migration that Plan gave would do. It only reads.
func Look(ctx context.Context, s *session.Session, planned *session.Migration) (p Preview, err error) {
	m, catalog, err := restore(ctx, s, planned)
	if err != nil {
		return p, err
	}
	steps := compiler.For(m.Old).Migration(m)
	p.Steps = steps.Program(catalog.Columns, false, planned.Restart)
	p.Steps.Before = slices.Insert(p.Steps.Before, 1, steps.Preflight(catalog.Columns)...)
	versions, sign := steps.Preview()
	p.Recomputes = versions != nil
	if !p.Recomputes {
		return p, nil
	}
	count := func(n int64, to *int64) engine.Binding { return engine.Int(ir.CountIf(sign.Eq(ir.Int(n))), to) }
	return p, s.Conn.Totals(ctx, versions, count(-1, &p.Removed), count(0, &p.Changed), count(1, &p.Added))
}

// Recovery gives the steps that end the migration that was interrupted. It calls off one that the
// spec no longer asks for, so that a migration that cannot succeed does not block the flow for good.
func Recovery(ctx context.Context, s *session.Session) (p ir.Program, callsOff bool, err error) {
	m, catalog, err := restore(ctx, s, s.State.Migration)
	if err != nil {
		return p, false, err
	}
	wanted, _, err := s.Resolve(s.State, session.Found{Renames: s.State.Migration.Renames})
	if isCommitted(s, m) || err == nil && wanted.JSON() == m.Next.Flow.JSON() {
		return remaining(s, m, catalog), false, nil
	}
	return reversal(ctx, s, m, catalog), true, nil
}

func remaining(s *session.Session, m schema.Migration, catalog engine.Catalog) ir.Program {
	return compiler.For(m.Old).Migration(m).Program(catalog.Columns, isCommitted(s, m), s.State.Migration.Restart)
}

func reversal(ctx context.Context, s *session.Session, m schema.Migration, catalog engine.Catalog) ir.Program {
	return compiler.For(m.Old).Migration(m).CallOff(catalog.Columns, func(t *ir.Table, name string) value.Type {
		columns, _ := s.Conn.Describe(ctx, t) // if this fails, the column is retyped to be sure
		for _, c := range columns {
			if strings.EqualFold(c.Name, name) {
				return c.Type
			}
		}
		return value.Type{}
	})
}

// Recover ends the migration that was interrupted.
func Recover(ctx context.Context, s *session.Session) error {
	p, callsOff, err := Recovery(ctx, s)
	if err != nil {
		return err
	} else if !callsOff {
		return finish(ctx, s)
	}
	s.Notef("calling off the migration that was interrupted, since the spec no longer asks for it")
	if err := execute(ctx, s, p, nil); err != nil {
		return diag.Schema.Errorf("calling off the migration of %s: %w", s.Spec.Target, err).WithHint("%s", tryAgain)
	}
	return nil
}

const tryAgain = "no event is lost; remove the cause and run the command again"

// finish takes the recorded migration to its end. One that the database refuses is called off at once.
func finish(ctx context.Context, s *session.Session) error {
	m, catalog, err := restore(ctx, s, s.State.Migration)
	if err != nil {
		return err
	}
	var erased *schema.Layout
	if m.AddsSecret() {
		erased = m.Final().Next
	}
	failure := execute(ctx, s, remaining(s, m, catalog), erased)
	if failure == nil {
		return nil
	}
	hint := tryAgain + " to finish the migration"
	// Without transactions, a commit that failed may still be finished by the next writer.
	isRefusal := ctx.Err() == nil && !retry.Transient(failure) && s.Conn.Capabilities().Transactions
	switch known := isRefusal && s.Load(ctx) == nil && s.State.Migration != nil; {
	case known && isCommitted(s, m):
	case known && callOff(ctx, s) == nil:
		hint = "nothing is changed; remove the cause and run the command again, or change the spec back"
	default:
		hint += ", or change the spec back and run it to call the migration off"
	}
	return diag.Schema.Errorf("migrating %s: %w", s.Spec.Target, failure).WithHint("%s", hint)
}

func callOff(ctx context.Context, s *session.Session) error {
	m, catalog, err := restore(ctx, s, s.State.Migration)
	if err != nil {
		return err
	}
	return execute(ctx, s, reversal(ctx, s, m, catalog), nil)
}

// execute purges the files of erased, if that is set, before the last step notes that the migration is over.
func execute(ctx context.Context, s *session.Session, p ir.Program, erased *schema.Layout) error {
	if err := ir.Verify(p.Before, p.Transaction, p.After); err != nil {
		return err
	}
	last := len(p.After) - 1
	err := s.Conn.Run(ctx, p.Before, nil)
	if err == nil {
		err = s.Transact(ctx, p.Transaction)
	}
	if err == nil {
		err = s.Conn.Run(ctx, p.After[:last], nil)
	}
	if err == nil && erased != nil {
		err = s.Purge(ctx, erased)
	}
	if err == nil {
		err = s.Conn.Run(ctx, p.After[last:], nil)
	}
	if err != nil {
		return err
	}
	return s.Load(ctx)
}
