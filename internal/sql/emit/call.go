package emit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Call is an operation whose operands are spelled already.
type Call struct {
	ir.Expr
	Texts   []string // the operands, for use between commas
	dialect Dialect
}

// Atom is an operand for use beside an operator.
func (c Call) Atom(i int) string { return c.operand(i, arithmetic) }

// operand is in parentheses unless it binds more tightly than its surroundings.
func (c Call) operand(i, around int) string {
	if binding(c.Args[i]) > around {
		return c.Texts[i]
	}
	return Block(c.Texts[i])
}

// As spells another operation on the same operands.
func (c Call) As(op ir.Op, t value.Type) string {
	c.Op, c.Type = op, t
	return c.spell()
}

// Fill spells the call by a template. In it $1 stands for the first operand between commas, and @1 for that beside
// an operator; $* for all of them, $O for the operator's name, and $T for the type of the result.
func (c Call) Fill(template string) string {
	var sql strings.Builder
	for {
		at := strings.IndexAny(template, "$@")
		if at < 0 {
			return sql.String() + template
		}
		sql.WriteString(template[:at])
		switch mark, what := template[at], template[at+1]; {
		case what == '\'': // it ends a regular expression
			sql.WriteString(template[at : at+2])
		case mark == '@':
			sql.WriteString(c.Atom(int(what - '1')))
		case what == '*':
			sql.WriteString(List(c.Texts))
		case what == 'O':
			sql.WriteString(string(c.Op))
		case what == 'T':
			sql.WriteString(c.dialect.CastType(c.Type))
		default:
			sql.WriteString(c.Texts[what-'1'])
		}
		template = template[at+2:]
	}
}

// Templates are the spellings that need no code. See Call.Fill.
type Templates struct {
	Ops map[ir.Op]string
	// AsText spells OpText by the kind of its operand, Fits spells OpFits by the kind that is asked for,
	// and Read spells OpRead by the kind of its result.
	AsText, Fits, Read map[value.Kind]string
}

// Spell returns "" if there is no template for the call.
func (t *Templates) Spell(c Call) string {
	template := ""
	switch c.Op {
	case ir.OpText:
		template = t.AsText[c.Args[0].Type.Kind]
	case ir.OpFits:
		template = t.Fits[c.Args[1].Type.Kind]
	case ir.OpRead:
		template = t.Read[c.Type.Kind]
	}
	return c.Fill(cmp.Or(template, t.Ops[c.Op]))
}

// skippingNulls spells a call of a function that any NULL would make NULL. A constant among
// the arguments stands in for each that is NULL, or else the first of the others that is not.
func (c Call) skippingNulls(function string) string {
	constant := slices.IndexFunc(c.Args, ir.Expr.IsConstant)
	args := slices.Clone(c.Texts)
	for i := range args {
		switch {
		case c.Args[i].IsConstant():
		case constant >= 0:
			args[i] = Function("COALESCE", c.Texts[i], c.Texts[constant])
		default:
			args[i] = Function("COALESCE", slices.Concat(c.Texts[i:], c.Texts[:i])...)
		}
	}
	return Function(function, args...)
}

// MayBeNarrow reports whether an engine that gives a small constant 32 bits may do this arithmetic in no more.
func (c Call) MayBeNarrow() bool {
	return c.Type.IsInteger() && !slices.ContainsFunc(c.Args, ir.Expr.IsWide)
}

// Reusing spells an expression that needs an operand twice. A long one is given a name, so that it is written once.
// Binder is the format for that, of the operand, its name and the expression.
func Reusing(binder, text, atom string, spell func(operand string) string) string {
	const longest, name = 100, "__scd2c_x"
	if len(text) <= longest {
		return spell(atom)
	}
	return fmt.Sprintf(binder, text, name, spell(name))
}

// CapitalIotas is a template that changes the Greek letters whose capitals ICU would make two characters.
const CapitalIotas = "translate($1, 'ᾀᾁᾂᾃᾄᾅᾆᾇᾐᾑᾒᾓᾔᾕᾖᾗᾠᾡᾢᾣᾤᾥᾦᾧᾳῃῳ', 'ᾈᾉᾊᾋᾌᾍᾎᾏᾘᾙᾚᾛᾜᾝᾞᾟᾨᾩᾪᾫᾬᾭᾮᾯᾼῌῼ')"

// WithWholeWindow spells an aggregate. If that runs over a window, it has the window's definition and not its name.
func (c Call) WithWholeWindow() string {
	call := Function(string(c.Op), cmp.Or(List(c.Texts), "*"))
	if c.Over == nil {
		return call
	}
	return call + " OVER " + printer{Dialect: c.dialect}.window(c.Over, true)
}
