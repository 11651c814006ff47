package ir

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/value"
)

// The types that steps use most.
var (
	Boolean = value.Boolean.Type()
	BigInt  = value.BigInt.Type()
	Double  = value.Double.Type()
	Text    = value.Text.Type()
	Instant = value.TimestampTZ.Type()
	Digest  = value.Varchar(64)
	Word    = value.Varchar(9)
)

// The constants of logic.
var (
	True  = Lit("true", Boolean)
	False = Lit("false", Boolean)
)

// NowMicros is the present time, in microseconds since 1970.
var NowMicros = Call(OpMicros, BigInt, Call(OpNow, Instant))

// Micros is a date or a time in microseconds since 1970.
func Micros(moment Expr) Expr {
	if moment.Type.Kind == value.Date {
		moment = Call(OpCast, value.Timestamp.Type(), moment)
	}
	return Call(OpMicros, BigInt, moment)
}

// Str is a text constant.
func Str(text string) Expr { return Lit(text, Text) }

// Int is a bigint constant.
func Int(n int64) Expr { return Lit(strconv.FormatInt(n, 10), BigInt) }

// Var refers to a value of the batch.
func Var(name string, t value.Type) Expr { return Expr{Op: OpVariable, Name: name, Type: t} }

// Test applies an operation that gives a boolean.
func Test(op Op, args ...Expr) Expr { return Call(op, Boolean, args...) }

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

// IsConstant reports whether e is a literal other than NULL.
func (e Expr) IsConstant() bool { return e.Op == OpLiteral && e.Value.Valid }

// IsWide reports whether e is a bigint on every engine. Some give a small constant, and what comes of it, 32 bits.
func (e Expr) IsWide() bool {
	switch e.Op {
	case OpColumn, OpVariable, OpScalar, OpCast, OpCount, OpMicros, OpAdd, OpSubtract, OpMultiply:
		return e.Type == BigInt
	case OpMin, OpMax, OpCoalesce, OpGreatest, OpCase:
		return e.Type == BigInt && slices.ContainsFunc(e.Args, Expr.IsWide)
	}
	return false
}

// Eq is e = other.
func (e Expr) Eq(other Expr) Expr { return Test(OpEq, e, other) }

// Lt is e < other.
func (e Expr) Lt(other Expr) Expr { return Test(OpLt, e, other) }

// Le is e <= other.
func (e Expr) Le(other Expr) Expr { return Test(OpLe, e, other) }

// Gt is e > other.
func (e Expr) Gt(other Expr) Expr { return Test(OpGt, e, other) }

// Ge is e >= other.
func (e Expr) Ge(other Expr) Expr { return Test(OpGe, e, other) }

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
func Concat(texts ...Expr) Expr {
	var flat []Expr
	for _, text := range texts {
		pieces := []Expr{text}
		if text.Op == OpConcat {
			pieces = text.Args
		}
		for _, piece := range pieces {
			if last := len(flat) - 1; last >= 0 && flat[last].IsConstant() && piece.IsConstant() {
				flat[last] = Str(flat[last].Value.Text + piece.Value.Text)
			} else {
				flat = append(flat, piece)
			}
		}
	}
	return Call(OpConcat, Text, flat...)
}

// List joins the texts that are not NULL.
func List(separator string, texts ...Expr) Expr {
	if len(texts) == 0 {
		return Str("")
	}
	return Call(OpList, Text, append([]Expr{Str(separator)}, texts...)...)
}

// AsText is e as text.
func (e Expr) AsText() Expr {
	if e.Type.Kind == value.Text {
		return e
	}
	return Call(OpText, Text, e)
}

// Count counts the rows in which e is not NULL, or all rows without e.
func Count(e ...Expr) Expr { return Call(OpCount, BigInt, e...) }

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
func (f *Frame) RowNumber() Expr { return Expr{Op: OpRowNumber, Type: BigInt, Over: f} }

// Holds is the condition with NULL as false. An absent condition is false.
func Holds(condition Expr) Expr {
	if !condition.Exists() {
		return False
	}
	return condition.Else(False)
}

// OneOf holds where a text is one of the words.
func OneOf(e Expr, words ...string) Expr {
	if len(words) == 1 {
		return e.Eq(Str(words[0]))
	}
	return Test(OpIn, append([]Expr{e}, mapped(words, Str)...)...)
}

// Plus is a + b.
func Plus(a, b Expr) Expr { return Call(OpAdd, a.Type, a, b) }

// Minus is a - b.
func Minus(a, b Expr) Expr { return Call(OpSubtract, a.Type, a, b) }

// Quoted is the start of a text in double quotes, for a message.
func Quoted(text Expr) Expr { return Concat(Str(`"`), Prefix(text, 80), Str(`"`)) }

// Prefix is the first characters of a text.
func Prefix(e Expr, length int64) Expr {
	return Call(OpSubstring, value.Varchar(int(length)), e, Int(1), Int(length))
}

// Widened is e as a value of a type that holds all of its own.
func Widened(e Expr, to value.Type) Expr {
	if e.Type.Kind == to.Kind {
		return e
	}
	return Call(OpCast, to, e)
}

// Described spells values for a message: id = 7, name = "Ann".
func Described(names []string, values Tuple) Expr { return described(names, values, true) }

// DescribedNotNull is Described for values that are never NULL.
func DescribedNotNull(names []string, values Tuple) Expr { return described(names, values, false) }

func described(names []string, values Tuple, nullable bool) Expr {
	texts := make([]Expr, len(values))
	for i, v := range values {
		shown := v.AsText()
		if v.Type.Kind == value.Text {
			shown = Concat(Str(`"`), shown, Str(`"`))
		}
		if nullable {
			shown = shown.Else(Str("NULL"))
		}
		texts[i] = Concat(Str(names[i]+" = "), shown)
	}
	if len(texts) == 1 {
		return texts[0]
	}
	return List(", ", texts...)
}

// StrOrNull is a text constant, or NULL for the empty text.
func StrOrNull(text string) Expr {
	if text == "" {
		return Null(Text)
	}
	return Str(text)
}
