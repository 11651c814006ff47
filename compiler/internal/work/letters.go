package work

import (
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// Dispute is a test for a column's value whose case engines would change differently, and what to say of it.
type Dispute struct {
	When    ir.Expr
	Message string
}

// Disputes has a test for each column whose case the expressions change.
func Disputes(exprs ...ir.Expr) (disputes []Dispute) {
	for _, r := range ir.RecasedIn(exprs...) {
		if r.Text.Op == ir.OpColumn {
			const message = "the column %q has a letter that %s changes differently on different engines"
			disputes = append(disputes, Dispute{r.IsDisputed(), fmt.Sprintf(message, r.Text.Name, r.By)})
		}
	}
	return disputes
}

// Uncomputable is the Disputes of some expressions, and then a test for each text that they cannot cast.
func Uncomputable(exprs ...ir.Expr) []Dispute {
	tests := Disputes(exprs...)
	for _, e := range exprs {
		for _, cast := range ir.TextCastsIn(e) {
			tests = append(tests, Dispute{cast.Fails, "a value cannot be cast to " + cast.Parse.Type.String()})
		}
	}
	return tests
}

// AggregateExpressions lists the expressions of the named aggregates, or of all.
func (w *Space) AggregateExpressions(names ...string) (exprs []ir.Expr) {
	for _, a := range w.Aggregates {
		if len(names) > 0 && !slices.Contains(names, a.Name) {
			continue
		}
		exprs = append(exprs, a.Where.Expr)
		for _, g := range a.Groups {
			exprs = append(exprs, g.By.Expr)
		}
		for _, m := range a.Measures {
			exprs = append(exprs, m.Of.Expr)
		}
	}
	return exprs
}

// RefuseDisputed checks stored rows that expressions are about to read for the first time.
func (w *Space) RefuseDisputed(t *ir.Table, rows ir.Expr, exprs ...ir.Expr) (steps []ir.Step) {
	for _, d := range Disputes(exprs...) {
		check := ir.Refuse(ir.Where(t.Rows(), rows, d.When), nil,
			"do without that function, or have the source supply its result as a column",
			ir.Concat(ir.Str("at "), w.DescribedKey(), ir.Str(", "+d.Message)))
		steps = append(steps, ir.Reconcile.Step(check, "refuse a value in %s whose case engines change differently", t))
	}
	return steps
}
