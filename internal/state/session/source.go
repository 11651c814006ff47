package session

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// OpenSource checks the address of a source table's own database.
// That never gets the flow's password, which is another server's.
func OpenSource(open engine.Opener, address string, options engine.Options) (*engine.DB, error) {
	db, err := open(address, engine.Options{
		ReadOnly: true, Home: options.Home, Wait: options.Wait, MemoryLimit: options.MemoryLimit, Note: options.Note,
		CallerPID: options.CallerPID,
	})
	return db, ExplainSource(err)
}

// ExplainSource says that an error is that of the source's database. Nil stays nil.
func ExplainSource(err error) error {
	if err == nil {
		return nil
	}
	failure := diag.Connection.Errorf("the source's database: %w", err)
	if strings.Contains(failure.Hint, "SCD2C_DB") { // those variables are for the flow's database
		return failure.WithHint("check the source's address; " +
			"a password goes into its URL, percent-encoded, or into a file that ?password_file= names")
	}
	return failure
}

// sourceDB is the database that source.db or source.db_env names. It is not connected to yet.
func (s *Session) sourceDB() (_ *engine.DB, err error) {
	if source := s.Spec.Settings.Source; s.source == nil {
		var address string
		address, err = source.Address()
		if err != nil {
			return nil, err
		}
		options := s.Options
		options.Home = []*ir.Table{schema.Foreign(source.Table)}
		s.source, err = OpenSource(s.Open, address, options)
	}
	return s.source, err
}

// CloseSource ends the connections that sourceDB keeps for reuse.
func (s *Session) CloseSource() {
	if s.source != nil {
		_ = s.source.Close() // it was only read
		s.source = nil
	}
}

// WithSource runs f on a connection to the database that has source.table: the session's, or one of its own.
func (s *Session) WithSource(ctx context.Context, f func(*engine.Conn) error) error {
	if read := f; s.Spec.Settings.Source.RowSecurity {
		f = func(c *engine.Conn) error {
			if err := c.Exec(ctx, ir.RowSecurity{Applies: true}); err != nil {
				return err
			}
			return cmp.Or(read(c), c.Exec(ctx, ir.RowSecurity{}))
		}
	}
	if !s.Spec.Settings.Source.Elsewhere() {
		return f(s.Conn)
	}
	db, err := s.sourceDB()
	if err != nil {
		return err
	}
	return ExplainSource(db.With(ctx, f))
}

// SourceColumns are those of source.table, wherever it is.
func (s *Session) SourceColumns(ctx context.Context) (columns []value.Column, err error) {
	err = s.WithSource(ctx, func(c *engine.Conn) error {
		columns, err = c.Columns(ctx, s.Spec.Settings.Source.Table)
		return err
	})
	return columns, err
}

// SourceName names source.table for good: with its database, without any secret,
// and the same from every working folder.
func (s *Session) SourceName() (string, error) {
	source := s.Spec.Settings.Source
	if !source.Elsewhere() {
		return source.Table.String(), nil
	}
	db, err := s.sourceDB()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s in %s", source.Table, db.FullName()), nil
}
