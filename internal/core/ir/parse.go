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

// TextCast is an OpParse, with the condition under which its text is no value of its type.
type TextCast struct{ Parse, Fails Expr }

// TextCastsIn lists those of e, inner ones first. One in a branch that is not taken does not fail,
// nor does one after the argument that decides an AND, an OR or a COALESCE.
func TextCastsIn(e Expr) []TextCast { return textCastsIn(e, True) }

func textCastsIn(e, reached Expr) (casts []TextCast) {
	for i, arg := range e.Args {
		test := branchTest(e, i)
		if test.Exists() {
			casts = append(casts, textCastsIn(arg, And(reached, test))...)
			reached = And(reached, Not(test))
			continue
		}
		casts = append(casts, textCastsIn(arg, reached)...)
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
		casts = append(casts, TextCast{e, And(reached, e.Args[0].NotNull(), Not(Holds(Parses(e))))})
	}
	return casts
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
