package emit

import (
	"fmt"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// refusal spells a check for a client that cannot look at a result: it fails with the check's message and hint.
func (p printer) refusal(check ir.MustBeEmpty) []string {
	message := ir.OutputsOf(check.Rows)[0]
	message.Expr = ir.Concat(message.Expr, ir.Str("; "+check.Hint))
	if len(message.Expr.Args) == 1 {
		message.Expr = message.Expr.Args[0]
	}
	return p.Raise(p.query(withOutput(check.Rows, message)), p.Quote(message.Name))
}

// withOutput gives the rows of an ir.Refuse one output in place of their own.
func withOutput(r ir.Relation, output ir.Output) ir.Relation {
	switch r := r.(type) {
	case ir.Sort:
		r.Input = withOutput(r.Input, output)
		return r
	case ir.Project:
		r.Outputs = []ir.Output{output}
		return r
	}
	panic(fmt.Sprintf("emit: %T is not the rows of a refusal", r))
}

// refuseUnless evaluates the condition once, since it may take a lock.
func (p printer) refuseUnless(condition, message string) []string {
	column := p.Quote("message")
	return p.Raise("SELECT "+p.expr(ir.Str(message))+" AS "+column+
		"\nFROM (SELECT "+condition+" AS ok) AS attempt\nWHERE ok IS NOT TRUE", column)
}
