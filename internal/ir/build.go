package ir

import (
	"strconv"

	"github.com/scd2c/scd2c/internal/value"
)

// The constants of logic.
var (
	True  = Lit("true", value.Boolean.Type())
	False = Lit("false", value.Boolean.Type())
)

// Str is a text constant.
func Str(text string) Expr { return Lit(text, value.Text.Type()) }

// Int is a bigint constant.
func Int(n int64) Expr { return Lit(strconv.FormatInt(n, 10), value.BigInt.Type()) }

// Var refers to a value of the batch.
func Var(name string, t value.Type) Expr { return Expr{Op: OpVariable, Name: name, Type: t} }

// Test applies an operation that gives a boolean.
func Test(op Op, args ...Expr) Expr { return Call(op, value.Boolean.Type(), args...) }

// In returns e with its columns qualified by alias.
func (e Expr) In(alias string) Expr {
	return e.MapColumns(func(column Expr) Expr {
		column.Of = alias
		return column
	})
}

// As names e as an output.
func (e Expr) As(name string) Output { return Output{Name: name, Expr: e} }

// Is reports whether e is the given constant.
func (e Expr) Is(constant Expr) bool {
	return e.Op == OpLiteral && e.Value == constant.Value && e.Type == constant.Type
}

// Eq is e = other.
func (e Expr) Eq(other Expr) Expr { return Test(OpEq, e, other) }

// IsNull is e IS NULL.
func (e Expr) IsNull() Expr { return Test(OpIsNull, e) }

// NotNull is e IS NOT NULL.
func (e Expr) NotNull() Expr { return Test(OpNotNull, e) }

// Else is e, or fallback where e is NULL.
func (e Expr) Else(fallback Expr) Expr { return Call(OpCoalesce, e.Type, e, fallback) }

// And is the conjunction of the terms. It leaves out absent and constant terms, so callers need not.
func And(terms ...Expr) Expr { return chain(OpAnd, True, False, terms) }

// Or is the disjunction of the terms, as And.
func Or(terms ...Expr) Expr { return chain(OpOr, False, True, terms) }

func chain(op Op, neutral, decisive Expr, terms []Expr) Expr {
	kept := make([]Expr, 0, len(terms))
	for _, term := range terms {
		switch {
		case !term.Exists() || term.Is(neutral):
		case term.Is(decisive):
			return decisive
		case term.Op == op:
			kept = append(kept, term.Args...)
		default:
			kept = append(kept, term)
		}
	}
	switch len(kept) {
	case 0:
		return neutral
	case 1:
		return kept[0]
	}
	return Test(op, kept...)
}

var opposites = map[Op]Op{
	OpIsNull: OpNotNull, OpNotNull: OpIsNull, OpEq: OpNe, OpNe: OpEq, OpSame: OpDiffers, OpDiffers: OpSame,
}

// Not is the negation of e.
func Not(e Expr) Expr {
	switch opposite, has := opposites[e.Op]; {
	case e.Is(True):
		return False
	case e.Is(False):
		return True
	case e.Op == OpNot:
		return e.Args[0]
	case has:
		return Test(opposite, e.Args...)
	}
	return Test(OpNot, e)
}

// If is then where the condition is true, and otherwise where it is false or NULL.
func If(condition, then, otherwise Expr) Expr {
	switch {
	case condition.Is(True):
		return then
	case condition.Is(False):
		return otherwise
	case otherwise.Op == OpCase:
		return Call(OpCase, then.Type, append([]Expr{condition, then}, otherwise.Args...)...)
	}
	return Call(OpCase, then.Type, condition, then, otherwise)
}

// When is then where the condition is true, and NULL elsewhere.
func When(condition, then Expr) Expr { return If(condition, then, Null(then.Type)) }

// Concat joins texts; any NULL makes the whole NULL.
func Concat(parts ...Expr) Expr {
	isText := func(e Expr) bool { return e.Op == OpLiteral && e.Value.Valid }
	var flat []Expr
	for _, part := range parts {
		pieces := []Expr{part}
		if part.Op == OpConcat {
			pieces = part.Args
		}
		for _, piece := range pieces {
			if last := len(flat) - 1; last >= 0 && isText(flat[last]) && isText(piece) {
				flat[last] = Str(flat[last].Value.Text + piece.Value.Text)
			} else {
				flat = append(flat, piece)
			}
		}
	}
	return Call(OpConcat, value.Text.Type(), flat...)
}

// List joins the texts that are not NULL.
func List(separator string, parts ...Expr) Expr {
	if len(parts) == 0 {
		return Str("")
	}
	return Call(OpList, value.Text.Type(), append([]Expr{Str(separator)}, parts...)...)
}

// AsText is e as text.
func (e Expr) AsText() Expr {
	if e.Type.Kind == value.Text {
		return e
	}
	return Call(OpText, value.Text.Type(), e)
}

// Count counts the rows in which e is not NULL, or all rows without e.
func Count(e ...Expr) Expr { return Call(OpCount, value.BigInt.Type(), e...) }

// CountIf counts the rows in which the condition is true.
func CountIf(condition Expr) Expr { return Count(When(condition, Int(1))) }

// Max is the greatest e.
func Max(e Expr) Expr { return Call(OpMax, e.Type, e) }

// Min is the least e.
func Min(e Expr) Expr { return Call(OpMin, e.Type, e) }

// Apply is the window function op of e over the frame.
func (f *Frame) Apply(op Op, e Expr) Expr {
	return Expr{Op: op, Type: e.Type, Args: []Expr{e}, Over: f}
}

// RowNumber numbers the rows of each partition from 1.
func (f *Frame) RowNumber() Expr { return Expr{Op: OpRowNumber, Type: value.BigInt.Type(), Over: f} }
