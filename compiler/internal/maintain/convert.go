package maintain

import (
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// castsAlike reports whether every engine's own cast between two types keeps each value that both can hold.
// Any other change of type goes by way of text.
func castsAlike(a, b value.Type) bool {
	return a.Kind == b.Kind || a.WidensTo(b) || b.WidensTo(a) ||
		flow.IsExact(a) && flow.IsExact(b) || a.IsMoment() && b.IsMoment()
}

// converted is a value that survives, in another type.
func converted(v ir.Expr, to value.Type) ir.Expr {
	switch {
	case v.Type.Kind == to.Kind && v.Type.Scale == to.Scale:
		return v
	case castsAlike(v.Type, to):
		return ir.Call(ir.OpCast, to, v)
	case to.Kind == value.Text:
		return spelled(v, to)
	}
	return ir.Call(ir.OpRead, to, spelled(v, to))
}

func finds(text ir.Expr, pattern string) ir.Expr { return ir.Test(ir.OpFinds, text, ir.Str(pattern)) }

func replaced(text ir.Expr, what, with string) ir.Expr {
	return ir.Call(ir.OpReplace, ir.Text, text, ir.Str(what), ir.Str(with))
}

func isBelow(v ir.Expr, bound string) ir.Expr {
	return ir.Test(ir.OpLt, ir.Call(ir.OpAbs, v.Type, v), ir.Lit(bound, v.Type))
}

// asDigit is a boolean as 1 or 0.
func asDigit(v ir.Expr) ir.Expr { return ir.If(v, ir.Str("1"), ir.When(ir.Not(v), ir.Str("0"))) }

// spelled is a value as the text from which another type reads it. For text itself, that is what show prints.
func spelled(v ir.Expr, to value.Type) ir.Expr {
	text := v.AsText()
	switch v.Type.Kind {
	case value.Boolean:
		if to.IsNumber() {
			return asDigit(v)
		}
	case value.Double:
		if to.Kind != value.Text { // no exact type reads an exponent
			small := isBelow(v, "1"+strings.Repeat("0", value.MaxPrecision-1-to.Scale))
			exact := ir.Call(ir.OpCast, value.DecimalType(value.MaxPrecision, to.Scale), v)
			text = ir.If(ir.And(finds(text, "[eE]"), small), exact.AsText(), text)
		}
		// Some engines end a whole number with ".0".
		return replaced(replaced(ir.Concat(text, ir.Str(";")), ".0;", ";"), ";", "")
	case value.Time, value.Timestamp, value.TimestampTZ:
		text = replaced(replaced(text, ".000000", ""), " ", "T")
		if v.Type.Kind == value.TimestampTZ {
			return ir.Concat(text, ir.Str("Z"))
		}
	}
	return text
}

// Patterns for the texts that a type would take, and not keep as they are.
const (
	code          = "^[+]|^-?0[0-9]"                      // its sign or its zeros would be lost
	sixteenDigits = "[1-9]([.]?[0-9]){14,}[.]?[1-9]"      // more than a double is sure to keep
	looseJSON     = `^"|[ \t\r\n\\]|,"[^"]*":|[0-9][.eE]` // a reader could spell or order it otherwise
)

// survives holds where a value that is not NULL is the same in another type, as a reader would
// give it from the same input.
// With zoned, the reader takes a time without an offset to be in another zone than UTC.
func survives(v ir.Expr, to value.Type, zoned bool) ir.Expr {
	from, text := v.Type, spelled(v, to)
	var all []ir.Expr
	if zoned && to.Kind == value.TimestampTZ {
		all = append(all, schema.HasOffset(text))
	} else if zoned && to.IsMoment() {
		all = append(all, ir.Not(schema.HasOffset(text)))
	}
	if from.WidensTo(to) {
		return ir.And(all...)
	}
	if to.Kind != value.Text || to.Length > 0 {
		all = append(all, ir.Holds(ir.Test(ir.OpFits, text, ir.Null(to))))
	}
	switch {
	case from.Kind == value.Double && to.Kind == value.Text:
		all = append(all, ir.Not(finds(text, "[eE]")))
	case from.Kind == value.Double:
		all = append(all, ir.Call(ir.OpRead, from, text).Eq(v))
	case from.Kind == value.JSON && to.Kind == value.Text:
		all = append(all, ir.Not(finds(text, `^"`)))
	case to.Kind == value.JSON:
		all = append(all, ir.Not(finds(text, looseJSON)))
	case from.Kind == value.Text && to.IsNumber():
		all = append(all, ir.Not(finds(text, code)))
	}
	if to.Kind == value.Double {
		all = append(all, ir.Not(finds(text, sixteenDigits)))
	}
	return ir.And(all...)
}
