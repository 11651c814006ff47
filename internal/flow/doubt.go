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
	// SharedAfterInsert is SharedKey where the key's last change is known to be an insert of the same transaction.
	SharedAfterInsert Doubt = "inserted"
	// SnapshotEnd is the truncate that ends a connector's snapshot. It refuses the batch if it would delete a row.
	SnapshotEnd Doubt = "snapshot"
)
