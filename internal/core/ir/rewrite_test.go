package ir

import "testing"

func TestUsesFindsAVariableWhereverAStepHasIt(t *testing.T) {
	n, batch := Col("n", BigInt), Var("batch", BigInt)
	table := &Table{Name: "numbers", Key: []string{"n"}, Columns: Required(n)}
	add := func(value Expr) Insert { return InsertInto(table, nil, Set(n, value)) }
	for name, c := range map[string]struct {
		statement Statement
		want      bool
	}{
		"an output":            {add(batch), true},
		"a subquery":           {add(Scalar(Sort{Input: add(batch).Rows})), true},
		"an update's value":    {UpdateWhere(table, True, Set(n, batch)), true},
		"an update's rows":     {UpdateWhere(table, n.Eq(batch), Set(n, n)), true},
		"a delete":             {DeleteWhere(table, n.Eq(batch)), true},
		"another variable":     {add(Var("late", BigInt)), false},
		"a combined statement": {Combined{Steps: []Step{{Statement: add(batch)}}}, false},
	} {
		if got := Uses(batch, []Step{{Statement: c.statement}}); got != c.want {
			t.Errorf("in %s: got %v", name, got)
		}
	}
}
