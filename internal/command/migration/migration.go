// Package migration takes a stored flow from one meaning to another, in a way that survives a crash.
//
// It is the last of four steps. flow.Evolve says how two meanings differ, schema.Migration how their tables do, and
// the compiler gives the statements. This package checks, records and runs them.
//
// The migration is recorded before its first step. Whoever finds that record
// later finishes the migration, or calls it off if the spec no longer asks for it.
//
// move.go takes its tables to another schema, which changes no meaning.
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

// Migration is a change of meaning, with the tables as they were when it was read.
type Migration struct {
	schema.Migration
	Record  *session.Migration
	catalog engine.Catalog
}

// Plan checks that the stored flow can become next. It only reads.
func Plan(ctx context.Context, s *session.Session, next *flow.Flow, renames map[string]string) (*Migration, error) {
	if err := s.RequireUpstream(ctx); err != nil {
		return nil, err
	}
	record := &session.Migration{From: []byte(s.State.Meaning.JSON()), To: []byte(next.JSON()), Renames: renames}
	m, err := restore(ctx, s, record)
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
	steps := compiler.For(m.Old).Migration(m.Migration)
	checks := steps.Preflight(m.catalog.Columns)
	if err := ir.Verify(checks); err != nil {
		return nil, err
	}
	if err := s.Conn.Run(ctx, checks, nil); err != nil {
		return nil, err
	}
	if err := s.RefuseDependents(ctx, append(session.Whole(steps.Removed()), m.changedColumns()...)); err != nil {
		return nil, err
	}
	if view := schema.New(m.Old.Flow).View; view != nil && m.Old.View == nil {
		s.Notef("%s is not the view that this flow made, so it is left as it is", view)
	}
	for _, t := range m.NewNames() {
		if m.catalog.Has(t) {
			return nil, diag.Schema.Errorf("the table %s exists and is not this flow's", t).
				WithHint("choose another name")
		}
	}
	offsets, err := delivery.Offsets(ctx, s)
	for _, offset := range offsets {
		if m.Reshapes(offset.Aggregate) {
			record.Restart = append(record.Restart, offset.Sink)
		}
	}
	return m, err
}

