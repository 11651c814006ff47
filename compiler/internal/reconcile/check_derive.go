package reconcile

import (
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Derive copies the input table with the columns that derive computes. All later
// steps take the returned space, whose input is that copy. Without derive it is w itself.
func Derive(w *work.Space) ([]ir.Step, *work.Space) {
	if len(w.Flow.Derive) == 0 {
		return nil, w
	}
	next := *w
	next.In = w.In.Derived(w.Layout)
	in, outputs := &next.In, next.In.Table.All().Outputs()
	for i, given := range w.In.Values {
		outputs = replacing(outputs, in.AsRead[i].Expr, given)
	}
	var defects []defect
	unsure := ir.Holds(w.In.Unsure)
	formulas := w.Flow.Formulas()
	for _, d := range w.Flow.Derive {
		c := newDerived(w, d, formulas[d.Name].Late)
		outputs = replacing(outputs, ir.Col(d.Name, d.Expr.Type), c.value())
		outputs = replacing(outputs, in.AsBefore[d.Name], c.asBefore())
		defects = append(defects, c.defects()...)
		if w.Flow.SkipWhen.Expr.Mentions(d.Name) {
			unsure = ir.Or(unsure, anyOf(c.failures))
		}
	}
	if len(defects) > 0 {
		outputs = replacing(outputs, in.Problem, w.In.Problem.Else(firstMessage(defects)))
		outputs = replacing(outputs, in.Unsure, unsure)
	}
	rows := ir.SelectFrom(w.In.Table.Rows(), outputs)
	derive := insert(in.Table, rows, "derive columns, noting each row for which that cannot be done")
	return append([]ir.Step{derive}, dropKeptKeys(&next)...), &next
}

// derived is an entry of derive, as it applies to a row of the input table.
type derived struct {
	w      *work.Space
	column flow.Column
	expr   ir.Expr
	late   bool // it is computed again after inheritance
	inputs ir.Tuple
	// For each input that can change within a key, whether the row leaves it as before.
	gaps     ir.Tuple
	failures []defect
}

func newDerived(w *work.Space, d flow.Derivation, late bool) derived {
	c := derived{w: w, expr: d.Expr, late: late}
	c.column, _ = w.Flow.Column(d.Name)
	for i, input := range w.Flow.InputColumns() {
		if !d.Expr.Mentions(input.Name) {
			continue
		}
		c.inputs = append(c.inputs, w.In.Values[i])
		absent := isAbsent(w, input)
		if !c.inherits() && !w.Flow.Where.Expr.Mentions(d.Name) { // it sees a NULL, as a condition does
			input.IgnoreNull, absent = false, ir.False
		}
		if !w.Flow.IsKey(input) {
			c.gaps = append(c.gaps, ir.Or(saysAsBefore(w, schema.Field{Column: input, Value: w.In.Values[i]}), absent))
		}
	}
	for _, failure := range castFailures(w, d.Name, d.Expr) {
		c.failures = append(c.failures, defect{ir.And(c.computable(), failure.when), failure.message})
	}
	for _, dispute := range work.Disputes(d.Expr) {
		c.failures = append(c.failures, defect{dispute.When, ir.Str(dispute.Message)})
	}
	return c
}

// castFailures finds the texts that an expression would cast to what they are not.
func castFailures(w *work.Space, name string, e ir.Expr) (failures []defect) {
	for _, cast := range ir.TextCastsIn(e) {
		message := ir.Concat(ir.Str(fmt.Sprintf("derive %q: ", name)), quoted(w, cast.Parse.Args[0], "a value"),
			ir.Str(" cannot be cast to "+cast.Parse.Type.String()))
		failures = append(failures, defect{cast.Fails, message})
	}
	return failures
}

// inherits reports whether the column can itself be left as before.
func (c derived) inherits() bool { return c.column.Stored && !c.w.Flow.IdentifiesOrOrders(c.column) }

func (c derived) computable() ir.Expr { return ir.Not(ir.Or(c.gaps...)) }

// asBefore holds where all that the expression reads is as before, and so its result too.
func (c derived) asBefore() ir.Expr {
	if len(c.gaps) == 0 || !c.inherits() {
		return ir.False
	}
	return ir.And(c.gaps...)
}

func (c derived) lacksInput() ir.Expr { return ir.Or(c.inputs.Map(ir.Expr.IsNull)...) }

func (c derived) value() ir.Expr {
	known := c.computable()
	if c.w.Flow.IsKey(c.column) { // a guess would put a bad row under another's key
		known = ir.And(known, ir.Not(anyOf(c.failures)), ir.Not(ir.And(c.w.In.Problem.NotNull(), c.lacksInput())))
	}
	return ir.When(known, c.expr)
}

// defects holds a row only to what it needs: a delete has no values, and a truncate no key either.
func (c derived) defects() (defects []defect) {
	w, f, name := c.w, c.w.Flow, c.column.Name
	keyed, upserts := ir.Not(f.OverInput(isTruncate(w))), f.OverInput(isUpsert(w))
	mentioned := func(e flow.Expression) bool { return e.Expr.Mentions(name) }
	orders := name == f.ValidTime || slices.ContainsFunc(f.Sequence, mentioned)
	needsValue := upserts
	if orders {
		needsValue = ir.True
	} else if f.IsKey(c.column) {
		needsValue = keyed
	}
	computed := needsValue
	if mentioned(f.SkipWhen) || mentioned(f.DeleteWhen) || mentioned(f.TruncateWhen) {
		computed = ir.True
		if f.IsKey(c.column) {
			needsValue = ir.True
		}
	}
	add := func(when, message ir.Expr) {
		if !when.Is(ir.False) {
			defects = append(defects, defect{when, message})
		}
	}
	about := func(problem string) ir.Expr { return ir.Str(fmt.Sprintf("derive %q: %s", name, problem)) }
	for _, failure := range c.failures {
		add(ir.And(computed, failure.when), failure.message)
	}
	isNeededOnArrival := !c.late && (c.column.Stored || orders || mentioned(f.Where))
	if isNeededOnArrival && (len(c.gaps) > 1 || !c.inherits()) {
		add(ir.And(needsValue, ir.Not(c.computable()), ir.Not(c.asBefore())), about("it reads a value that this row "+
			"leaves as before, and cannot itself stay as before; have the source send that value"))
	}
	if f.Envelope && f.IsKey(c.column) { // in a row's old image, a NULL cannot be told from a column that is left out
		add(ir.And(keyed, c.lacksInput()), about("a column that this key is derived from is NULL or missing; "+
			"derive it from the source's own key, or have the source send whole rows"))
	}
	return defects
}

// dropKeptKeys undoes the delete that a reader puts before an update whose key changed, if the derived key did not.
func dropKeptKeys(w *work.Space) []ir.Step {
	if !w.Flow.Envelope || !w.Flow.DerivesKey() {
		return nil
	}
	in := w.In
	updates := keyTable(w, "rekeyed", "the updates that may follow a delete of their old key", ir.Tuple{in.Arrival},
		ir.Optional(w.Keys...))
	firstInLine := ir.Call(ir.OpRemainder, ir.BigInt, in.Arrival, ir.Int(program.MaxRowsInLine)).Eq(ir.Int(0))
	rows := ir.SelectFrom(ir.Where(in.Table.Rows(), ir.OneOf(in.Action, "upsert"), ir.Not(firstInLine)),
		ir.Set(in.Arrival, ir.Minus(in.Arrival, ir.Int(1))), w.Keys.Outputs())
	needless := ir.And(ir.OneOf(in.Action.In(ir.Written), "delete"), updates.All().Match(ir.Written, ir.Given))
	return []ir.Step{
		insert(updates, rows, "find the updates that may have changed the source's key"),
		step(ir.Delete{From: in.Table, Using: updates, Where: needless},
			"drop the delete of the old key where the derived key is the same"),
	}
}
