package emit

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// Dialects and the printer write a statement as one long line, which layOut then breaks.

// Block puts text in parentheses.
func Block(text string) string { return "(" + text + ")" }

// List joins items with commas.
func List(items []string) string { return strings.Join(items, ", ") }

// Function spells a call.
func Function(name string, args ...string) string { return name + "(" + List(args) + ")" }

// Texts returns the operands as the arguments of a Function.
func Texts(operands []Operand) []string {
	texts := make([]string, len(operands))
	for i, operand := range operands {
		texts[i] = operand.Text
	}
	return texts
}

// SkippingNulls spells a call of a function that any NULL would make NULL. A constant among
// the arguments stands in for each that is NULL, or else the first of the others that is not.
func SkippingNulls(name string, e ir.Expr, operands []Operand) string {
	texts, constant := Texts(operands), slices.IndexFunc(e.Args, ir.Expr.IsConstant)
	args := make([]string, len(texts))
	for i := range texts {
		switch {
		case e.Args[i].IsConstant():
			args[i] = texts[i]
		case constant >= 0:
			args[i] = Function("COALESCE", texts[i], texts[constant])
		default:
			args[i] = Function("COALESCE", slices.Concat(texts[i:], texts[:i])...)
		}
	}
	return Function(name, args...)
}

// comment turns prose into SQL comment lines. Splitting at white space keeps a line break in a name from ending it.
func comment(prose string) string {
	const start = "-- "
	return start + strings.Join(Wrap(strings.Join(strings.Fields(prose), " "), lineWidth-len(start)), "\n"+start) + "\n"
}

// Wrap breaks prose at spaces into lines of at most width bytes, as far as its words allow.
func Wrap(prose string, width int) (lines []string) {
	for len(prose) > width {
		cut := strings.LastIndexByte(prose[:width+1], ' ')
		if cut <= 0 {
			break
		}
		lines, prose = append(lines, prose[:cut]), prose[cut+1:]
	}
	return append(lines, prose)
}