// changedColumns lists the columns that are dropped or retyped.
func (m *Migration) changedColumns() (removals []session.Removal) {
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

// Script is all that Plan and Run execute, for review.
func (m *Migration) Script() ir.Program {
	steps := compiler.For(m.Old).Migration(m.Migration)
	p := steps.Program(m.catalog.Columns, false, m.Record.Restart)
	p.Before = slices.Insert(p.Before, 1, steps.Preflight(m.catalog.Columns)...)
	return p
}

// Run carries out a migration that Plan gave.
func Run(ctx context.Context, s *session.Session, m *Migration) error {
	restarts := func(sink flow.Sink) bool { return slices.Contains(m.Record.Restart, sink.Name) }
	if slices.ContainsFunc(m.Old.Flow.Sinks, restarts) {
		if err := delivery.EmitAll(ctx, s, m.Old); err != nil {
			return err
		}
	}
	if err := delivery.Drain(ctx, s, restarts, "the form of its rows is about to change"); err != nil {
		return err
	}
	// A column that comes back to the spec counts as new, so the batches that wait would lose their values of it.
	ofTarget := func(sink flow.Sink) bool { return sink.Of == "" }
	for i, was := range m.Old.Flow.Columns {
		if was.Stored && was.Since != m.Next.Flow.Columns[i].Since {
			why := "the column " + was.Name + " is about to be read again"
			if err := delivery.Drain(ctx, s, ofTarget, why); err != nil {
				return err
			}
			break
		}
	}
	if err := s.Subscribe(ctx, m.Next); err != nil {
		return err
	}
	text, err := json.Marshal(m.Record)
	if err != nil {
		return err
	}
	begin := []ir.Statement{s.Meta.SetMigration(string(text))}
	if !m.Outdated { // whose format says by which rules its history was computed, and so changes with that
		begin = slices.Insert(begin, 0, s.Meta.Upgrade().Statement)
	}
	// A transaction keeps a dead client's statement from beginning the migration again, and below from ending another.
	if err := s.Conn.Transaction(ctx, func() error { return s.Conn.Exec(ctx, begin...) }); err != nil {
		return err
	}
	s.State.Migration = m.Record
	return finish(ctx, s)
}

// restore reads a migration's tables from its record. It leaves out a view that is another's by now.
func restore(ctx context.Context, s *session.Session, record *session.Migration) (*Migration, error) {
	from, err := spec.Restore(record.From)
	if err != nil {
		return nil, err
	}
	to, err := spec.Restore(record.To)
	if err != nil {
		return nil, err
	}
	m := schema.NewMigration(s.WithSettings(*from), s.WithSettings(*to), record.Renames)
	m.Outdated = s.State.Outdated()
	if m.Old.View != nil {
		if own, err := s.OwnsView(ctx, schema.Existing(m.Old.View, m.Next.View)...); err != nil {
			return nil, err
		} else if !own && from.View == to.View {
			m.Old.View, m.Next.View = nil, nil
		} else if !own {
			m.Old.View = nil
		}
	}
	catalog, err := s.Conn.Catalog(ctx, append(m.Old.Owned(), m.Next.Owned()...)...)
	return &Migration{m, record, catalog}, err
}

// isCommitted reports whether the migration's transaction is, so that it can only be finished.
func (m *Migration) isCommitted(s *session.Session) bool {
	return s.State.Meaning.JSON() == m.Next.Flow.JSON() && !m.Outdated
}

// Recovery gives the steps that end the migration that was interrupted. It calls off one that the
// spec no longer asks for, so that a migration that cannot succeed does not block the flow for good.
func Recovery(ctx context.Context, s *session.Session) (p ir.Program, callsOff bool, err error) {
	m, err := restore(ctx, s, s.State.Migration)
	if err != nil {
		return p, false, err
	}
	wanted, _, err := s.Resolve(s.State, session.Found{Renames: m.Record.Renames})
	canRun := !m.Next.Flow.IsJoined() || m.Next.Flow.Join.IsBound()
	if m.isCommitted(s) || err == nil && canRun && wanted.JSON() == m.Next.Flow.JSON() {
		return m.remaining(s), false, nil
	}
	return m.reversal(ctx, s), true, nil
}

func (m *Migration) remaining(s *session.Session) ir.Program {
	return compiler.For(m.Old).Migration(m.Migration).Program(m.catalog.Columns, m.isCommitted(s), m.Record.Restart)
}

func (m *Migration) reversal(ctx context.Context, s *session.Session) ir.Program {
	typeOf := func(t *ir.Table, name string) value.Type {
		columns, _ := s.Conn.Describe(ctx, t) // if this fails, the column is retyped to be sure
		for _, c := range columns {
			if strings.EqualFold(c.Name, name) {
				return c.Type
			}
		}
		return value.Type{}
	}
	return compiler.For(m.Old).Migration(m.Migration).CallOff(m.catalog.Columns, typeOf)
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
		return addHint(diag.Schema.Errorf("calling off the migration of %s: %w", s.Spec.Target, err), tryAgain)
	}
	return nil
}

const tryAgain = "no event is lost; remove the cause and run the command again"

// finish takes the recorded migration to its end. One that the database refuses is called off at once.
func finish(ctx context.Context, s *session.Session) error {
	m, err := restore(ctx, s, s.State.Migration)
	if err != nil {
		return err
	}
	var erased *schema.Layout
	if m.AddsSecret() {
		erased = m.Final().Next
	}
	failure := execute(ctx, s, m.remaining(s), erased)
	if failure == nil {
		isRead := func(target flow.TableName) bool { return slices.Contains(m.Next.Flow.Reads(), target) }
		return s.Unsubscribe(ctx, slices.DeleteFunc(m.Old.Flow.Reads(), isRead))
	}
	hint := tryAgain + " to finish the migration"
	// Without transactions, a commit that failed may still be finished by the next writer.
	isRefusal := ctx.Err() == nil && !retry.Transient(failure) && s.Conn.Capabilities().Transactions
	switch known := isRefusal && s.Load(ctx) == nil && s.State.Migration != nil; {
	case known && m.isCommitted(s):
	case known && callOff(ctx, s) == nil:
		hint = "nothing is changed; remove the cause and run the command again, or change the spec back"
	default:
		hint += ", or change the spec back and run it to call the migration off"
	}
	return addHint(diag.Schema.Errorf("migrating %s: %w", s.Spec.Target, failure), hint)
}

// addHint keeps the cause's hint, which says what to mend, before one that says where the migration stands.
func addHint(err *diag.Error, hint string) error {
	if err.Hint != "" {
		hint = err.Hint + "; " + hint
	}
	return err.WithHint("%s", hint)
}

func callOff(ctx context.Context, s *session.Session) error {
	m, err := restore(ctx, s, s.State.Migration)
	if err != nil {
		return err
	}
	return execute(ctx, s, m.reversal(ctx, s), nil)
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
		err = s.Transact(ctx, p.After[last:])
	}
	if err != nil {
		return err
	}
	return s.Load(ctx)
}
