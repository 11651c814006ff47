package session

import (
	"context"
	"slices"
	"sync"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Script prints a program for the session's engine.
func (s *Session) Script(p ir.Program) string { return emit.Script(s.Conn.Dialect(), p) }

// Queries prints steps that only read, without a lock or settings, for use in other SQL.
func (s *Session) Queries(steps ...ir.Step) string { return emit.Queries(s.Conn.Dialect(), steps) }

// Prepare runs steps outside a transaction. It makes no table or schema that exists, and drops none that does not,
// since the account may lack the right to.
func (s *Session) Prepare(ctx context.Context, steps []ir.Step) error {
	tables := []*ir.Table{s.Meta.Flow, s.Meta.WriterLock()} // which show that their schemas exist
	for _, step := range steps {
		if create, ok := step.Statement.(ir.Create); ok && !create.Table.Work {
			tables = append(tables, create.Table)
		} else if drop, ok := step.Statement.(ir.Drop); ok {
			tables = append(tables, drop.Table)
		}
	}
	if len(tables) == 2 && !slices.ContainsFunc(steps, makesSchema) {
		return s.Conn.Run(ctx, steps, nil)
	}
	catalog, err := s.Conn.Recall(ctx, tables...)
	if err != nil {
		return err
	}
	return s.Conn.Run(ctx, slices.DeleteFunc(slices.Clone(steps), func(step ir.Step) bool {
		switch statement := step.Statement.(type) {
		case ir.Create:
			return !statement.Table.Work && catalog.Has(statement.Table)
		case ir.Drop:
			return !catalog.Has(statement.Table)
		case ir.CreateSchema:
			isInIt := func(t *ir.Table) bool { return t.Schema == statement.Name && catalog.Has(t) }
			return slices.ContainsFunc(tables, isInIt)
		}
		return false
	}), nil)
}

func makesSchema(step ir.Step) bool {
	_, is := step.Statement.(ir.CreateSchema)
	return is
}

// Making keeps the flows of one process from making the same schema, table or index at once, which fails one of them.
var Making sync.Mutex

// Ensure makes a stored table unless it exists.
func (s *Session) Ensure(ctx context.Context, t *ir.Table) error {
	return s.Prepare(ctx, []ir.Step{ir.Prepare.Step(ir.Create{Table: t}, "%s", t.Purpose)})
}

// Transact runs steps as one transaction.
func (s *Session) Transact(ctx context.Context, steps []ir.Step) error {
	if len(steps) == 0 {
		return nil
	}
	return s.Conn.Transaction(ctx, func() error { return s.Conn.Run(ctx, steps, nil) })
}

// Execute runs a whole program.
func (s *Session) Execute(ctx context.Context, p ir.Program) error {
	if err := ir.Verify(p.Before, p.Transaction, p.After); err != nil {
		return err
	}
	if err := s.Prepare(ctx, p.Before); err != nil {
		return err
	}
	if err := s.Transact(ctx, p.Transaction); err != nil {
		return err
	}
	return s.Conn.Run(ctx, p.After, nil)
}

// Rehearse runs a program's transaction, calls look, and rolls back unless look commits.
// The rows of queries go to found.
func (s *Session) Rehearse(ctx context.Context, p ir.Program, found engine.RowFunc, look func() error) error {
	defer s.Conn.Rollback()
	if err := s.Prepare(ctx, p.Before); err != nil {
		return err
	}
	if err := s.Conn.Begin(ctx); err != nil {
		return err
	}
	if err := s.Conn.Run(ctx, p.Transaction, found); err != nil || look == nil {
		return err
	}
	return look()
}

// Picker says whether a table of a stored flow is wanted.
type Picker func(live *schema.Layout, t *ir.Table) bool

// Scratch makes scratch tables for a flow, and copies into them those of the stored flow's that wanted picks.
func (s *Session) Scratch(ctx context.Context, f flow.Flow, wanted Picker) (*schema.Layout, error) {
	f.Logged, f.Sinks, f.Aggregates = false, nil, slices.Clone(f.Aggregates)
	for i := range f.Aggregates {
		f.Aggregates[i].Logged = false
	}
	scratch := schema.NewScratch(&f)
	steps := compiler.For(scratch).Setup()
	if s.State.KeepsForgotten() {
		wanted = func(live *schema.Layout, t *ir.Table) bool { return t == live.Meta.Forgotten }
	}
	if (s.State.HasBatches() || s.State.KeepsForgotten()) && wanted != nil {
		live := schema.New(s.StoredFlow())
		catalog, err := s.Conn.Catalog(ctx, live.Owned()...)
		if err != nil {
			return nil, err
		}
		isCopied := func(t *ir.Table) bool { return catalog.Has(t) && wanted(live, t) }
		steps = append(steps, compiler.For(scratch).CopyFrom(live, isCopied)...)
	}
	return scratch, s.Conn.Run(ctx, steps, nil)
}
