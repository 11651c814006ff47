package ir

import "slices"

// Rewriter makes a changed copy of a relation, from the bottom up. A nil function changes nothing.
type Rewriter struct {
	Relation func(Relation) Relation
	Leaf     func(Expr) Expr // is given each expression without arguments, outside the frames of windows
}

// Rows rewrites a relation, which may be nil.
func (w Rewriter) Rows(r Relation) Relation {
	switch was := r.(type) {
	case nil:
		return nil
	case Named:
		r = Named{was.Name, w.Rows(was.Input), was.Alias}
	case Join:
		was.Left, was.Right, was.On = w.Rows(was.Left), w.Rows(was.Right), w.Expr(was.On)
		r = was
	case Filter:
		r = Filter{w.Rows(was.Input), w.Expr(was.Where)}
	case Project:
		r = Project{w.Rows(was.Input), w.Outputs(was.Outputs), was.Distinct}
	case Aggregate:
		r = Aggregate{w.Rows(was.Input), was.Groups.Map(w.Expr), w.Outputs(was.Outputs), w.Expr(was.Having)}
	case Window:
		r = Window{w.Rows(was.Input), was.Frames, w.Outputs(was.Outputs)}
	case Sort:
		r = Sort{w.Rows(was.Input), was.Order, was.Limit, was.Offset}
	case Union:
		r = Union{mapped(was.Inputs, w.Rows)}
	}
	if w.Relation == nil {
		return r
	}
	return w.Relation(r)
}

// Expr rewrites an expression, which may be absent.
func (w Rewriter) Expr(e Expr) Expr {
	switch {
	case w.Leaf == nil || !e.Exists():
		return e
	case len(e.Args) == 0:
		return w.Leaf(e)
	}
	e.Args = Tuple(e.Args).Map(w.Expr)
	return e
}

// Uses reports whether any of the steps needs a variable to be set. A Combined sets its own.
func Uses(variable Expr, steps ...[]Step) (found bool) {
	var search Rewriter
	search.Leaf = func(e Expr) Expr {
		if e.Op == OpScalar {
			search.Rows(*e.Query)
		}
		found = found || e.Op == OpVariable && e.Name == variable.Name
		return e
	}
	for _, step := range slices.Concat(steps...) {
		switch s := step.Statement.(type) {
		case Combined:
			continue
		case Update:
			search.Expr(s.Where)
			search.Outputs(s.Set)
		case Delete:
			search.Expr(s.Where)
		}
		read, _ := step.Statement.Access()
		if search.Rows(read); found {
			return true
		}
	}
	return found
}

// Outputs rewrites the expressions of some outputs.
func (w Rewriter) Outputs(outputs []Output) []Output {
	return mapped(outputs, func(o Output) Output { return w.Expr(o.Expr).As(o.Name) })
}
