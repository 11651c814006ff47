package ir

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/internal/core/value"
)

// Verify checks the steps against the rules of the package. A failure is a bug in scd2c.
func Verify(steps ...[]Step) error {
	known := map[*Table]map[string]value.Type{}
	for _, step := range slices.Concat(steps...) {
		v := verifier{known: known}
		v.statement(step.Statement)
		if v.problem != "" {
			return fmt.Errorf("internal error in %s: %s", step.Name(), v.problem)
		}
	}
	return nil
}

type verifier struct {
	problem string
	used    []*Table
	outer   scope // of the row around the query that is being checked
	known   map[*Table]map[string]value.Type
}

// source is what one alias offers; a scope is all the sources of a FROM.
type source struct {
	alias string
	types map[string]value.Type
}

type scope []source

func (v *verifier) failf(format string, args ...any) {
	if v.problem == "" {
		v.problem = fmt.Sprintf(format, args...)
	}
}

func (v *verifier) statement(s Statement) {
	switch s := s.(type) {
	case Insert:
		v.assign(s.Into, v.use(s.Into, ""), v.shaped(s.Rows))
		for _, c := range s.Into.Columns {
			if c.Required && !slices.ContainsFunc(OutputsOf(s.Rows), func(o Output) bool { return o.Name == c.Name }) {
				v.failf("no value for %s.%s", s.Into, c.Name)
			}
		}
	case Update:
		in := append(v.from(s.Table.As(Written)), v.from(s.From)...)
		v.matchesOnce(s)
		v.condition(in, s.Where)
		v.assign(s.Table, in[0], v.outputs(in, s.Set))
	case Delete:
		v.condition(append(v.from(s.From.As(Written)), v.from(s.Given())...), s.Where)
	case Replace:
		s.Old.Where = And(s.Old.Where, Not(s.Overwritten))
		v.statement(s.Old)
		v.used = nil
		v.statement(s.New)
		v.outputs(scope{v.columns(s.Old.Using, Given)}, s.Amendment)
	case Let:
		if outputs := v.shaped(s.Value); len(outputs) != 1 || !agree(outputs[0].Expr.Type, s.Variable.Type) {
			v.failf("variable %s is not given one %s", s.Variable.Name, s.Variable.Type)
		}
	case MustBeEmpty:
		v.shaped(s.Rows)
	case Query:
		v.shaped(s.Rows)
	case ForEach:
		v.shaped(s.Rows)
		v.inside(s.Steps)
	case Combined:
		v.inside(s.Steps)
		v.readsNoWrites(s)
	}
}

func (v *verifier) inside(steps []Step) {
	for _, step := range steps {
		v.used = nil
		v.statement(step.Statement)
	}
}

func (v *verifier) readsNoWrites(c Combined) {
	var written []*Table
	for _, step := range c.Steps {
		read, _ := step.Statement.Access()
		for _, t := range Scanned(read) {
			if !c.IsLocal(t) && slices.ContainsFunc(written, t.sameName) {
				v.failf("%s is read after it is written", t)
			}
		}
		written = append(written, Writes(step.Statement)...)
	}
}

// use notes a reference to a table. MySQL cannot open a temporary table twice in one statement.
func (v *verifier) use(t *Table, alias string) source {
	if t.Work && !t.Reopenable && slices.Contains(v.used, t) {
		v.failf("work table %s is used twice", t)
	}
	v.used = append(v.used, t)
	return v.columns(t, alias)
}

func (v *verifier) columns(t *Table, alias string) source {
	if v.known[t] == nil {
		v.known[t] = make(map[string]value.Type, len(t.Columns))
		for _, c := range t.Columns {
			v.known[t][c.Name] = c.Type
		}
	}
	return source{alias, v.known[t]}
}

func (v *verifier) assign(t *Table, columns source, outputs []Output) {
	for _, o := range outputs {
		if want, ok := columns.types[o.Name]; !ok || !agree(want, o.Expr.Type) {
			v.failf("%s has no column %s of type %s", t, o.Name, o.Expr.Type)
		}
	}
}

// matchesOnce requires an update from a table to compare all of that table's key.
func (v *verifier) matchesOnce(u Update) {
	scan, isTable := u.From.(Scan)
	if !isTable {
		return
	}
	missing := slices.Clone(scan.Table.Key)
	u.Where.Walk(func(e Expr) {
		missing = slices.DeleteFunc(missing, func(name string) bool { return e.Of == Given && e.Name == name })
	})
	if len(missing) > 0 {
		v.failf("rows of %s are not matched on %v", scan.Table, missing)
	}
}

