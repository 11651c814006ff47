package staged

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// The columns that an outcome has besides its table's.
var (
	gone       = ir.Col(reserved+"gone", ir.Boolean)
	writeOrder = ir.Col(reserved+"turn", ir.BigInt) // orders the writes to one key, until only the last is left
)

// outcome is what the open transaction has written to a stored table: for each key, its row or that it is gone.
type outcome struct {
	table    *ir.Table
	stored   *ir.Table // the writes before the pending ones, or nil
	writes   []pending
	replaces bool // it has more than inserts
}

// layout is the columns of the outcome of a table.
func layout(t *ir.Table) *ir.Table {
	return &ir.Table{Name: t.Name, Key: t.Key, Columns: slices.Concat(t.Columns, ir.Required(gone))}
}

func keyOf(t *ir.Table) (key ir.Tuple) {
	for _, name := range t.Key {
		c, _ := t.Column(name)
		key = append(key, ir.Col(c.Name, c.Type))
	}
	return key
}

func (s *Session) outcomeOf(t *ir.Table) *outcome {
	if i := slices.IndexFunc(s.outcomes, func(o *outcome) bool { return o.table.String() == t.String() }); i >= 0 {
		return s.outcomes[i]
	}
	return nil
}

// collect adds a write to its table's outcome.
func (c *call) collect(step ir.Step) {
	read, t := step.Statement.Access()
	var changes []ir.Relation
	switch write := step.Statement.(type) {
	case ir.Insert:
		changes = append(changes, shapedLike(t, read))
	case ir.Delete:
		changes = append(changes, removedKeys(t, read, write.Where))
	case ir.Update:
		if slices.ContainsFunc(write.Set, func(o ir.Output) bool { return slices.Contains(t.Key, o.Name) }) {
			changes = append(changes, removedKeys(t, read, write.Where))
		}
		changes = append(changes, ir.SelectFrom(matching(t, read, write.Where), assigned(write, ir.True)))
	}
	o := c.outcomeOf(t)
	if o == nil {
		o = &outcome{table: t}
		c.outcomes = append(c.outcomes, o)
	}
	writes := make([]pending, len(changes))
	for i, rows := range changes {
		if outputs := ir.OutputsOf(rows); outputs[len(outputs)-1].Name != gone.Name {
			rows = ir.WithOutputs(rows, slices.Concat(outputs, ir.Set(gone, ir.False)))
		}
		writes[i] = pending{step, shapedLike(layout(o.table), c.resolve(rows, o))}
		step.Purpose = ""
	}
	if _, adds := step.Statement.(ir.Insert); c.err == nil {
		o.writes, o.replaces = append(o.writes, writes...), o.replaces || !adds
	}
}

// matching is the rows that a keyed write changes.
func matching(t *ir.Table, given ir.Relation, where ir.Expr) ir.Relation {
	if given == nil {
		return ir.Where(t.As(ir.Written), where)
	}
	return ir.Join{Left: t.As(ir.Written), Right: given, On: where}
}

// removedKeys does without reading the table if the given rows name whole keys. A key that is not there does no harm.
func removedKeys(t *ir.Table, given ir.Relation, where ir.Expr) ir.Relation {
	key, named := keyOf(t), make(ir.Tuple, len(t.Key))
	var others []ir.Expr
	for _, term := range where.Terms() {
		i := -1
		if term.Op == ir.OpEq && term.Args[0].Op == ir.OpColumn && term.Args[0].Of == ir.Written {
			i = slices.Index(t.Key, term.Args[0].Name)
		}
		if i >= 0 && !named[i].Exists() && !term.Args[1].Reads(ir.Written) {
			named[i] = term.Args[1]
		} else {
			others = append(others, term)
		}
	}
	if given == nil || len(ir.Present(slices.Clone(named)...)) < len(key) || ir.And(others...).Reads(ir.Written) {
		return ir.DistinctFrom(matching(t, given, where), key.In(ir.Written).Outputs(), ir.Set(gone, ir.True))
	}
	naming := ir.Where(given, append(others, named.Map(ir.Expr.NotNull)...)...)
	return ir.DistinctFrom(naming, named.As(key), ir.Set(gone, ir.True))
}

// all lists what the outcome holds, in order, and the function that leaves the last write for each key.
func (o *outcome) all() (writes []pending, last func(ir.Relation) ir.Relation) {
	all := layout(o.table).All()
	if o.stored != nil {
		writes = append(writes, pending{rows: ir.SelectFrom(o.stored.Rows(), all.Outputs())})
	}
	writes = append(writes, o.writes...)
	if !o.replaces || len(writes) == 1 {
		return writes, func(rows ir.Relation) ir.Relation { return rows }
	}
	for i, p := range writes {
		numbered := slices.Concat(ir.OutputsOf(p.rows), ir.Set(writeOrder, ir.Int(int64(i+1))))
		writes[i].rows = ir.WithOutputs(p.rows, numbered)
	}
	frame := &ir.Frame{Name: "last_first", Partition: keyOf(o.table), Order: ir.Tuple{writeOrder}.Descending()}
	rank := ir.Col(reserved+"rank", ir.BigInt)
	return writes, func(rows ir.Relation) ir.Relation {
		ranked := frame.Over(ir.With("writes", rows), all.Outputs(), ir.Set(rank, frame.RowNumber()))
		return ir.SelectFrom(ir.Where(ir.With("ranked_writes", ranked), rank.Eq(ir.Int(1))), all.Outputs())
	}
}

// settle computes an outcome.
func (c *call) settle(o *outcome) {
	if len(o.writes) == 0 {
		return
	}
	writes, last := o.all()
	if table := c.store(layout(o.table), writes, last); c.err == nil {
		o.stored, o.writes = table, nil
	}
}

// readStored is a stored table as the transaction sees it.
// One pending write is not worth a table if it is only read to be written again.
func (c *call) readStored(scan ir.Scan, writing *outcome) ir.Relation {
	o := c.outcomeOf(scan.Table)
	if o != nil && (o != writing || len(o.writes) > 1) {
		c.settle(o)
	}
	if o == nil || o.stored == nil && len(o.writes) == 0 {
		return scan
	}
	changes := func(alias string) ir.Relation {
		if len(o.writes) == 0 {
			return o.stored.As(alias)
		}
		writes, last := o.all()
		return ir.Named{Name: "written", Input: last(unionOfPending(writes)), Alias: alias}
	}
	all := o.table.All()
	var kept ir.Relation = o.table.As("stored")
	if o.replaces {
		beside := ir.LeftJoin(kept, changes("outcome"), keyOf(o.table).Match("outcome", "stored"))
		kept = ir.Where(beside, gone.In("outcome").IsNull())
	}
	added := ir.SelectFrom(ir.Where(changes(""), ir.Not(gone)), all.Outputs())
	both := ir.Union{Inputs: []ir.Relation{ir.SelectFrom(kept, all.In("stored").Outputs()), added}}
	return ir.With("with_writes", both).As(scan.Alias)
}
