package ir

import "slices"

// With gives the step an OnlyWith.
func (s Step) With(t *Table) Step {
	s.OnlyWith = t
	return s
}

// Needs is the statement's, and OnlyWith.
func (s Step) Needs() []*Table {
	if s.OnlyWith == nil {
		return Needs(s.Statement)
	}
	return append(Needs(s.Statement), s.OnlyWith)
}

// Needs lists the tables of which any one, if it is empty, leaves a statement with nothing to do.
func Needs(s Statement) []*Table {
	switch read, written := s.Access(); s.(type) {
	case Insert, MustBeEmpty:
		return rowsNeed(read)
	case Update, Delete:
		return append(rowsNeed(read), written)
	}
	return nil
}

func rowsNeed(r Relation) []*Table {
	switch r := r.(type) {
	case Scan:
		return []*Table{r.Table}
	case Join:
		if r.Full {
			return nil
		} else if r.Outer {
			return rowsNeed(r.Left)
		}
		return slices.Concat(rowsNeed(r.Left), rowsNeed(r.Right))
	case Aggregate:
		if len(r.Groups) > 0 { // without groups it gives a row in any case
			return rowsNeed(r.Input)
		}
	case Named, Filter, Project, Window, Sort:
		return rowsNeed(r.inputs()[0])
	}
	return nil
}
