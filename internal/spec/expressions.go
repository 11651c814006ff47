package spec

import (
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/spec/expr"
)

// columnScope says which columns an expression may read.
type columnScope bool

const (
	anyColumn     columnScope = false
	storedColumns columnScope = true
)

type typeCheck func([]value.Column) (flow.Expression, *expr.Error)

func where(n *node) string {
	if n.label == "sequence_by" {
		return "the sequence"
	}
	return n.label
}

func (c *checker) expressionError(n *node, err *expr.Error) {
	c.fail(n.at(err.Offset), err.Code, err.Hint, "%s: %s", n.label, err.Message)
}

func (c *checker) condition(n *node, r columnScope) flow.Expression {
	if c.text(n) == "" {
		return flow.Expression{}
	}
	syntax, err := expr.Parse(n.text)
	if column := c.find(n.text); err != nil && column != nil { // a flag whose name is not a plain word
		syntax, err = expr.Parse(expr.Column(column.Column).Text)
	}
	if err != nil {
		c.expressionError(n, err)
		return flow.Expression{}
	}
	return c.resolve(n, syntax, r, syntax.CheckCondition)
}

// columnOrExpression reads text as a column's name if it is one, and otherwise as an expression.
// text is n's text, or the start of it. The Syntax is nil for a column.
func (c *checker) columnOrExpression(n *node, text string, r columnScope) (flow.Expression, *expr.Syntax) {
	if column := c.find(text); column != nil {
		if !c.readable(n, column, r) {
			return flow.Expression{}, nil
		}
		return expr.Column(column.Column), nil
	}
	syntax, err := expr.Parse(text)
	switch {
	case err == nil && len(syntax.Mentions()) > 0:
		return c.resolve(n, syntax, r, syntax.Check), syntax
	case c.columnsIncomplete: // it may turn out to be a column's name
	case err == nil:
		c.fail(n, codeBadValue, c.columnHint(text), "%s in %s is neither a column nor computed from one", diag.Quote(text), where(n))
	case !strings.ContainsAny(text, "()'\"<>=+*|"):
		c.column(n, text, where(n))
	default:
		c.expressionError(n, err)
	}
	return flow.Expression{}, nil
}

// resolve reports each column that is unknown or outside the scope. If there is none, it checks the types.
func (c *checker) resolve(n *node, syntax *expr.Syntax, r columnScope, check typeCheck) flow.Expression {
	var columns []value.Column
	seen, valid := map[string]bool{}, true
	for _, mention := range syntax.Mentions() {
		if seen[mention.Name] {
			continue
		}
		seen[mention.Name] = true
		column := c.find(mention.Name)
		switch {
		case column == nil:
			valid = false
			c.unknownMention(n, mention)
		case c.readable(n.at(mention.Offset), column, r):
			columns = append(columns, column.Column)
		default:
			valid = false
		}
	}
	if !valid {
		return flow.Expression{}
	}
	e, err := check(columns)
	if err != nil {
		c.expressionError(n, err)
		return flow.Expression{}
	}
	return e
}

func (c *checker) unknownMention(n *node, mention expr.Mention) {
	if c.columnsIncomplete {
		return
	}
	hint := c.columnHint(mention.Name)
	if before := strings.TrimSpace(n.text[:min(mention.Offset, len(n.text))]); strings.HasSuffix(before, "=") || strings.HasSuffix(before, "<>") {
		hint += " (if it is text, put it in straight single quotes)"
	}
	c.fail(n.at(mention.Offset), codeUnknownColumn, hint, "unknown column %s in %s", diag.Quote(mention.Name), where(n))
}

func (c *checker) readable(at *node, column *flow.Column, r columnScope) bool {
	if r == storedColumns && !column.Stored {
		c.fail(at, codeNotStored, howToStore(column), "an aggregate reads the target, which does not store %s", diag.Quote(column.Name))
		return false
	}
	return column.Type.Kind != 0
}
