// Package engine is the edge to the databases: addresses, connections, locks and bulk loads.
//
// Statements of ir go in and canonical values come out, so no other package
// sees a driver or its types. The only SQL written here is what has no part in a
// flow's meaning: loading rows, and asking an engine about itself.
//
// DuckDB needs cgo. Without it the package still builds, and says so when given a file.
package engine

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/emit"
	"github.com/scd2c/scd2c/internal/fault"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// Options say how to use a database.
type Options struct {
	// ReadOnly never creates or changes a DuckDB file, and lets other readers in.
	ReadOnly bool
	// InMemoryIfMissing stands an empty database in for a DuckDB file that does not exist.
	InMemoryIfMissing bool
	// Password is used for a URL that holds none.
	Password string
	// MemoryLimit bounds DuckDB's memory, such as "4GB".
	MemoryLimit string
	// Wait is how long to wait for a lock or a locked file.
	Wait time.Duration
	// Note hears of such waits.
	Note func(message string)
	// AfterStatement, if set, is called after each statement that succeeds; its error stands for that statement's.
	AfterStatement func(sql string, took time.Duration) error
}

// DB is a database that can be connected to. It is safe for concurrent use.
type DB struct {
	backend
	options Options
}

// backend is what differs between the drivers.
type backend interface {
	// Name is the database's address without any secret.
	Name() string
	Close() error

	connect(ctx context.Context) (*link, error)
	// lockFile is the path of an embedded database, or "" for one that no other process can write.
	lockFile() (path string, embedded bool)
	newEncoder(d emit.Dialect, t *ir.Table) encoder
	describe(ctx context.Context, c *Conn, t *ir.Table) ([]Column, error)
	// cell spells a value that the driver scanned, in a form that value.Parse takes.
	cell(scanned any, t value.Type) string
}

// link is one open connection.
type link struct {
	*sql.Conn
	dialect emit.Dialect
	// watch returns the context for one statement, and a function to call when that has ended.
	watch func(ctx context.Context) (context.Context, func())
	close func(reusable bool) error
}

// Open checks an address: a DuckDB file's path, or a server's URL. It does not connect.
func Open(address string, options Options) (*DB, error) {
	if options.Note == nil {
		options.Note = func(string) {}
	}
	var b backend
	var err error
	switch scheme, _, isURL := strings.Cut(address, "://"); {
	case address == "":
		err = fault.Usagef("no database is named\nhint: %s", addressForms)
	case isURL:
		b, err = openServer(strings.ToLower(scheme), address, options)
	case looksLikeDSN.MatchString(address):
		err = fault.Usagef("the database's address is neither a path nor a URL\nhint: %s", addressForms)
	default:
		b, err = openFile(address, options)
	}
	if err != nil {
		return nil, err
	}
	return &DB{b, options}, nil
}

// Embedded reports whether the database is a DuckDB file.
func (db *DB) Embedded() bool {
	_, embedded := db.lockFile()
	return embedded
}

// Connect opens a connection with the settings that plans rely on.
func (db *DB) Connect(ctx context.Context) (*Conn, error) {
	c := &Conn{db: db}
	if err := c.resume(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// With runs f on a connection of its own.
func (db *DB) With(ctx context.Context, f func(*Conn) error) error {
	c, err := db.Connect(ctx)
	if err != nil {
		return err
	}
	if err := f(c); err != nil {
		_ = c.Close() // f's error says more
		return err
	}
	return c.Close()
}

// Pause waits, unless ctx ends first.
func Pause(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// LongestPoll is the most time between two looks at something that another process holds.
const LongestPoll = 150 * time.Millisecond

// patiently repeats attempt while it says that something is held by another process.
func (db *DB) patiently(ctx context.Context, what string, attempt func() (held bool, err error)) error {
	began, noted := time.Now(), false
	for {
		held, err := attempt()
		waited := time.Since(began)
		if !held || waited >= db.options.Wait {
			return err
		}
		if !noted && waited > time.Second {
			noted = true
			db.options.Note("waiting for another process to release " + what)
		}
		if err := Pause(ctx, min(20*time.Millisecond+waited/10, LongestPoll)); err != nil {
			return err
		}
	}
}
