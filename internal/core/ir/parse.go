package ir

import "github.com/scd2c/scd2c/internal/core/value"

// Parses holds where the text of an OpParse is exactly a value of its type. It rules out the
// extremes on which engines differ: doubles near the end of their range, and zones beyond 14 hours.
func Parses(parse Expr) Expr {
	text := parse.Args[0]
	fits := Test(OpFits, text, Null(parse.Type))
	switch parse.Type.Kind {
	case value.Double:
		return And(Not(Test(OpFinds, text, Str(`[eE][+-]?[2-9][0-9][0-9]|[0-9]{100}`))), fits)
	case value.Timestamp:
		return And(Not(Test(OpFinds, text, Str(`[+-](1[5-9]:|14:[1-5]|14:0[1-9])`))), fits)
	}
	return fits
}

// EachParse visits the OpParse operations in e, inner ones first, each with the condition under which it counts:
// one in a branch that is not taken, or after the argument that decides an AND, an OR or a COALESCE, does not.
func EachParse(e, reached Expr, visit func(parse, reached Expr)) {
	for i, arg := range e.Args {
		test := branchTest(e, i)
		if test.Exists() {
			EachParse(arg, And(reached, test), visit)
			reached = And(reached, Not(test))
			continue
		}
		EachParse(arg, reached, visit)
		switch e.Op {
		case OpAnd:
			reached = And(reached, arg.Else(True))
		case OpOr:
			reached = And(reached, Not(Holds(arg)))
		case OpCoalesce:
			reached = And(reached, arg.IsNull())
		}
	}
	if e.Op == OpParse {
		visit(e, reached)
	}
}

// branchTest is the condition of the CASE branch whose result is argument i. It is absent for any other argument.
func branchTest(e Expr, i int) Expr {
	switch {
	case e.Op == OpCase && i%2 == 1:
		return Holds(e.Args[i-1])
	case e.Op == OpCaseOf && i > 0 && i%2 == 0:
		return Holds(e.Args[0].Eq(e.Args[i-1]))
	}
	return Expr{}
}
