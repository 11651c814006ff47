package schema

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// The hidden key of a mirror, and the key of its receipts.
var (
	MirrorRow  = hidden("row", ir.Digest)
	ReceiptPID = ir.Col("pid", value.Varchar(128))
)

// Mirror is the tables of a sink that copies a table to another database.
type Mirror struct {
	name     flow.TableName
	Receipts *ir.Table
}

// NewMirror lays out the mirror with the given name.
func NewMirror(name flow.TableName) Mirror {
	return Mirror{name, &ir.Table{Schema: name.Schema, Name: companion(name.Name, "pids"), Guarded: true,
		Key: []string{ReceiptPID.Name}, Columns: ir.Required(ReceiptPID, LedgerBatch)}}
}

// Table is the copy. Each type is as wide as it can be, so that widening a column needs no change here.
func (m Mirror) Table(columns []value.Column) *ir.Table {
	wide := make(ir.Tuple, len(columns))
	for i, c := range columns {
		switch c.Type.Length = 0; c.Type.Kind {
		case value.Int:
			c.Type = ir.BigInt
		case value.Decimal:
			c.Type.Precision = value.MaxPrecision
		}
		wide[i] = ir.Col(c.Name, c.Type)
	}
	return &ir.Table{Schema: m.name.Schema, Name: m.name.Name, Key: []string{MirrorRow.Name},
		Columns: append(ir.Optional(wide...), ir.Required(MirrorRow)...)}
}

// Incoming is the work table for one pid: the columns, the row's id, and whether the row remains.
func (m Mirror) Incoming(columns []value.Column) *ir.Table {
	t := m.Table(columns)
	return WorkTable("incoming", "the changes of one pid", t.Key, slices.Concat(t.Columns, ir.Required(Entering)))
}
