package ir

import "time"

// Capabilities is what an engine can do. Shared code asks these, and never for an engine's name.
type Capabilities struct {
	// Transactions is set if writes to several tables commit as one. Without them, package staged runs every step,
	// and a commit is claimed first and then applied table by table. An engine that has them needs the next three too.
	Transactions bool
	// TemporaryTables is set if work tables end with their session. Without them they are real, and must be dropped.
	TemporaryTables bool
	// Variables is set if a session can keep a value. Without them a script keeps each in a table of one row.
	Variables bool
	// Locks is set if a writer can keep others out. Without them, of two writers only the first to commit succeeds.
	Locks bool

	// Catalogs is set if it can read a table of another catalog.
	Catalogs bool
	// FoldsNames is set if the engine stores every name in small letters.
	FoldsNames bool
	// Indexes is set if the engine finds rows by their key, in its catalog too, where another scans the table.
	Indexes bool
	// HashJoins is set if two large tables join well without an index, also in a full outer join.
	HashJoins bool
	// LooseText is set if other tables usually compare text without regard to case.
	LooseText bool
	// Enums is set if a column's type can list its values.
	Enums bool
	// SkipsBlocks is set if a scan passes over the blocks whose least and greatest values rule them out.
	// Rows are then written in order.
	SkipsBlocks bool
	// SkipsFiles is set if a statement passes over the files whose statistics a constant rules out. The engine logs
	// those for good, and so has them only for a table's Bounded columns and its Bucket.
	SkipsFiles bool
	// MergesByName is set if a * in a Merge stands for all the table's columns, each from the one of its name.
	MergesByName bool
	// RowID names a hidden column that identifies a row throughout a transaction, if there is one.
	RowID string
	// RowAddress names a hidden column that says where a row is stored, until the row changes, if there is one.
	RowAddress string
	// WritesInQueries is set if one statement can write several tables, from a WITH. Such an engine has lateral joins.
	WritesInQueries bool
	// WalksKeys is set if a look-up whose bounds come from another table's rows reads all the index entries of its key.
	WalksKeys bool
	// ReopensWorkTables is set if one statement may use a work table twice.
	ReopensWorkTables bool
	// CostlyPartitions is set if PARTITION BY takes milliseconds, however few the rows are.
	CostlyPartitions bool
	// BareOffsets is set if LAG and LEAD refuse a window that has a ROWS clause.
	BareOffsets bool
	// SerialWindows is set if a window without partitions sends all rows through one task, as a limit does those that
	// it keeps, and the engine can number them in parallel if it may leave gaps.
	SerialWindows bool
	// MovesInSteps is set if a Move to another schema makes an empty table unless there is one, replaces its rows, and
	// drops the old one, each by itself. If it stops, the one of the two that has more rows is whole.
	MovesInSteps bool
	// WorkInMemory is set if work tables can be made in a memory of limited size,
	// where they are faster and are not rolled back.
	WorkInMemory bool
	// DirtyReads is set if a query can ask to see rows that are not committed yet.
	DirtyReads bool
	// RowSecurity is set if policies can hide a table's rows from an account.
	RowSecurity bool
	// RowsAsText is set if rows can be loaded only in a statement's text, which servers keep and show.
	RowsAsText bool
	// MostColumns is the most that a table can have, or 0 for any number.
	MostColumns int
	// TransactionRows is the most input rows that one transaction should take, or 0 for any number.
	TransactionRows int64
	// LongestSession is set if a session must not live on. A run then connects again, between two
	// batches, once it is that old or has applied TransactionRows rows.
	LongestSession time.Duration
}
