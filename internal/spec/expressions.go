package spec

import (
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/spec/expr"
)

func where(n *node) string {
	if n.label == "sequence_by" {
		return "the sequence"
	}
	return n.label
}

func (c *checker) expressionError(n *node, err *expr.Error) {
	c.fail(n.at(err.Offset), err.Code, err.Hint, "%s: %s", n.label, err.Message)
}

func (c *checker) condition(n *node) flow.Expression {
	return c.expression(n, expr.Use{Condition: true})
}

func (c *checker) expression(n *node, use expr.Use) flow.Expression {
	if c.text(n) == "" {
		return flow.Expression{}
	}
	syntax, err := expr.Parse(n.text)
	if column := c.find(n.text); column != nil && (err != nil || use.Derivation) { // its name need not be a plain word
		syntax, err = expr.Parse(expr.Column(column.Column).Text)
	}
	if err != nil {
		c.expressionError(n, err)
		return flow.Expression{}
	}
	for _, mention := range syntax.Mentions() {
		if use.Derivation && c.isDerived(mention.Name) {
			c.readDerived = append(c.readDerived, mention.Name)
		}
	}
	return c.resolve(n, syntax, use)
}

// columnOrExpression reads text as a column's name if it is one, and otherwise as an expression.
// text is n's text, or the start of it. The Syntax is nil for a column.
func (c *checker) columnOrExpression(n *node, text string) (flow.Expression, *expr.Syntax) {
	if column := c.find(text); column != nil {
		if !c.readable(n, column) {
			return flow.Expression{}, nil
		}
		return expr.Column(column.Column), nil
	}
	syntax, err := expr.Parse(text)
	switch {
	case err == nil && len(syntax.Mentions()) > 0:
		return c.resolve(n, syntax, expr.Use{}), syntax
	case c.columnsIncomplete: // it may turn out to be a column's name
	case err == nil:
		c.fail(n, codeBadValue, c.columnHint(text),
			"%s in %s is neither a column nor computed from one", quote(text), where(n))
	case !strings.ContainsAny(text, "()'\"<>=+*|"):
		c.column(n, text, where(n))
	default:
		c.expressionError(n, err)
	}
	return flow.Expression{}, nil
}

// resolve reports each column that is unknown or cannot be read. If there is none, it checks the types.
func (c *checker) resolve(n *node, syntax *expr.Syntax, use expr.Use) flow.Expression {
	var columns []value.Column
	seen := map[string]bool{}
	for _, mention := range syntax.Mentions() {
		switch column := c.find(mention.Name); {
		case seen[mention.Name]:
		case column == nil:
			c.unknownMention(n, mention)
		case c.readable(n.at(mention.Offset), column):
			columns = append(columns, column.Column)
		}
		seen[mention.Name] = true
	}
	if len(columns) < len(seen) {
		return flow.Expression{}
	}
	e, err := syntax.Check(columns, use)
	if err != nil {
		c.expressionError(n, err)
	}
	return e
}

func (c *checker) unknownMention(n *node, mention expr.Mention) {
	if c.columnsIncomplete {
		return
	}
	hint := c.columnHint(mention.Name)
	before := strings.TrimSpace(n.text[:min(mention.Offset, len(n.text))])
	if strings.HasSuffix(before, "=") || strings.HasSuffix(before, "<>") {
		hint += " (if it is text, put it in straight single quotes)"
	}
	c.fail(n.at(mention.Offset), codeUnknownColumn, hint, "unknown column %s in %s", quote(mention.Name), where(n))
}

func (c *checker) readable(at *node, column *flow.Column) bool {
	if c.readsTarget && !column.Stored {
		c.fail(at, codeNotStored, howToStore(column),
			"an aggregate reads the target, which does not store %s", quote(column.Name))
		return false
	}
	return column.Type.Kind != 0
}
