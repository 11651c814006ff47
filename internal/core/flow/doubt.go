package flow

// Doubt is a way in which a row can be wrong that only its key's other events can show.
// A reader raises it, and the plan settles it.
type Doubt string

// The doubts about one column, each with when the row is bad.
const (
	LeftAsBefore Doubt = "as_before" // the key had no value to keep
	LeftOut      Doubt = "left_out"  // the row lacks the column, and the key had a value
	NulledArray  Doubt = "nulled"    // the key had an array so large that the source may have left it out
)

// LostColumn is about a column that no plain record of a batch has, or that a captured table's copy lacks.
const LostColumn Doubt = "lost"

// LeastCleared is how many values a LostColumn must clear to refuse its batch.
// In a feed, a few may well have become NULL, since many producers leave those out.
func (f *Flow) LeastCleared() int64 {
	if f.Snapshots() || f.Source.Captures() {
		return 1
	}
	return 25
}

// The doubts about a whole row.
const (
	// NeedsRow is bad if the key had no row.
	NeedsRow Doubt = "needs_row"
	// PlacedTombstone is never bad, but is moved after the events of its key that came before it.
	PlacedTombstone Doubt = "placed"
	// UnplacedTombstone is bad if the key had a row, and otherwise no event.
	UnplacedTombstone Doubt = "unplaced"
	// SharedKey is a delete with its row's values. Under a deferrable key it may be of a row whose place
	// another has just taken. It is then no event.
	SharedKey Doubt = "shared"
	// SharedAfterInsert is SharedKey where the same transaction is known to have inserted the key.
	SharedAfterInsert Doubt = "inserted"
	// SnapshotEnd is the truncate that ends a connector's snapshot. It refuses the batch if it would delete a row.
	SnapshotEnd Doubt = "snapshot"
)

// UnreadTruncate is about a batch with SharedAfterInsert: another partition may hold a truncate from before the insert.
const UnreadTruncate Doubt = "unread_truncate"

// The doubts about a batch of messages that have no position, and come from a file.
const (
	Unordered Doubt = "unordered" // another file may have a change to a key with the same time
	Overtaken Doubt = "overtaken" // their times are when statements began, so another file's may have committed first
)

// The doubts of a captured log, which leaves out a large value that did not change.
const (
	Unchanged Doubt = "unchanged" // about the batch: some row lacks such a value
	Moved     Doubt = "moved"     // about the delete and the upsert of a change of key that lacks one
)

// LeftOutHint says what to do about a column that messages have begun to lack.
const LeftOutHint = "if the source no longer sends it, as with a generated column, take it out of columns " +
	"or list it in except; " +
	"otherwise set source.absent_fields to as_null, or to unchanged"
