package staged

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// The columns that an outcome has besides its table's.
var (
	gone       = ir.Col(reserved+"gone", ir.Boolean)
	writeOrder = ir.Col(reserved+"turn", ir.BigInt) // with rank, finds the last write to each key
	rank       = ir.Col(reserved+"rank", ir.BigInt)
)

// outcome is what the open transaction has written to a stored table: for each key, its row or that it is gone.
type outcome struct {
	table    *ir.Table
	stored   *ir.Table // the writes before the pending ones, or nil
	writes   []pending
	replaces bool // it has more than inserts
	removes  bool
	overlaps bool // it may have written a key twice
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
	o := c.outcomeOf(t)
	if o == nil {
		o = &outcome{table: t}
		c.outcomes = append(c.outcomes, o)
	}
	var removed, written ir.Relation
	switch write := step.Statement.(type) {
	case ir.Insert:
		written = read
	case ir.Delete:
		removed = removedKeys(t, read, write.Where)
	case ir.Update:
		if slices.ContainsFunc(write.Set, func(o ir.Output) bool { return slices.Contains(t.Key, o.Name) }) {
			removed = removedKeys(t, read, write.Where)
		}
		written = ir.SelectFrom(matching(t, read, write.Where), assigned(write, ir.True))
	}
	removed, written = c.resolve(removed, step.Disjoint), c.resolve(written, step.Disjoint)
	_, adds := step.Statement.(ir.Insert)
	for i, rows := range []ir.Relation{removed, written} {
		if rows == nil || c.err != nil {
			continue
		}
		rows, isRemoval := shapedLike(o.table, rows), i == 0
		rows = ir.WithOutputs(rows, slices.Concat(ir.OutputsOf(rows), ir.Set(gone, truth(isRemoval))))
		o.overlaps = o.overlaps || o.removes || !o.isEmpty() && !adds && !step.Disjoint
		o.replaces, o.removes = o.replaces || !adds, o.removes || isRemoval
		o.writes = append(o.writes, pending{step, rows})
		step.Purpose = ""
	}
}

func truth(holds bool) ir.Expr { return ir.Lit(strconv.FormatBool(holds), ir.Boolean) }

func (o *outcome) isEmpty() bool { return o.stored == nil && len(o.writes) == 0 }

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
		return ir.DistinctFrom(matching(t, given, where), key.In(ir.Written).Outputs())
	}
	return ir.DistinctFrom(ir.Where(given, others...), named.As(key))
}

// settle computes an outcome.
func (c *call) settle(o *outcome) {
	if len(o.writes) == 0 {
		return
	}
	like, writes := layout(o.table), o.writes
	if o.stored != nil {
		writes = append([]pending{{rows: ir.SelectFrom(o.stored.Rows(), like.All().Outputs())}}, writes...)
	}
	rows := unionOfPending(writes)
	if o.overlaps && len(writes) > 1 {
		rows = lastWrites(like, writes)
		like.Columns = append(like.Columns, ir.Required(writeOrder, rank)...)
	}
	if table := c.store(like, writes, rows); c.err == nil {
		o.stored, o.writes = table, nil
	}
}

// lastWrites keeps the last of the writes to each key.
func lastWrites(like *ir.Table, writes []pending) ir.Relation {
	var all ir.Union
	for i, p := range slices.Backward(writes) {
		numbered := slices.Concat(ir.OutputsOf(p.rows), ir.Set(writeOrder, ir.Int(int64(i+1))))
		all.Inputs = append(all.Inputs, ir.WithOutputs(p.rows, numbered))
	}
	frame := &ir.Frame{Name: "last_first", Partition: keyOf(like), Order: ir.Tuple{writeOrder}.Descending()}
	columns := append(like.All(), writeOrder).Outputs()
	ranked := ir.With("ranked_writes", frame.Over(ir.With("writes", all), columns, ir.Set(rank, frame.RowNumber())))
	return ir.SelectFrom(ir.Where(ranked, rank.Eq(ir.Int(1))), columns, ir.Set(rank, rank))
}

// readStored is a stored table as the transaction sees it.
func (c *call) readStored(scan ir.Scan) ir.Relation {
	o := c.outcomeOf(scan.Table)
	if o != nil {
		c.settle(o)
	}
	if o == nil || o.stored == nil {
		return scan
	}
	all := o.table.All()
	var kept ir.Relation = o.table.As("t")
	if o.replaces {
		kept = ir.Where(ir.LeftJoin(kept, o.stored.As("o"), keyOf(o.table).Match("o", "t")), gone.In("o").IsNull())
	}
	added := ir.SelectFrom(ir.Where(o.stored.Rows(), ir.Not(gone)), all.Outputs())
	both := ir.Union{Inputs: []ir.Relation{ir.SelectFrom(kept, all.In("t").Outputs()), added}}
	return ir.With("with_writes", both).As(scan.Alias)
}
