package runner

import (
	"context"
	"fmt"

	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/value"
)

func (s *session) restoreMigration(planned *migration) (m lower.Migration, stored bool, err error) {
	from, err := spec.Restore(planned.From)
	if err != nil {
		return m, false, err
	}
	to, err := spec.Restore(planned.To)
	if err != nil {
		return m, false, err
	}
	return lower.NewMigration(s.withSettings(*from), s.withSettings(*to), planned.Renames), s.meaning.JSON() == to.JSON(), nil
}

func (s *session) remainingMigration(ctx context.Context, planned *migration) (ir.Program, error) {
	m, stored, err := s.restoreMigration(planned)
	if err != nil {
		return ir.Program{Target: s.books.LockOf("")}, err
	}
	catalog, err := s.conn.Catalog(ctx, m.Tables()...)
	return m.Program(catalog.Columns, stored, planned.Restart), err
}

// settlement ends the migration that was interrupted. It undoes one that the spec
// no longer asks for, so that a migration that cannot succeed does not hold the flow for good.
func (s *session) settlement(ctx context.Context) (program ir.Program, undoes bool, err error) {
	m, stored, err := s.restoreMigration(s.migration)
	if err != nil || stored || s.stillWanted(m) {
		program, err = s.remainingMigration(ctx, s.migration)
		return program, false, err
	}
	catalog, err := s.conn.Catalog(ctx, m.Tables()...)
	program = m.Undo(catalog.Columns, func(t *ir.Table, name string) value.Type {
		columns, _ := s.conn.Describe(ctx, t) // if this fails, the column is retyped to be sure
		for _, c := range columns {
			if c.Name == name {
				return c.Type
			}
		}
		return value.Type{}
	})
	return program, true, err
}

func (s *session) stillWanted(m lower.Migration) bool {
	next, _, err := s.resolve(findings{renames: s.migration.Renames})
	return err == nil && m.LeadsTo(&next.Meaning)
}

func (s *session) finishMigration(ctx context.Context) error {
	program, undoes, err := s.settlement(ctx)
	if err != nil {
		return err
	}
	if undoes {
		s.notef("calling off the migration that was interrupted, since the spec no longer asks for it")
	}
	return s.carryOut(ctx, program)
}

func (s *session) carryOut(ctx context.Context, program ir.Program) error {
	if err := ir.Verify(program.Before, program.Transaction, program.After); err != nil {
		return err
	}
	err := s.conn.Run(ctx, program.Before, nil)
	if err == nil {
		err = s.transact(ctx, program.Transaction)
	}
	if err == nil {
		err = s.conn.Run(ctx, program.After, nil)
	}
	if err != nil {
		return fmt.Errorf("migrating %s: %w\nhint: no event is lost; remove the cause and run the command again to finish the migration, "+
			"or change the spec back and run it to call the migration off", s.spec.Target, err)
	}
	return s.load(ctx)
}
