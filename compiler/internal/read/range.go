package read

import (
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// beyond holds where a text that does not fit its column is how an engine prints a date or time before the type's first value, or after its last.
func (r Foreign) beyond(i int) (early, late ir.Expr) {
	text := r.text(i)
	like := func(patterns ...string) ir.Expr {
		var tests []ir.Expr
		for _, pattern := range patterns {
			tests = append(tests, ir.Test(ir.OpLike, text, ir.Str(pattern)))
		}
		return ir.Or(tests...)
	}
	startsWith := func(from string) ir.Expr { // a digit from this one on
		return ir.And(ir.Test(ir.OpGe, text, ir.Str(from)), ir.Test(ir.OpLt, text, ir.Str(":")))
	}
	switch t := r.columns[i].Type; {
	case t.IsMoment():
		return like("-infinity", "0000-__-__%", "-____-__-__%", "____-__-__%BC%"),
			ir.Or(like("infinity", "+_____-__-__%"), ir.And(startsWith("1"), like("_____-__-__%", "______-__-__%", "_______-__-__%")))
	case t.Kind == value.Time:
		return like("-%:__:__%"), ir.Or(ir.And(startsWith("24"), like("__:__:__%")), ir.And(startsWith("1"), like("___:__:__%")))
	}
	return ir.False, ir.False
}

// clamped is the value of a text that does not fit its column.
func (r Foreign) clamped(i int) ir.Expr {
	t := r.columns[i].Type
	early, late := r.beyond(i)
	if r.outOfRange != flow.RangeClamp || early.Is(ir.False) {
		return ir.Null(t)
	}
	first, last := value.Bounds(t)
	return ir.If(early, ir.Lit(first.Text, t), ir.When(late, ir.Lit(last.Text, t)))
}

// nulled holds where source.out_of_range has made the column NULL.
func (r Foreign) nulled(i int) ir.Expr {
	if r.outOfRange != flow.RangeAsNull {
		return ir.False
	}
	return ir.Or(r.beyond(i))
}

// misfit ends the message about a value that does not fit.
func (r Foreign) misfit(i int) ir.Expr {
	message := `" does not fit the type ` + r.columns[i].Type.String()
	if early, _ := r.beyond(i); r.isSource && r.outOfRange == "" && !early.Is(ir.False) {
		message += " (for infinity, zero dates and the like, set source.out_of_range)"
	}
	return ir.Str(message)
}
