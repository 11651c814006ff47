package work

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// RowFilter is where, as a test of a stored row. It is not complete if where reads a value that no row holds.
func RowFilter(l *schema.Layout) (filter ir.Expr, complete bool) {
	f, formulas := l.Flow, l.Flow.Formulas()
	complete = true
	filter = f.Where.Expr.MapColumns(func(column ir.Expr) ir.Expr {
		c, _ := f.Column(column.Name)
		if formula, has := formulas[c.Name]; has && (formula.Late || !c.Stored) {
			return formula.Expr
		}
		complete = complete && c.Stored
		return column
	})
	return filter, complete
}

// FiltersLate reports whether where is judged after inheritance. An upsert that fails it is then stored
// in aux with its values, which later events may inherit.
func (w *Space) FiltersLate() bool { return w.Plan.Reconcile.Filter == plan.AfterInheritance }

// WhereMeetsGap holds where a filter that must be judged on arrival reads a value that is still to be inherited.
func (w *Space) WhereMeetsGap(gap func(schema.Field) ir.Expr) ir.Expr {
	filter, complete := RowFilter(w.Layout)
	if complete {
		return ir.False
	}
	return ir.Or(w.Inheriting.Where(func(f schema.Field) bool { return filter.Mentions(f.Name) }).Map(gap)...)
}

// Gone holds for the events after which the key has no row.
func (w *Space) Gone() ir.Expr {
	if !w.FiltersLate() {
		return w.Event.Deleted
	}
	return ir.Or(w.Event.Deleted, ir.And(ir.Not(w.From(Anchor)), ir.Not(ir.Holds(w.Filter))))
}

// BeforeHorizon holds for a sequence older than compact has left answerable.
func (w *Space) BeforeHorizon(seq ir.Tuple) ir.Expr {
	if len(w.Flow.Horizon) == 0 {
		return ir.False
	}
	horizon := make(ir.Tuple, len(w.Flow.Horizon))
	for i, part := range w.Flow.Horizon {
		horizon[i] = ir.Lit(part, seq[i].Type)
	}
	return seq[:len(horizon)].Compare(ir.OpLt, horizon)
}

// NotForgotten keeps the wanted rows whose keys, read under the alias, have not been erased.
func (w *Space) NotForgotten(rows ir.Relation, alias string, wanted ir.Expr) ir.Relation {
	if !w.Flow.Forgets {
		return ir.Where(rows, wanted)
	}
	digest := schema.ForgottenKey.In("f")
	looked := ir.LeftJoin(rows, w.Meta.Forgotten.As("f"), digest.Eq(schema.KeyDigest(w.Keys.In(alias))))
	return ir.Where(looked, wanted, digest.IsNull())
}

// StoredSequences is the key, sequence and origin of every stored event.
func (w *Space) StoredSequences() ir.Named {
	e := w.Event
	from := func(rows ir.Relation, origin string) ir.Relation {
		return ir.SelectFrom(rows, w.Keys.Outputs(), w.Stored.Seq.As(e.Seq), ir.Set(e.Origin, ir.Str(origin)))
	}
	versions := ir.Where(w.Target.Rows(), w.IsVersion())
	return ir.With("stored_events", ir.Union{Inputs: []ir.Relation{from(versions, Target), from(w.Aux.Rows(), Aux)}})
}

// NewEvent is what every event from the batch has.
func (w *Space) NewEvent(keys, seq ir.Tuple, arrival, deleted, time ir.Expr) []ir.Output {
	e := w.Event
	return slices.Concat(keys.As(w.Keys), seq.As(e.Seq), ir.Set(e.Origin, ir.Str(New)),
		ir.Set(e.Arrival, arrival), ir.Set(e.Deleted, deleted), ir.Set(e.Time, time))
}

// NoFlags says of an event that it inherits nothing.
func (w *Space) NoFlags() []ir.Output {
	return w.Flags.Map(func(ir.Expr) ir.Expr { return ir.False }).As(w.Flags)
}

// DescribedKey spells a row's key for a message, and DescribedEventKey that of an event, which has no NULL.
func (w *Space) DescribedKey() ir.Expr      { return ir.Described(w.Keys.Names(), w.Keys) }
func (w *Space) DescribedEventKey() ir.Expr { return ir.DescribedNotNull(w.Keys.Names(), w.Keys) }

// DescribedSequence spells a sequence for a message.
func (w *Space) DescribedSequence(seq ir.Tuple) ir.Expr {
	if w.Flow.LogOrdered() {
		return ir.Concat(ir.Str("the log position "), ir.List("/", seq.Map(ir.Expr.AsText)...))
	}
	return ir.DescribedNotNull(w.Flow.SequenceNames(), seq)
}
