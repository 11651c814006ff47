package staged

import (
	"slices"
	"strconv"
	"strings"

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
	rows     *result // as they were when they were last read
	writes   []write // since then
	replaces bool    // it has more than inserts
	removes  bool
	overlaps bool // it may have written a key twice
}

// layout is the columns of the outcome of a table.
func layout(t *ir.Table) *ir.Table {
	name := t.Name + reserved + "outcome"
	if at := strings.LastIndex(t.Name, reserved); at >= 0 {
		name = t.Name[at:] + "_outcome"
	}
	return &ir.Table{Name: name, Key: t.Key, Columns: slices.Concat(t.Columns, ir.Required(gone))}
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

// outcomeWith finds the outcome that a result is.
func (s *Session) outcomeWith(r *result) *outcome {
	if i := slices.IndexFunc(s.outcomes, func(o *outcome) bool { return o.rows == r }); i >= 0 {
		return s.outcomes[i]
	}
	return nil
}

// collect adds a write to its table's outcome.
func (c *call) collect(step ir.Step) {
	read, t := step.Statement.Access()
	o := c.outcomeOf(t)
	if o == nil {
		o = &outcome{table: t, rows: c.define(layout(t))}
		c.outcomes = append(c.outcomes, o)
	}
	var removed, written ir.Relation
	switch change := step.Statement.(type) {
	case ir.Insert:
		written = read
	case ir.Delete:
		removed = removedKeys(t, read, change.Where)
	case ir.Update:
		if slices.ContainsFunc(change.Set, func(o ir.Output) bool { return slices.Contains(t.Key, o.Name) }) {
			removed = removedKeys(t, read, change.Where)
		}
		written = ir.SelectFrom(matching(t, read, change.Where), assigned(change, ir.True))
	}
	removed, written = c.resolve(removed, step.Disjoint), c.resolve(written, step.Disjoint)
	_, adds := step.Statement.(ir.Insert)
	for i, rows := range []ir.Relation{removed, written} {
		if rows == nil || c.err != nil {
			continue
		}
		rows, isRemoval := shapedLike(o.table, rows), i == 0
		rows = ir.WithOutputs(rows, slices.Concat(ir.OutputsOf(rows), ir.Set(gone, truth(isRemoval))))
		w := c.writeOf(step, rows)
		if len(useful([]write{w})) == 0 {
			continue
		}
		o.overlaps = o.overlaps || o.removes || !o.isEmpty() && !adds && !step.Disjoint
		o.replaces, o.removes = o.replaces || !adds, o.removes || isRemoval
		o.writes = append(o.writes, w)
		step.Purpose = ""
	}
}

func truth(holds bool) ir.Expr { return ir.Lit(strconv.FormatBool(holds), ir.Boolean) }

func (o *outcome) isEmpty() bool { return o.rows.isEmpty() && len(o.writes) == 0 }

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

// settle makes one result of all the writes so far.
func (s *Session) settle(o *outcome) *result {
	if len(o.writes) > 0 {
		like, writes := layout(o.table), useful(slices.Concat([]write{s.copyOf(o.rows)}, o.writes))
		if o.overlaps && len(writes) > 1 {
			writes = []write{s.lastWrites(like, writes)}
		}
		o.rows, o.writes = s.define(like, writes...), nil
	}
	return o.rows
}

func (s *Session) settleAll() (all []*result) {
	for _, o := range s.outcomes {
		all = append(all, s.settle(o))
	}
	return all
}

// lastWrites keeps the last of the writes to each key.
func (s *Session) lastWrites(like *ir.Table, writes []write) write {
	for i, w := range writes {
		numbered := slices.Concat(ir.OutputsOf(w.rows), ir.Set(writeOrder, ir.Int(int64(i+1))))
		writes[i].rows = ir.WithOutputs(w.rows, numbered)
	}
	slices.Reverse(writes) // the first names the columns, and an insert does that more briefly than a removal
	all := s.define(&ir.Table{Name: "writes", Columns: slices.Concat(like.Columns, ir.Required(writeOrder))}, writes...)
	frame := &ir.Frame{Name: "last_first", Partition: keyOf(like), Order: ir.Tuple{writeOrder}.Descending()}
	ranked := ir.With("ranked_writes", frame.Over(s.read(all), all.All().Outputs(), ir.Set(rank, frame.RowNumber())))
	return s.newWrite(ir.Step{}, ir.SelectFrom(ir.Where(ranked, rank.Eq(ir.Int(1))), like.All().Outputs()))
}

// readStored is a stored table as the transaction sees it.
func (c *call) readStored(scan ir.Scan) ir.Relation {
	o := c.outcomeOf(scan.Table)
	if o == nil || o.isEmpty() {
		return c.near(scan)
	}
	written := c.read(c.settle(o)).Table
	all := o.table.All()
	var kept ir.Relation = o.table.As("t")
	if o.replaces {
		kept = ir.Where(ir.LeftJoin(kept, written.As("o"), keyOf(o.table).Match("o", "t")), gone.In("o").IsNull())
	}
	added := ir.SelectFrom(ir.Where(written.Rows(), ir.Not(gone)), all.Outputs())
	both := ir.Union{Inputs: []ir.Relation{ir.SelectFrom(kept, all.In("t").Outputs()), added}}
	return ir.With("with_writes", both).As(scan.Alias)
}
