package schema

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// Holding says which rows of a stored table have the values of a key.
type Holding int

// The holdings.
const (
	NoRows      Holding = iota + 1 // none: it has only counts, digests and positions
	EventRows                      // those with the key, removed as by a batch, so that other tables follow
	Following                      // it follows the target's changes, and so loses a key's values with them
	KeyRows                        // those with the key
	DigestRows                     // those with the key's digest
	ScopeRows                      // those with the key's scope, which other keys may share
	CursorRows                     // those whose cursor value is a column of the key
	ContextRows                    // those that say how to read bad rows again, with the fields that their paths gave
	Unused                         // any: the flow no longer keeps the table up, so one that is left is dropped
)

// Contents declares what a stored table can hold of the input.
// Forgetting a key and erasing a new secret go by nothing else.
type Contents struct {
	Table  *ir.Table
	Rows   Holding
	Digest ir.Expr // the column of DigestRows

	// Each column of free text that is not one of the flow's own is in one of these.
	Quotes ir.Tuple // it can quote any value of the input
	Places ir.Tuple // it names an input, whose path can hold a key
	Own    ir.Tuple // it has only what scd2c or the spec says, or follows the target
}

// IsQuarantine reports whether the table's rows are bad rows with their records.
func (c Contents) IsQuarantine() bool {
	_, has := c.Table.Column(QuarantineRecord.Name)
	return has
}

// RowsOf holds for a table's rows that belong to a key alone. It is absent if no column tells them.
func (l *Layout) RowsOf(c Contents, key ir.Tuple) ir.Expr {
	switch c.Rows {
	case EventRows, KeyRows:
		return l.Keys.Eq(key)
	case DigestRows:
		return c.Digest.Eq(KeyDigest(key))
	}
	return ir.Expr{}
}

// Contents declares every table that the flow may have made.
func (l *Layout) Contents() []Contents {
	m, target := l.Meta, l.Flow.Target.Name
	var all []Contents
	declare := func(owner, role string, t *ir.Table, c Contents) {
		c.Table = t
		if t == nil {
			c = Contents{Table: l.named(owner, role)[0], Rows: Unused}
		}
		all = append(all, c)
	}
	badRows := func(t *ir.Table) Contents {
		return Contents{Table: t, Rows: DigestRows, Digest: ForgottenKey,
			Quotes: ir.Tuple{QuarantineReason, QuarantineRecord}, Places: ir.Tuple{QuarantinePlace}}
	}
	released := badRows(m.Released)
	if l.Undo == nil {
		released = Contents{Table: m.Released, Rows: Unused}
	}
	all = []Contents{
		{Table: l.Target, Rows: EventRows},
		{Table: l.Aux, Rows: EventRows},
		badRows(m.Quarantine),
		released,
		{Table: m.Ledger, Rows: NoRows, Places: ir.Tuple{LedgerSource}},
		{Table: m.Failure, Rows: NoRows, Quotes: ir.Tuple{FailureMessage}, Places: ir.Tuple{LedgerSource}},
		{Table: m.Sinks, Rows: NoRows, Quotes: ir.Tuple{SinkFailure},
			Own: ir.Tuple{SinkDestination, SinkPartitionsDone}},
		{Table: m.Folds, Rows: Following, Own: ir.Tuple{FoldGroup, FoldState}},
		{Table: m.Positions, Rows: ContextRows, Own: ir.Tuple{PositionText}},
		{Table: m.Flow, Rows: NoRows, Own: ir.Tuple{FlowMeaning, FlowMigration}},
		{Table: m.Limits, Rows: NoRows},
		{Table: m.Forgotten, Rows: NoRows},
		{Table: m.Readers, Rows: NoRows, Own: ir.Tuple{ReaderSpec}},
		{Table: m.Captures, Rows: NoRows, Own: ir.Tuple{PositionText}},
		{Table: l.Inputs, Rows: NoRows},
		{Table: l.Touched, Rows: Following},
	}
	all = slices.DeleteFunc(all, func(c Contents) bool { return c.Table == nil })
	declare(target, "changes", l.Changes, Contents{Rows: Following})
	declare(target, "truncates", l.Truncates, Contents{Rows: NoRows})
	declare(target, "snapshots", l.Snapshots, Contents{Rows: ScopeRows})
	declare(target, "origins", l.Origins, Contents{Rows: ScopeRows})
	declare(target, "held", l.Held, Contents{Rows: KeyRows})
	declare(target, "absences", l.Absences, Contents{Rows: KeyRows})
	declare(target, "undo", l.Undo, Contents{Rows: KeyRows})
	declare(target, "seen", l.Seen, Contents{Rows: CursorRows})
	declare(target, "kept_ids", l.KeptIDs, Contents{Rows: DigestRows, Digest: KeptFor})
	for _, a := range l.Aggregates {
		all = append(all, Contents{Table: a.Table, Rows: Following})
		declare(a.Name, "pending", a.Pending, Contents{Rows: Following})
		declare(a.Name, "changes", a.Changes, Contents{Rows: Following})
		declare(a.Name, "distinct", a.Distinct, Contents{Rows: NoRows})
	}
	return all
}

// Tables lists the tables of some declarations.
func Tables(contents []Contents) []*ir.Table {
	tables := make([]*ir.Table, len(contents))
	for i, c := range contents {
		tables[i] = c.Table
	}
	return tables
}

// ContextPrefix starts the name, among the positions, of what it takes to read a batch's bad rows again.
const ContextPrefix = "bad rows "

// IsContext holds for those rows of the positions.
var IsContext = ir.Test(ir.OpLike, PositionSource, ir.Str(ContextPrefix+"%"))

// UnfinishedErasure names a row of the positions, which has a forget's batch. It is there from the commit until
// the change log and the engine's files have lost their copies of the erased rows.
const UnfinishedErasure = "unfinished erasure"

// EndErasure removes that row.
func (m MetaTables) EndErasure() ir.Delete {
	return ir.DeleteWhere(m.Positions, PositionSource.Eq(ir.Str(UnfinishedErasure)))
}
