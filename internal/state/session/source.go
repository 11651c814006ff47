package session

import (
	"cmp"
	"context"
	"crypto/sha256"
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

// ReadsApart reports whether the source table is read on another connection than the flow's.
// A dry run does that for a query, since it is all one transaction, which can write.
func (s *Session) ReadsApart() bool {
	source := s.Spec.Settings.Source
	return source.Elsewhere() || source.Table.Query != "" && s.Access == DryRun && s.Conn.Capabilities().Transactions
}

// WithSource runs f on a connection to the database that has source.table: the session's, or one of its own.
func (s *Session) WithSource(ctx context.Context, f func(*engine.Conn) error) error {
	source := s.Spec.Settings.Source
	read := func(c *engine.Conn) error {
		c.QueryAt = source.QueryAt
		if !source.RowSecurity {
			return f(c)
		}
		if err := c.Exec(ctx, ir.RowSecurity{Applies: true}); err != nil {
			return err
		}
		return cmp.Or(f(c), c.Exec(ctx, ir.RowSecurity{}))
	}
	if !s.ReadsApart() {
		return read(s.Conn)
	} else if !source.Elsewhere() {
		return s.DB.With(ctx, read)
	}
	db, err := s.sourceDB()
	if err != nil {
		return err
	}
	return ExplainSource(db.With(ctx, read))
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
	name := source.Table.String()
	if query := source.Table.Query; query != "" {
		name += fmt.Sprintf(" %.8x", sha256.Sum256([]byte(query)))
	}
	if !source.Elsewhere() {
		return name, nil
	}
	db, err := s.sourceDB()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s in %s", name, db.FullName()), nil
}