func (v *verifier) shaped(r Relation) []Output {
	switch r := r.(type) {
	case Project:
		return v.outputs(v.from(r.Input), r.Outputs)
	case Aggregate:
		in := v.from(r.Input)
		v.each(in, r.Groups)
		v.condition(in, r.Having)
		return v.outputs(in, r.Outputs)
	case Window:
		in := v.from(r.Input)
		isDeep := func(operand Expr) bool { return logicAboveWindow(operand) > 1 } // MariaDB 10.11 miscomputes it
		for i := range r.Outputs {
			if o := &r.Outputs[i]; slices.ContainsFunc(o.Expr.Args, isDeep) {
				v.failf("an operand of %s has a window function under two levels of AND and OR", o.Name)
			}
		}
		for _, frame := range r.Frames {
			v.each(in, frame.Partition)
			for _, order := range frame.Order {
				v.expr(in, order.By)
			}
		}
		return v.outputs(in, r.Outputs)
	case Union:
		first := v.shaped(r.Inputs[0])
		alike := func(a, b Output) bool { return a.Name == b.Name && agree(a.Expr.Type, b.Expr.Type) }
		for _, input := range r.Inputs[1:] {
			if !slices.EqualFunc(first, v.shaped(input), alike) {
				v.failf("the inputs of a union do not line up")
			}
		}
		return first
	case Sort:
		return v.shaped(r.Input)
	}
	v.failf("%T has no outputs", r)
	return nil
}

// logicAboveWindow is the most levels of AND and OR above a window function in e, or -1 if it has none.
func logicAboveWindow(e Expr) int {
	if e.Over != nil {
		return 0
	}
	levels := -1
	for i := range e.Args {
		levels = max(levels, logicAboveWindow(e.Args[i]))
	}
	if levels >= 0 && (e.Op == OpAnd || e.Op == OpOr) {
		levels++
	}
	return levels
}

func (v *verifier) from(r Relation) scope {
	switch r := r.(type) {
	case nil:
		return nil
	case Scan:
		return scope{v.use(r.Table, r.Alias)}
	case Named:
		outputs := v.shaped(r.Input)
		types := make(map[string]value.Type, len(outputs))
		for _, o := range outputs {
			types[o.Name] = o.Expr.Type
		}
		if len(types) != len(outputs) {
			v.failf("%s has two outputs of one name", r.Name)
		}
		return scope{{r.Alias, types}}
	case Join:
		in := append(v.from(r.Left), v.from(r.Right)...)
		v.condition(in, r.On)
		return in
	case Filter:
		in := v.from(r.Input)
		v.condition(in, r.Where)
		return in
	}
	v.failf("%T must be named before it is read", r)
	return nil
}

func (v *verifier) outputs(in scope, outputs []Output) []Output {
	for i := range outputs {
		v.expr(in, outputs[i].Expr)
	}
	return outputs
}

func (v *verifier) condition(in scope, e Expr) {
	if !e.Exists() {
		return
	}
	if e.Type.Kind != value.Boolean {
		v.failf("a condition is of type %s", e.Type)
	}
	v.expr(in, e)
}

func (v *verifier) each(in scope, exprs []Expr) {
	for i := range exprs {
		v.expr(in, exprs[i])
	}
}

func (v *verifier) expr(in scope, e Expr) {
	switch e.Op {
	case "":
		v.failf("an expression is missing")
	case OpColumn:
		if found := cmp.Or(in.count(e), v.outer.count(e)); found != 1 {
			v.failf("column %s.%s of type %s is found %d times", e.Of, e.Name, e.Type, found)
		}
	case OpScalar:
		v.outer = in
		v.shaped(*e.Query)
		v.outer = nil
	case OpBetween, OpEq, OpNe, OpLt, OpLe, OpGt, OpGe, OpSame, OpDiffers, OpCoalesce:
		if !agree(e.Args[0].Type, e.Args[1].Type) {
			v.failf("%s of %s and %s", e.Op, e.Args[0].Type, e.Args[1].Type)
		}
	}
	v.each(in, e.Args)
}

func (in scope) count(column Expr) (found int) {
	for _, s := range in {
		if t, ok := s.types[column.Name]; ok && (column.Of == "" || column.Of == s.alias) && agree(t, column.Type) {
			found++
		}
	}
	return found
}

func agree(a, b value.Type) bool {
	exact := func(t value.Type) bool { return t.IsInteger() || t.Kind == value.Decimal }
	return a.Kind == b.Kind || exact(a) && exact(b)
}
