package staged

import (
	"context"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// The columns that an outcome has besides its table's.
var (
	gone = ir.Col(reserved+"gone", ir.Boolean)
	turn = ir.Col(reserved+"turn", ir.BigInt) // orders the writes to one key, until only the last is left
)

// outcome is what the open transaction has written to a stored table: for each key, its row or that it is gone.
type outcome struct {
	table    *ir.Table
	stored   *ir.Table // the writes before the parts, or nil
	parts    []part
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
func (s *Session) collect(ctx context.Context, step ir.Step) error {
	var t *ir.Table
	var writes []ir.Relation
	switch write := step.Statement.(type) {
	case ir.Insert:
		t, writes = write.Into, []ir.Relation{shapedLike(write.Into, write.Rows)}
	case ir.Delete:
		t, writes = write.From, []ir.Relation{removedKeys(write.From, using(write), write.Where)}
	case ir.Update:
		t = write.Table
		if slices.ContainsFunc(write.Set, func(o ir.Output) bool { return slices.Contains(t.Key, o.Name) }) {
			writes = append(writes, removedKeys(t, write.From, write.Where))
		}
		writes = append(writes, ir.SelectFrom(matching(t, write.From, write.Where), assigned(write, ir.True)))
	}
	o := s.outcomeOf(t)
	if o == nil {
		o = &outcome{table: t}
		s.outcomes = append(s.outcomes, o)
	}
	parts := make([]part, len(writes))
	for i, rows := range writes {
		if outputs := ir.OutputsOf(rows); outputs[len(outputs)-1].Name != gone.Name {
			rows = withOutputs(rows, slices.Concat(outputs, ir.Set(gone, ir.False)))
		}
		rows, err := s.resolve(ctx, rows, o)
		if err != nil {
			return err
		}
		parts[i], step.Purpose = part{step, shapedLike(layout(o.table), rows)}, ""
	}
	_, adds := step.Statement.(ir.Insert)
	o.parts, o.replaces = append(o.parts, parts...), o.replaces || !adds
	return nil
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
	terms := []ir.Expr{where}
	if where.Op == ir.OpAnd {
		terms = where.Args
	}
	for _, term := range terms {
		if term.Op == ir.OpEq && term.Args[0].Op == ir.OpColumn && term.Args[0].Of == ir.Written && !term.Args[1].Reads(ir.Written) {
			if i := slices.Index(t.Key, term.Args[0].Name); i >= 0 && !named[i].Exists() {
				named[i] = term.Args[1]
				continue
			}
		}
		others = append(others, term)
	}
	if given == nil || len(ir.Present(slices.Clone(named)...)) < len(key) || ir.And(others...).Reads(ir.Written) {
		return ir.DistinctFrom(matching(t, given, where), key.In(ir.Written).Outputs(), ir.Set(gone, ir.True))
	}
	return ir.DistinctFrom(ir.Where(given, append(others, named.Map(ir.Expr.NotNull)...)...), named.As(key), ir.Set(gone, ir.True))
}

// writes lists all that the outcome holds, in order, and the function that leaves the last for each key.
func (o *outcome) writes() (parts []part, last func(ir.Relation) ir.Relation) {
	all := layout(o.table).All()
	if o.stored != nil {
		parts = append(parts, part{rows: ir.SelectFrom(o.stored.Rows(), all.Outputs())})
	}
	parts = append(parts, o.parts...)
	if !o.replaces || len(parts) == 1 {
		return parts, func(rows ir.Relation) ir.Relation { return rows }
	}
	for i, p := range parts {
		parts[i].rows = withOutputs(p.rows, slices.Concat(ir.OutputsOf(p.rows), ir.Set(turn, ir.Int(int64(i+1)))))
	}
	frame := &ir.Frame{Name: "last_first", Partition: keyOf(o.table), Order: ir.Tuple{turn}.Descending()}
	rank := ir.Col(reserved+"rank", ir.BigInt)
	return parts, func(rows ir.Relation) ir.Relation {
		ranked := ir.Window{Input: ir.Named{Name: "writes", Input: rows}, Frames: []*ir.Frame{frame}, Outputs: append(all.Outputs(), ir.Set(rank, frame.RowNumber())...)}
		return ir.SelectFrom(ir.Where(ir.Named{Name: "ranked_writes", Input: ranked}, rank.Eq(ir.Int(1))), all.Outputs())
	}
}

// settle computes an outcome.
func (s *Session) settle(ctx context.Context, o *outcome) error {
	if len(o.parts) == 0 {
		return nil
	}
	parts, last := o.writes()
	table, err := s.store(ctx, layout(o.table), parts, last)
	if err == nil {
		o.stored, o.parts = table, nil
	}
	return err
}

// readStored is a stored table as the transaction sees it. One part is not worth a table if it is only read to be written again.
func (s *Session) readStored(ctx context.Context, scan ir.Scan, writing *outcome) (ir.Relation, error) {
	o := s.outcomeOf(scan.Table)
	if o == nil {
		return scan, nil
	}
	if o != writing || len(o.parts) > 1 {
		if err := s.settle(ctx, o); err != nil {
			return scan, err
		}
	}
	if o.stored == nil && len(o.parts) == 0 {
		return scan, nil
	}
	changes := func(alias string) ir.Relation {
		if len(o.parts) == 0 {
			return o.stored.As(alias)
		}
		parts, last := o.writes()
		return ir.Named{Name: "written", Input: last(unionOfParts(parts)), Alias: alias}
	}
	all := o.table.All()
	var kept ir.Relation = o.table.As("stored")
	if o.replaces {
		kept = ir.Where(ir.Join{Left: kept, Right: changes("outcome"), On: keyOf(o.table).Match("outcome", "stored"), Outer: true}, gone.In("outcome").IsNull())
	}
	return ir.Named{Name: "with_writes", Alias: scan.Alias, Input: ir.Union{Inputs: []ir.Relation{
		ir.SelectFrom(kept, all.In("stored").Outputs()), ir.SelectFrom(ir.Where(changes(""), ir.Not(gone)), all.Outputs())}}}, nil
}
