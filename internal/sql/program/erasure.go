package program

import (
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Erased stands where a text has been erased. No reader takes it for a record.
const Erased = "(erased)"

// Erasure is what forget takes out of a flow.
type Erasure struct {
	Keys    [][]value.Value
	BadRows []HeldRow
	// Contexts has, by their names among the positions, those that lose what only the erased rows needed.
	Contexts map[string]string
	Catalog  Catalog
}

// HeldRow is a bad row whose record holds one of the keys, whatever digest it was stored with.
type HeldRow struct {
	Table          *ir.Table
	Batch, Arrival int64
	Key            int // its index among the keys
	// Shared is set if the row may be another key's. It then stays, without its text.
	Shared bool
}

// Count is how many of the BadRows are of one table and one of the keys.
func (e Erasure) Count(table *ir.Table, key int) (rows int64) {
	for _, row := range e.BadRows {
		if row.Table.Name == table.Name && row.Key == key {
			rows++
		}
	}
	return rows
}
