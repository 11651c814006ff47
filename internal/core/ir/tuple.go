package ir

import "slices"

// Tuple is a list of expressions, such as a key or a full sequence.
type Tuple []Expr

func mapped[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	for i := range items {
		results[i] = f(items[i])
	}
	return results
}

// Map applies f to each field.
func (t Tuple) Map(f func(Expr) Expr) Tuple { return mapped(t, f) }

// In returns the tuple with its columns qualified by alias.
func (t Tuple) In(alias string) Tuple { return t.Map(func(e Expr) Expr { return e.In(alias) }) }

// Names returns the names of a tuple of columns.
func (t Tuple) Names() []string { return mapped(t, func(e Expr) string { return e.Name }) }

// Outputs passes a tuple of columns on under their own names.
func (t Tuple) Outputs() []Output { return t.As(t) }

// As names each field after the column in the same place.
func (t Tuple) As(columns Tuple) []Output {
	outputs := make([]Output, len(t))
	for i, field := range t {
		outputs[i] = field.As(columns[i].Name)
	}
	return outputs
}

// Each applies a test to each field and its counterpart in other.
func (t Tuple) Each(op Op, other Tuple) Tuple {
	tests := make(Tuple, len(t))
	for i, field := range t {
		tests[i] = Test(op, field, other[i])
	}
	return tests
}

// Eq holds where all fields are equal.
func (t Tuple) Eq(other Tuple) Expr { return And(t.Each(OpEq, other)...) }

// Match holds where a tuple of columns is equal under two aliases.
func (t Tuple) Match(left, right string) Expr { return t.In(left).Eq(t.In(right)) }

// Row is the tuple as one operand. Same and Differs take any two rows. Other comparisons
// of rows differ between engines where a field is NULL, and use no index on MySQL.
func (t Tuple) Row() Expr {
	if len(t) == 1 {
		return t[0]
	}
	return Call(OpRow, t[0].Type, t...)
}

// ByFields is a comparison of two rows as comparisons of their fields.
func ByFields(e Expr) Expr {
	a, b := Tuple(e.Args[0].Args), Tuple(e.Args[1].Args)
	first := Test(e.Op, a[0], b[0])
	if len(a) == 1 {
		return first
	}
	rest := ByFields(Test(e.Op, Call(OpRow, a[1].Type, a[1:]...), Call(OpRow, b[1].Type, b[1:]...)))
	switch e.Op {
	case OpEq, OpSame:
		return And(first, rest)
	case OpNe, OpDiffers:
		return Or(first, rest)
	}
	return If(Not(a[0].Eq(b[0])), first, rest)
}

// Order compares, from left to right, two tuples that have no NULL.
func (t Tuple) Order(op Op, other Tuple) Expr { return Test(op, t.Row(), other.Row()) }

// Compare is Order written out field by field, so that it allows NULLs and can use an index.
func (t Tuple) Compare(op Op, other Tuple) Expr {
	if len(t) == 1 {
		return Test(op, t[0], other[0])
	}
	strict := OpLt
	if op == OpGt || op == OpGe {
		strict = OpGt
	}
	return Or(Test(strict, t[0], other[0]), And(t[0].Eq(other[0]), t[1:].Compare(op, other[1:])))
}

// Ascending sorts by the tuple.
func (t Tuple) Ascending() []Order { return t.order(false) }

// Descending sorts by the tuple, greatest first.
func (t Tuple) Descending() []Order { return t.order(true) }

func (t Tuple) order(descending bool) []Order {
	return mapped(t, func(e Expr) Order { return Order{By: e, Descending: descending} })
}

// Present lists the expressions that are not absent.
func Present(exprs ...Expr) Tuple {
	return slices.DeleteFunc(exprs, func(e Expr) bool { return !e.Exists() })
}

// Names returns the names of the columns in several tuples.
func Names(tuples ...Tuple) []string { return slices.Concat(tuples...).Names() }
