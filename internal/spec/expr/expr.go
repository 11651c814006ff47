package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Error is a mistake at a byte offset of an expression's text.
type Error struct {
	Offset              int
	Code, Message, Hint string
}

func (e *Error) Error() string { return e.Message }

func errorAt(offset int, code, hint, format string, args ...any) *Error {
	return &Error{Offset: offset, Code: code, Message: fmt.Sprintf(format, args...), Hint: hint}
}

// Syntax is a parsed expression whose names are not yet resolved.
type Syntax struct{ root *node }

// Mention is a place where an expression names a column.
type Mention struct {
	Name   string
	Offset int
}

// Mentions lists the columns that the expression names, from left to right.
func (s *Syntax) Mentions() []Mention {
	var mentions []Mention
	s.root.walk(func(n *node) {
		if n.form == columnForm {
			mentions = append(mentions, Mention{n.text, n.offset})
		}
	})
	return mentions
}

// Check types the expression against the columns.
func (s *Syntax) Check(columns []value.Column) (flow.Expression, *Error) {
	return typedResult(s.check(scope{columns: columns}))
}

func typedResult(e flow.Expression, err *Error) (flow.Expression, *Error) {
	if err == nil && e.Expr.Type.Kind == 0 {
		return flow.Expression{}, errorAt(0, codeType, "use a column", "a bare NULL has no type")
	}
	return e, err
}

// CheckCondition is Check for an expression that must be true or false.
func (s *Syntax) CheckCondition(columns []value.Column) (flow.Expression, *Error) {
	e, err := s.check(scope{columns: columns})
	if err == nil {
		e.Expr, err = condition(s.root, e.Expr)
	}
	if err != nil {
		return flow.Expression{}, err
	}
	return e, nil
}

func (s *Syntax) check(in scope) (flow.Expression, *Error) {
	e, err := in.check(s.root)
	if err != nil {
		return flow.Expression{}, err
	}
	return flow.Expression{Text: in.print(s.root), Expr: e}, nil
}

// Column is the expression that reads one column.
func Column(c value.Column) flow.Expression {
	return flow.Expression{Text: quote(c.Name, `"`), Expr: ir.Col(c.Name, c.Type)}
}

// Name derives a column's name from the expression's functions and columns, such as lower_city.
func (s *Syntax) Name() string {
	var words []string
	s.root.walk(func(n *node) {
		word := strings.ToLower(n.text)
		if (n.form == columnForm || n.form == callForm) && !slices.Contains(words, word) {
			words = append(words, word)
		}
	})
	return strings.Join(words, "_")
}

// scope is what an expression can read and do.
type scope struct {
	columns []value.Column
	earlier []flow.Derivation // columns that stand for an expression
	parses  bool              // a value that a cast cannot take can be made a bad row
}

func (s scope) find(name string) (value.Column, bool) {
	i := slices.IndexFunc(s.columns, func(c value.Column) bool { return strings.EqualFold(c.Name, name) })
	if i < 0 {
		return value.Column{}, false
	}
	return s.columns[i], true
}

// The codes of errors.
const (
	codeSyntax      = "expression-syntax"
	codeUnsupported = "unsupported-expression"
	codeType        = "type-mismatch"
	codeLiteral     = "bad-literal"
	codeLimit       = "limit"
	codeMeasure     = "unsupported-measure"
	codeColumn      = "unknown-column"
)
