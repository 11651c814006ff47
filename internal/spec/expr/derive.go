package expr

import (
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// CheckDerivation is Check for an entry of derive, which alone may cast text. The result reads only
// input columns: the expressions of earlier entries stand in place of their names.
func (s *Syntax) CheckDerivation(columns []value.Column, earlier []flow.Derivation) (flow.Expression, *Error) {
	e, err := typedResult(s.check(scope{columns: columns, earlier: earlier, parses: true}))
	if err == nil && writtenSize(e.Expr, maxSize) > maxSize {
		return flow.Expression{}, errorAt(0, codeLimit, "work the value out before it reaches the flow",
			"with the entries of derive that it reads, the expression has more than %d parts", maxSize)
	}
	return e, err
}

// writtenSize counts the parts of e as SQL may spell them. It stops once they pass limit.
func writtenSize(e ir.Expr, limit int) int {
	size, copies := 1, 1
	switch e.Op {
	case ir.OpParse:
		copies = 12
	case ir.OpHighest, ir.OpLowest:
		copies = len(e.Args)
	}
	for _, arg := range e.Args {
		if size > limit {
			break
		}
		size += copies * writtenSize(arg, limit-size)
	}
	return size
}
