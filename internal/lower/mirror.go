package lower

import (
	"slices"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// Only the batch on its way is ever replayed; older receipts guard against a writer that lost its lock.
const receiptsKept = 10000

var (
	mirrorRow  = reserved("row", digest)
	receiptPID = ir.Col("pid", value.Varchar(128))
)

// Mirror makes the statements of a sink that copies a table.
type Mirror struct {
	name     flow.TableName
	Receipts *ir.Table
}

// NewMirror lays out the mirror with the given name.
func NewMirror(name flow.TableName) Mirror {
	return Mirror{name, &ir.Table{Schema: name.Schema, Name: companion(name.Name, "pids"), Key: []string{receiptPID.Name}, Guarded: true,
		Columns: required(receiptPID, ledgerBatch)}}
}

// Table is the copy. Each type is as wide as it can be, so that widening a column needs no change here.
func (m Mirror) Table(columns []value.Column) *ir.Table {
	wide := make(ir.Tuple, len(columns))
	for i, c := range columns {
		switch c.Type.Length = 0; c.Type.Kind {
		case value.Int:
			c.Type = bigint
		case value.Decimal:
			c.Type.Precision = value.MaxPrecision
		}
		wide[i] = ir.Col(c.Name, c.Type)
	}
	return &ir.Table{Schema: m.name.Schema, Name: m.name.Name, Key: []string{mirrorRow.Name}, Columns: append(optional(wide...), required(mirrorRow)...)}
}

// Incoming is the work table for one pid: the columns, the row's id, and whether the row remains.
func (m Mirror) Incoming(columns []value.Column) *ir.Table {
	t := m.Table(columns)
	return &ir.Table{Name: flow.ReservedPrefix + "incoming", Work: true, Key: t.Key, Columns: slices.Concat(t.Columns, required(entering))}
}

// CreateReceipts makes the table of receipts.
func (m Mirror) CreateReceipts() []ir.Statement {
	if m.name.Schema == "" {
		return []ir.Statement{ir.Create{Table: m.Receipts}}
	}
	return []ir.Statement{ir.CreateSchema{Name: m.name.Schema}, ir.Create{Table: m.Receipts}}
}

// FindReceipt counts the receipts of a pid.
func (m Mirror) FindReceipt(pid string) ir.Query {
	return totals(ir.Where(m.Receipts.Rows(), receiptPID.Eq(ir.Str(pid))), ir.Count())
}

// CountReceipts gives the number of all receipts, and of those whose pid has the given start.
func (m Mirror) CountReceipts(start string) ir.Query {
	return totals(m.Receipts.Rows(), ir.Count(), ir.CountIf(prefixOf(receiptPID, int64(len(start))).Eq(ir.Str(start))))
}

// Expire removes the receipts of batches long before the given one.
func (m Mirror) Expire(batch int64) ir.Delete {
	return remove(m.Receipts, ir.Test(ir.OpLt, ledgerBatch, ir.Int(batch-receiptsKept)))
}

// Apply writes the incoming rows and the pid's receipt.
func (m Mirror) Apply(pid string, batch int64, columns []value.Column) []ir.Statement {
	table, incoming := m.Table(columns), m.Incoming(columns)
	return []ir.Statement{
		insert(m.Receipts, nil, set(receiptPID, ir.Str(pid)), set(ledgerBatch, ir.Int(batch))),
		ir.Replace{
			Old:         ir.Delete{From: table, Using: incoming, Where: ir.Tuple{mirrorRow}.Match(ir.Written, ir.Given)},
			Overwritten: entering.In(ir.Given),
			New:         insert(table, ir.Where(incoming.Rows(), entering), table.All().Outputs()),
		},
	}
}
