package engine

import (
	"context"
	"errors"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/retry"
)

// DefaultWait is how long a command waits for another process, unless told otherwise.
const DefaultWait = 10 * time.Second

// Options say how to use a database.
type Options struct {
	// ReadOnly never creates or changes an embedded database, and lets other readers in.
	ReadOnly bool
	// InMemoryIfMissing stands an empty database in for an embedded one that does not exist.
	InMemoryIfMissing bool
	// Password is used for a URL that holds none.
	Password string
	// UsesEnvironment lets a driver take a login from its own variables. An address that a spec names gets none.
	UsesEnvironment bool
	// Home is some tables. The schema of the first that exists along a search path is that of all names without one.
	Home []*ir.Table
	// Conceal keeps loaded rows out of the text of statements, which servers record.
	Conceal bool
	// MemoryLimit bounds an embedded database's memory, such as "4GB".
	MemoryLimit string
	// Wait is how long to wait for a lock or a locked file.
	Wait time.Duration
	// CallerPID is a process that waits for this one, so that a file which it holds is not waited for.
	CallerPID int
	// RequestLock has a follower that holds the flow's lock pause for this command.
	RequestLock bool
	// LongestSession, if set, stands in for the engine's capability of that name.
	LongestSession time.Duration
	// Note hears of such waits.
	Note func(message string)
	// AfterStatement, if set, is called after each statement that succeeds; its error stands for that statement's.
	AfterStatement func(sql string, took time.Duration) error
}

// Opener is drivers.Open. It is handed down, so that only a program's top links the drivers.
type Opener func(address string, options Options) (*DB, error)

// DB is a database that can be connected to. It is safe for concurrent use.
type DB struct {
	driver  Driver
	file    File // the same, or nil for a server
	options Options
}

// New returns the database behind a driver. Package drivers picks the driver for an address.
func New(driver Driver, options Options) *DB {
	if options.Note == nil {
		options.Note = func(string) {}
	}
	file, _ := driver.(File)
	return &DB{driver, file, options}
}

// Name is the database's address without any secret.
func (db *DB) Name() string { return db.driver.Name() }

// FullName is Name, with a file's whole path.
func (db *DB) FullName() string {
	if db.Embedded() && db.file.Path() != "" {
		return db.file.Path()
	}
	return db.Name()
}

// Close ends the connections that are kept for reuse.
func (db *DB) Close() error { return db.driver.Close() }

// Embedded reports whether the database is a file that this process opens by itself.
func (db *DB) Embedded() bool { return db.file != nil }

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

// longestPoll is the most time between two looks at something that another process holds.
const longestPoll = 150 * time.Millisecond

// waitForLock repeats attempt while it fails because another process holds something.
func (db *DB) waitForLock(ctx context.Context, what string, attempt func() error) error {
	began, noted := time.Now(), false
	for {
		err := attempt()
		held, waited := errors.Is(err, ErrFileLocked) || errors.Is(err, ErrBusy), time.Since(began)
		if !held || waited >= db.options.Wait {
			return err
		}
		if holder := diag.From(err).HolderPID; holder != 0 && holder == db.options.CallerPID {
			return err
		}
		if !noted && waited > time.Second {
			noted = true
			db.options.Note("waiting for another process to release " + what)
		}
		if err := retry.Sleep(ctx, min(20*time.Millisecond+waited/10, longestPoll)); err != nil {
			return err
		}
	}
}
