package ir

// Capabilities is what an engine can do. Shared code asks these, and never for an engine's name.
type Capabilities struct {
	// Indexes is set if the engine finds rows by their key, in its catalog too, where another scans the table.
	Indexes bool
	// Enums is set if a column's type can list its values.
	Enums bool
	// TransactionRows is the most input rows that one transaction should take, or 0 for any number.
	TransactionRows int64
}
