package lower

import (
	"slices"

	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// Subject is a table that users read and sinks follow: the target, or an aggregate.
type Subject struct {
	l       *Flow
	Table   *ir.Table
	Log     *ir.Table // nil unless a sink follows it
	Pending *ir.Table // of an aggregate with a Log: the groups that wait to be emitted
	Columns []value.Column
	Key     []string

	hidden ir.Tuple // the part of a row's identity that is not shown
	order  ir.Tuple
}

// Subject finds an aggregate by name, or the target for the empty name.
func (l *Flow) Subject(aggregate string) Subject {
	if aggregate == "" {
		s := Subject{l: l, Table: l.History, Log: l.Changes, Key: l.Keys, hidden: l.hiddenFirst(l.stored.first), order: slices.Concat(l.keys, l.stored.first)}
		for _, c := range l.shownColumns() {
			s.Columns = append(s.Columns, c.Column)
		}
		return s
	}
	a := l.aggregate(aggregate)
	s := Subject{l: l, Table: a.table, Log: a.changes, Pending: a.pending, Key: a.groups.Names(), hidden: ir.Tuple{groupDigest}}
	for _, c := range a.shown() {
		s.Columns = append(s.Columns, value.Column{Name: c.Name, Type: c.Type})
	}
	for _, g := range a.groups {
		s.order = append(s.order, g.IsNull(), g) // engines differ on where NULL sorts
	}
	s.order = append(s.order, groupDigest)
	return s
}

func (s Subject) shown() ir.Tuple {
	shown := make(ir.Tuple, len(s.Columns))
	for i, c := range s.Columns {
		shown[i] = ir.Col(c.Name, c.Type)
	}
	return shown
}

// readable asks for json as text, which a driver would otherwise decode and round.
func readable(columns ir.Tuple) []ir.Output {
	return columns.In("t").Map(func(c ir.Expr) ir.Expr {
		if c.Type.Kind == value.JSON {
			return ir.Call(ir.OpText, c.Type, c)
		}
		return c
	}).As(columns)
}

// Selection narrows the rows of a Subject. The zero Selection takes all.
type Selection struct {
	Key     []value.Value // the leading parts of the key
	Current bool
	AsOf    value.Value // of the flow's IntervalType
}

// Rows gives the Columns of the selected rows, by key and start.
func (s Subject) Rows(only Selection) ir.Query {
	var where []ir.Expr
	shown := s.shown()
	for i, part := range only.Key {
		c := s.KeyColumns()[i]
		where = append(where, ir.Col(c.Name, c.Type).Eq(ir.Lit(part.Text, c.Type)))
	}
	if only.Current {
		where = append(where, s.l.isCurrent())
	}
	if only.AsOf.Valid {
		at, stored := ir.Lit(only.AsOf.Text, s.l.IntervalType()), s.l.stored
		where = append(where, ir.Test(ir.OpLe, stored.start, at), ir.Or(s.l.isCurrent(), ir.Test(ir.OpGt, stored.end, at)))
	}
	return ir.Query{Rows: ir.Sort{Order: s.order.In("t").Ascending(),
		Input: project(ir.Where(s.Table.As("t"), ir.And(where...).In("t")), readable(shown))}}
}

// Identity names the columns of Logged that tell one row from another.
func (s Subject) Identity() []string {
	if _, isAggregate := s.Table.Column(groupDigest.Name); isAggregate {
		return s.Key
	}
	return s.Table.Key
}

// Logged gives one batch of the log: the Columns, the hidden part of the
// identity, and last whether the row entered. A row that left comes just before the one that took its place.
func (s Subject) Logged(batch int64) ir.Query {
	return ir.Query{Rows: ir.Sort{Order: append(slices.Clone(s.order), entering).In("t").Ascending(),
		Input: project(ir.Where(s.Log.As("t"), batchColumn.In("t").Eq(ir.Int(batch))), readable(slices.Concat(s.shown(), s.hidden, ir.Tuple{entering})))}}
}

func (s Subject) after(batch int64) ir.Relation {
	return ir.Where(s.Log.Rows(), ir.Test(ir.OpGt, batchColumn, ir.Int(batch)))
}

// NextLogged gives the first batch in the log after the given one.
func (s Subject) NextLogged(after int64) ir.Query { return totals(s.after(after), ir.Min(batchColumn)) }

// Lag gives the numbers of batches and of rows in the log that a sink has still to receive.
func (s Subject) Lag(sink string, after int64) ir.Query {
	rows := ir.Where(ir.Join{Left: s.Log.As("c"), Right: s.l.Ledger.As("l"), On: ledgerBatch.In("l").Eq(batchColumn.In("c"))},
		ir.Test(ir.OpGt, batchColumn.In("c"), ir.Int(after)), ledgerAudience.In("l").Else(ir.Str(sink)).Eq(ir.Str(sink)))
	return totals(rows, ir.Call(ir.OpCountDistinct, bigint, batchColumn.In("c")), ir.Count())
}

// Trim removes the log up to a batch.
func (s Subject) Trim(through int64) ir.Delete {
	return remove(s.Log, ir.Test(ir.OpLe, batchColumn, ir.Int(through)))
}

// Seed logs every present row, as a batch for one sink alone.
func (s Subject) Seed(sink string) []ir.Step {
	return append(s.l.enter(Seeding, sink), step(ir.Log,
		insert(s.Log, s.Table.Rows(), set(batchColumn, varBatch), set(entering, ir.True), slices.Concat(s.shown(), s.hidden).Outputs()),
		"log the present rows of %s for the sink %s", s.Table, sink))
}

// Follows reports whether the flow logs the changes of an aggregate, or of the target for the empty name.
func (l *Flow) Follows(aggregate string) bool {
	if aggregate == "" {
		return l.Logged
	}
	a, _ := l.Aggregate(aggregate)
	return a.Logged
}

// KeyColumns are the Key's columns.
func (s Subject) KeyColumns() []value.Column {
	columns := make([]value.Column, len(s.Key))
	for i, name := range s.Key {
		c, _ := s.Table.Column(name)
		columns[i] = c.Column
	}
	return columns
}
