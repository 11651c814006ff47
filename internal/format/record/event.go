package record

import (
	"path"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Action is what a change-capture message says happened to a row.
type Action string

// The actions.
const (
	Upsert   Action = "upsert"
	Delete   Action = "delete"
	Truncate Action = "truncate"
)

// Event is what a change-capture message says about its row.
type Event struct {
	Action Action
	Table  string      // database.table, or database.schema.table; empty if the message names none
	Time   value.Value // the commit time, a timestamptz
	Stamp  *Stamp      // valid until the next record is read; nil for a message that could not be read

	// Suspects names the fields whose values Debezium may have made up: the fillers of a delete, and the
	// NULLs that an update has for large arrays.
	Suspects  []string
	HasSchema bool // a schema has narrowed those down
	HasValues bool // of a delete: the row has its values too, as far as the message gives them
}

// IsTable reports whether source.only_table matches a table, as Event.Table spells it.
func IsTable(only, table string) bool {
	names := strings.Split(strings.ToLower(table), ".")
	last := len(names) - 1
	spellings := []string{strings.ToLower(table), names[last]}
	for _, outer := range names[:last] {
		spellings = append(spellings, outer+"."+names[last])
	}
	only = strings.ToLower(only)
	for _, spelling := range spellings {
		matches, _ := path.Match(only, spelling)
		if matches || only == spelling || strings.HasSuffix(spelling, "."+only) {
			return true
		}
	}
	return false
}

// Doubt is what may be wrong with a row.
type Doubt struct {
	Kind   flow.Doubt
	Column int   // its index in Config.Columns, for a doubt about one column
	Insert int64 // for flow.SharedAfterInsert, the insert's LSN; for flow.Moved, a number for the source's row
}

// Log is a kind of log position. The values are stored.
type Log string

// The logs. A message without a position has the empty one.
const (
	Binlog    Log = "binlog" // of MySQL and MariaDB: file, offset, row
	WAL       Log = "wal"    // of PostgreSQL: the last commit before the change, and the change
	SQLServer Log = "sqlserver"
	Oracle    Log = "oracle"
	TiDB      Log = "tidb"
	MongoDB   Log = "mongodb"
	Counted   Log = "counted"  // by package capture: the copy, and the transaction after it
	Unplaced  Log = "unplaced" // a snapshot row that has no position, and comes before every change
)

// Stamp is all that a message says of its place in the source's log.
type Stamp struct {
	Log       Log
	Position  [3]int64  // in that log, compared left to right
	Committed time.Time // zero if the message has no time
	Sent      time.Time // when the producer read it, if the message says
	Server    Server
	// Queued and Batch are when Canal took the message from the log, and in which of its batches.
	Queued time.Time
	Batch  int64
	// Began is set if Committed is only when the statement began.
	Began bool
	// Before and After are checksums of the row, or 0 for none.
	// Only a message that its position may not order has them.
	Before, After uint32
	HasBefore     bool
	// Transaction is the number in the GTID, or 0.
	Transaction int64

	Insert      bool
	Snapshot    bool // the row was read from the table, not from the log
	Incremental bool // such a row, sent among the changes
	Tombstone   bool // a message with a key and no value
	AmongOthers bool // of a tombstone: source.only_table has left out a message before it
	// DDL marks a truncate that may be of any table. A Table that ends in a dot is a whole database.
	DDL bool
	// Marked is set on a snapshot's rows if something shows its end, and Ends on the last. Maxwell has messages
	// without a row for that, and for the start.
	Marked, Starts, Ends bool
	OmitsNulls           bool // the row may lack the columns that are NULL
	Document             bool // its fields differ from row to row
	// NoLastCommit marks the first transaction that a PostgreSQL connector sends.
	NoLastCommit bool
	// CountsRows is set if the position ends in the row's number within a statement.
	CountsRows bool
	// Unnumbered is set if the rows of a statement share the whole position, as without Maxwell's xoffset.
	Unnumbered bool
	// Ignored is set if the message has a position that the flow's recipe does not read.
	Ignored bool
}

// Server says where a change was made. A field that the message lacks is empty. The JSON form is stored.
type Server struct {
	Name string `json:"name,omitempty"` // of the connector, or of the cluster
	ID   string `json:"id,omitempty"`
	GTID string `json:"gtid,omitempty"` // without its number
	File string `json:"file,omitempty"` // the binlog's name, without its number
}
