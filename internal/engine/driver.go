package engine

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// Driver is all that differs between the ways to reach a database. Each lives in a package below this one.
type Driver interface {
	// Name is the database's address without any secret.
	Name() string
	Close() error
	Connect(ctx context.Context) (*Link, error)
	// File is the path of an embedded database, or "" for one in memory.
	File() (path string, embedded bool)

	NewEncoder(d emit.Dialect, t *ir.Table) Encoder
	// Describe lists the columns of a user's table, or none if there is no such table.
	Describe(ctx context.Context, c *Conn, t *ir.Table) ([]Column, error)
	// Cell spells a value that database/sql scanned, in a form that value.Parse takes.
	Cell(scanned any, t value.Type) string
	// Explain makes a diag.Error of a failure that it knows, and returns any other as it is.
	Explain(err error) error
}

// Link is one open connection.
type Link struct {
	Conn    *sql.Conn
	Dialect emit.Dialect
	Ready   bool // it has the dialect's session settings already
	// Watch returns the context for one statement, and a function to call when that has ended. It may be nil.
	Watch func(ctx context.Context) (context.Context, func())
	Close func(reusable bool) error
}

// IdleConnections is how many a pool keeps, since each sink takes one several times for each batch.
const IdleConnections = 8

// Release gives a connection back to its pool, or closes it for good.
func Release(conn *sql.Conn, reusable bool) error {
	if !reusable {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // which takes it out of the pool
	}
	if err := conn.Close(); !errors.Is(err, sql.ErrConnDone) {
		return err
	}
	return nil
}

// Encoder writes rows to a file in the form that its engine loads fastest, and loads that file.
type Encoder interface {
	Encode(dst []byte, row []value.Value) []byte
	Load(ctx context.Context, c *Conn, file *scratch.File) error
}

// Concealer is a Driver whose usual Encoder puts rows into the text of statements, and which has another
// for Options.Conceal.
type Concealer interface {
	NewConcealingEncoder(d emit.Dialect, t *ir.Table) Encoder
}

// ParquetReader is a Driver whose engine can read a local Parquet file by itself.
type ParquetReader interface {
	// ParquetRows is what follows FROM to read the file with the column ParquetRow, or "" if the path rules that out.
	ParquetRows(d emit.Dialect, path string) string
	// Unstorable is the condition that a text has a NUL, or that a text or a blob has more than maxBytes.
	Unstorable(operand string, kind value.Kind, maxBytes int) string
}

// MemoryWorker is the Driver of an engine whose capabilities have WorkInMemory.
type MemoryWorker interface {
	// WorkInMemory is the setting that says where the work tables go that are made after it.
	WorkInMemory(on bool) string
}

// Compacter is the Driver of an engine on which each write adds files to a table.
type Compacter interface {
	// Compact is the statements that join a table's small files. Own is set if no user reads the table.
	Compact(table string, own bool) []string
}
