package schema

import (
	"cmp"
	"slices"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// OutputTable is a table that users read and sinks follow: the target, or an aggregate.
type OutputTable struct {
	Table   *ir.Table
	Log     *ir.Table // nil unless a sink follows it
	Pending *ir.Table // of an aggregate with a Log: the groups that wait to be emitted
	Columns []value.Column
	Key     []value.Column

	Identity []string // the columns that tell one row from another
	Hidden   ir.Tuple // what else a logged row needs besides Columns
	Order    ir.Tuple // in which rows are shown and delivered
}

// Output finds an aggregate by name, or the target for the empty name.
// An aggregate that the flow lacks gives the zero OutputTable.
func (l *Layout) Output(aggregate string) OutputTable {
	if aggregate == "" {
		o := OutputTable{Table: l.Target, Log: l.Changes, Key: l.Flow.KeyColumns(), Identity: l.Target.Key,
			Hidden: l.HiddenFirst(), Order: slices.Concat(l.Keys, l.Stored.First)}
		for _, c := range l.ShownColumns() {
			o.Columns = append(o.Columns, c.Column)
		}
		return o
	}
	a := l.Aggregate(aggregate)
	if a == nil {
		return OutputTable{}
	}
	o := OutputTable{Table: a.Table, Log: a.Changes, Pending: a.Pending,
		Identity: a.GroupColumns.Names(), Hidden: ir.Tuple{GroupDigest}}
	for _, c := range a.Shown() {
		o.Columns = append(o.Columns, value.Column{Name: c.Name, Type: c.Type})
	}
	o.Key = o.Columns[:len(a.GroupColumns)]
	for _, g := range a.GroupColumns {
		o.Order = append(o.Order, g.IsNull(), g) // engines differ on where NULL sorts
	}
	o.Order = append(o.Order, GroupDigest)
	return o
}

// Visible is Output with all the columns that users see. Sinks do not get them all.
func (l *Layout) Visible(aggregate string) OutputTable {
	o := l.Output(aggregate)
	if at := l.Stored.ChangedAt; at.Exists() && aggregate == "" {
		o.Columns = append(o.Columns, value.Column{Name: at.Name, Type: at.Type})
	}
	return o
}

// Shown refers to the Columns.
func (o OutputTable) Shown() ir.Tuple { return ir.Refer(o.Columns...) }

// Whole refers to all that a logged row has.
func (o OutputTable) Whole() ir.Tuple { return slices.Concat(o.Shown(), o.Hidden) }

// Readable asks for json as text, which a driver would otherwise decode and round.
func Readable(values ir.Tuple) ir.Tuple {
	return values.Map(func(v ir.Expr) ir.Expr {
		if v.Type.Kind == value.JSON {
			return ir.Call(ir.OpText, v.Type, v)
		}
		return v
	})
}

// The columns of KeptIDs.
var (
	DerivedID = hidden("derived_id", value.Varchar(flow.SurrogateDigits))
	KeptID    = hidden("kept_id", value.Varchar(flow.MaxKeptID))
	KeptFor   = hidden("key_digest", ir.Digest) // by which forget finds it
)

// layOutOutput adds what the spec's output asks for besides columns.
func (l *Layout) layOutOutput() {
	f := l.Flow
	if f.KeepsIDs {
		l.KeptIDs = l.beside("kept_ids", "the surrogate keys that adopted versions had", []string{DerivedID.Name},
			ir.Required(DerivedID, KeptID, KeptFor))
	}
	if l.Scratch {
		return
	}
	if l.Stored.ID.Exists() && !f.IsJoined() { // a joined flow makes it after its first batch, which is far quicker
		l.Target.Indexes = append(l.Target.Indexes, l.IDIndex())
	}
	if f.View != "" {
		columns := l.VisibleColumns()
		slices.SortStableFunc(columns, func(a, b ir.Column) int {
			return cmp.Compare(slices.Index(f.ViewAdded, a.Name), slices.Index(f.ViewAdded, b.Name))
		})
		l.View = l.table(f.View, "the target without its hidden columns", nil, columns)
		l.View.View = ir.SelectFrom(l.Target.Rows(), l.View.All().Outputs())
	}
}

// surrogateKey is the id of the version of a key that starts at a sequence.
func (l *Layout) surrogateKey(key, first ir.Tuple) ir.Expr {
	derived := SurrogateKey(key, first)
	if l.KeptIDs == nil || !l.Stored.ID.Exists() {
		return derived
	}
	const alias = "kept"
	kept := ir.Where(l.KeptIDs.As(alias), DerivedID.In(alias).Eq(derived))
	return ir.Scalar(ir.Sort{Input: ir.SelectFrom(kept, ir.Set(KeptID, KeptID.In(alias)))}).Else(derived)
}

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

// IDIndex is the target's index on its surrogate key.
func (l *Layout) IDIndex() ir.Index {
	return ir.Index{Name: companion(l.Flow.Target.Name, "ids"), Column: l.Stored.ID.Name}
}
