// Package dblog says what package capture needs of a database's log. Packages wal and binlog each implement it.
package dblog

import (
	"context"
	"time"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
)

// Server is a source database. Its methods are safe for concurrent use, and each connects as it needs to.
// An error that may pass, such as a lost connection or a busy slot, is marked for a retry.
//
// Name stands for the flows that share the log. It names their slot and publication, where there are such things,
// and has only a-z, 0-9 and _.
type Server interface {
	// ID tells this database from all others, and outlasts a failover if it can.
	ID(ctx context.Context) (string, error)
	// Inspect describes a table as it is now. It refuses one whose changes the log would not tell whole, for some keys,
	// and says which statements would mend the settings, the account or the table. It changes nothing.
	Inspect(ctx context.Context, name string, table flow.TableName, keys []string) (Table, error)
	// Compare refuses two values of Table.State between which rows may have changed that the log did not carry.
	// Truncated says that the log may have carried a truncate in between.
	Compare(table flow.TableName, before, now string, truncated bool) error

	// Copy first makes sure that the log is kept, and has the table; a slot that is lost is made anew.
	// With no name it keeps nothing, and changes nothing. It gives the rows of one moment, in bounded memory, perhaps
	// followed by changes to them. The log after Snapshot.Position has all later changes.
	Copy(
		ctx context.Context, name string, table flow.TableName, keys []string, each func(*Change) error,
	) (Snapshot, error)
	// End is where the log ends now. A Stream reaches it soon, even if nothing more is written.
	End(ctx context.Context) (Position, error)
	// Check refuses a position from which the log is no longer whole, with ErrLost.
	Check(ctx context.Context, name string, from Position) error
	// Stream gives what was committed after a position, in order, until ctx ends or it fails.
	// It keeps its connection alive however long the Listener takes, and tries nothing again.
	Stream(ctx context.Context, name string, from Position, tables []flow.TableName, to Listener) error

	// KeepsLog reports whether it holds its log for readers. Its ID then outlasts a failover.
	KeepsLog() bool
	// Release lets the server drop its log up to a position, while no Stream is running.
	Release(ctx context.Context, name string, upTo Position) error
	// Retention says what the server keeps, for a reader that is at a position.
	Retention(ctx context.Context, name string, at Position) (Retention, error)
	// Leave takes a table out of what is kept, or with the zero table drops all that has the name.
	Leave(ctx context.Context, name string, table flow.TableName) error

	Parse(text string) (Position, error)
	Close() error
}

// Position is the transactions up to some point of a log. It is never changed once made.
type Position interface {
	String() string
	// Has reports whether it includes all of another.
	Has(Position) bool
	// Earliest is what both have, and Latest what either has.
	Earliest(Position) Position
	Latest(Position) Position
}

// Table is a source table.
type Table struct {
	Schema     string         // so that every account finds the same table
	Columns    []value.Column // those that the log carries
	PrimaryKey []string
	// State is stored, and is all that Compare needs: what the table is, its partitions, files and column types.
	State string
}

// Snapshot is the moment of a copy.
type Snapshot struct {
	Table
	Position Position
	Time     time.Time // by the source's clock
}

// Listener hears of a log. An error from it ends the Stream.
type Listener interface {
	Change(*Change) error
	// Refuse says that the open transaction has done something to a table that cannot be followed.
	// The stream goes on, for the other tables.
	Refuse(table flow.TableName, why error)

	// Savepoint and RollbackTo are for a log that has rows which were undone. No name is the transaction's start.
	Savepoint(name string)
	RollbackTo(name string) error
	// Commit ends each transaction, whatever its tables. It also tells how far a quiet log has come.
	Commit(Commit) error

	// Released is how far the server may drop its log, or nil. It is safe for concurrent use.
	// A Stream tells the server from time to time, and once more as it ends.
	Released() Position
}

// Commit is the end of a transaction.
type Commit struct {
	ID       Position // a position Has this if it includes the transaction
	Position Position // all up to and with it
	Time     time.Time
}

// Change is one row's. It is valid only during the call.
type Change struct {
	Table  flow.TableName // as the caller named it
	Action record.Action
	// Shape has the table's columns at that time. It is never changed, and is the same pointer until they change.
	Shape *Shape
	// New is the row after an upsert. Old is a deleted row, or an updated one if the log has it; it has at least the
	// columns of the replica identity.
	New, Old []Value
	// Identity has the columns of a replica identity that is not the whole row, at least whenever that is another.
	// An update that changes none of them may come without Old.
	Identity []string
	// PrimaryKey is the table's at that time, and empty if it had none. It is nil if the log does not tell.
	PrimaryKey []string
}

// Shape names the Values of a row. Each type is the one that engine.Conn.Describe gives, where the log tells enough.
type Shape struct{ Columns []value.Column }

// Value is the same from a copy and from the log, and as a read of source.table would give it.
//
// Its text is true or false for a boolean, and the bytes of a blob. Dates and times are in ISO order, and an instant
// has an offset. What no type of scd2c holds, such as infinity or a zero date, is as the database spells it.
type Value struct {
	Text  string
	State State
}

// State says whether a Value has a text.
type State uint8

// The states.
const (
	Null State = iota
	Given
	Unchanged // the log leaves out a large value that is as before; in Old, a column that it does not carry
)

// Retention is the cost to a source of the log that a reader has yet to take.
type Retention struct {
	Behind int64 // bytes of log after the reader's position; -1 if the server does not tell
	Held   int64 // bytes that the server keeps only for the slot; 0 where it keeps nothing for readers
	Left   int64 // bytes that may yet be written before the slot is lost; -1 for no limit
	// Expires is how long the server keeps its log whatever its readers do, or 0.
	Expires time.Duration
}
