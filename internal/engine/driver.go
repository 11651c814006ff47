package engine

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"time"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/plan"
)

// Driver is all that differs between the ways to reach a database. Each lives in a package below this one.
type Driver interface {
	// Name is the database's address without any secret.
	Name() string
	Close() error
	Connect(ctx context.Context) (*Link, error)
	// Explain makes a diag.Error of a failure that it knows, and returns any other as it is.
	Explain(err error) error
	// Encode appends a row to dst, as one line in the form that the engine loads fastest.
	Encode(dst []byte, s *Spool, row []value.Value) []byte
	// Load inserts those lines into the spool's table.
	Load(ctx context.Context, c *Conn, s *Spool) error
	// Describe is the query for the columns of a user's table, in order: the name, the type, whether it is in the
	// primary key, and whether it holds instants though its type has no zone.
	Describe(d emit.Dialect, t *ir.Table) string

	// Defaults answers the rest, for an engine that has no such need or means.

	// Stream runs a query whose outputs are texts and blobs, without holding all rows in memory.
	Stream(ctx context.Context, c *Conn, query string, types []value.Type, each func([]value.Value) error) error
	// ResultType spells a type as Describe would, from its name in a result, in small letters.
	ResultType(reported string) (declared string, inUTC bool)
	// MayGainRows is Conn.MayGainRows.
	MayGainRows(ctx context.Context, c *Conn, values ir.Relation) (bool, error)
	// Dependents is the query for what keeps a table, or only a column of it, from being dropped or retyped:
	// each object's name, and the column that it reads. It is empty if nothing can.
	Dependents(d emit.Dialect, t *ir.Table, whole bool) string
	// SchemasWith is Conn.SchemasWith.
	SchemasWith(ctx context.Context, c *Conn, tables []*ir.Table) ([]string, error)
	// IsTable is a query that has a row if a name is that of a table which holds its own rows.
	IsTable(d emit.Dialect, t *ir.Table) string
	// These answer Conn.Catalog, Conn.Describe and Conn.ViewDefinition. Some engines show those only by commands.
	ListColumns(ctx context.Context, c *Conn, tables []*ir.Table) (Catalog, error)
	ListTypes(ctx context.Context, c *Conn, t *ir.Table) ([]Column, error)
	ListView(ctx context.Context, c *Conn, t *ir.Table) (string, error)
	// Tables is staged.Database's.
	Tables(ctx context.Context, c *Conn, t *ir.Table, prefix string) ([]string, error)
	// WorkInMemory is the setting that says where later work tables go, on an engine with that capability.
	WorkInMemory(on bool) string
	// Compact is the statements that join a table's small files. Own is set if no user reads the table.
	Compact(table string, own bool) []string
	// Purge rewrites the files that hold the tables, if deleted rows would stay in them for good.
	// It may fail with ErrFileLocked.
	Purge(ctx context.Context, c *Conn, tables []*ir.Table) error
}

// Defaults is embedded by each driver.
type Defaults struct{}

func (Defaults) MayGainRows(context.Context, *Conn, ir.Relation) (bool, error) { return false, nil }
func (Defaults) Dependents(emit.Dialect, *ir.Table, bool) string               { return "" }
func (Defaults) ResultType(reported string) (string, bool)                     { return reported, false }
func (Defaults) WorkInMemory(bool) string                                      { return "" }
func (Defaults) Compact(string, bool) []string                                 { return nil }
func (Defaults) Purge(context.Context, *Conn, []*ir.Table) error               { return nil }

func (Defaults) Stream(ctx context.Context, c *Conn, q string, t []value.Type, each func([]value.Value) error) error {
	return c.querySQL(ctx, q, t, each)
}

// File is the Driver of an embedded database. Only one process can have it open, for all of its connections.
type File interface {
	// Path is "" for a database in memory.
	Path() string
	// Held is how long this process has had the file without a Gap, or 0 after one.
	Held() time.Duration
	// Renew starts that count again.
	Renew()
	// Vacuum is the setting that says whether saving the file also joins its small and its thinned blocks.
	// In steps, it joins only a few of them, in bounded memory.
	Vacuum(on, inSteps bool) string
	// Shed gives back the memory that caches the file's blocks, if that is within some bytes and has no other user.
	Shed(ctx context.Context, least, most int64) error
	// ReadParquet is a query for the outputs of a Parquet file, and one that has a row if Conn.ViewParquet must
	// not use it. Both are empty if the engine cannot read the file.
	ReadParquet(d emit.Dialect, path string, outputs []ir.Output, irregular ir.Expr, maxBytes int) (rows, faults string)
}

// Server is embedded by the driver of a server.
type Server struct {
	Defaults
	Pool *sql.DB
	name string
}

// idleConnections is how many a pool keeps, since each sink takes one several times for each batch.
const idleConnections = 8

// NewServer takes an address without any secret.
func NewServer(name string, pool *sql.DB) Server {
	pool.SetMaxIdleConns(idleConnections)
	return Server{Pool: pool, name: name}
}

func (s Server) Name() string { return s.name }
func (s Server) Close() error { return s.Pool.Close() }

// Link is one open connection.
type Link struct {
	Conn    *sql.Conn
	Dialect plan.Dialect
	Ready   bool // it has the dialect's session settings already
	// Prepares is set if it pays to prepare a statement, and that then reads each variable and table as it is by then.
	Prepares bool
	// TakesSeveral is set if one text may hold several statements.
	TakesSeveral bool
	// Watch returns the context for one statement, and a function to call when that has ended. It may be nil.
	Watch func(ctx context.Context) (context.Context, func())
	// Close, if set, takes the place of Release.
	Close func(reusable bool) error

	surveyed Catalog // see Conn.Survey
}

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
