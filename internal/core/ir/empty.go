package ir

import "slices"

// Needs lists the tables of which any one, if it is empty, leaves a statement with nothing to do.
func Needs(s Statement) []*Table {
	switch s := s.(type) {
	case Insert:
		return rowsNeed(s.Rows)
	case Update:
		return append(rowsNeed(s.From), s.Table)
	case Delete:
		return TablesOf(s)
	case MustBeEmpty:
		return rowsNeed(s.Rows)
	}
	return nil
}

func rowsNeed(r Relation) []*Table {
	switch r := r.(type) {
	case Scan:
		return []*Table{r.Table}
	case Join:
		if r.Outer {
			return rowsNeed(r.Left)
		}
		return slices.Concat(rowsNeed(r.Left), rowsNeed(r.Right))
	case Aggregate:
		if len(r.Groups) > 0 { // without groups it gives a row in any case
			return rowsNeed(r.Input)
		}
	case Named, Filter, Project, Window, Sort:
		if inputs := InputsOf(r); len(inputs) == 1 {
			return rowsNeed(inputs[0])
		}
	}
	return nil
}
