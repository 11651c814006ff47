package read

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

func (r Foreign) isFloat(i int) bool {
	return slices.Contains(r.w.Options.Floats.All, r.columns[i].Name)
}

// spelled is raw, with all the digits of a 32-bit float. As in a file, such a float stands for its shortest spelling.
func (r Foreign) spelled(i int) ir.Expr {
	t := r.columns[i].Type
	if r.isCopy || t != ir.Double && !r.isFloat(i) {
		return r.raw(i)
	}
	text := ir.Call(ir.OpFloatText, ir.Text, r.sources[i].In(ir.Given))
	if t.IsInteger() || t.Kind == value.Decimal {
		return withoutExponent(text, t.Scale)
	}
	return text
}

// withoutExponent spells a float's text as an exact number does, if so many places hold it.
func withoutExponent(text ir.Expr, scale int) ir.Expr {
	t := value.DecimalType(value.MaxPrecision, scale)
	number, exact := ir.Call(ir.OpRead, ir.Double, text), ir.Call(ir.OpRead, t, text).AsText()
	bound := ir.Lit("1e+"+strconv.Itoa(t.WholeDigits()-1), ir.Double)
	same := ir.When(ir.Call(ir.OpRead, ir.Double, exact).Eq(number), exact)
	inRange := ir.When(ir.Call(ir.OpAbs, ir.Double, number).Lt(bound), same)
	return ir.When(ir.Test(ir.OpFinds, text, ir.Str("[0-9][eE]")), inRange).Else(text)
}

// read is the value of a text that fits its column. As in a file, a double takes no number that it would round.
func (r Foreign) read(i int) ir.Expr {
	text := r.text(i)
	typed := ir.Call(ir.OpRead, r.columns[i].Type, text)
	if typed.Type != ir.Double || r.isFloat(i) {
		return typed
	}
	tooLong := ir.Test(ir.OpFinds, text, ir.Str("[1-9][.]?([0-9][.]?){16,}[1-9]"))
	longInteger := ir.Test(ir.OpFinds, text, ir.Str("^[+-]?[1-9][0-9]{14,16}[1-9]([.]0*)?$"))
	rounded := ir.Test(ir.OpNe, ir.Call(ir.OpCast, ir.BigInt, typed), ir.Call(ir.OpRead, ir.BigInt, text))
	return ir.If(ir.If(longInteger, rounded, tooLong), ir.Null(ir.Double), typed)
}

// isOrdinary holds for a value that surely fits, in a column that has its type. Any other is judged by its text.
func isOrdinary(e ir.Expr) ir.Expr {
	if e.Type == ir.Boolean { // which may be a small integer
		return ir.Test(ir.OpIn, e, ir.True, ir.False)
	}
	return ir.Not(program.OutOfRange(e))
}

// keepWidened keeps an unchanged float from opening a version. Format 2 stored the float 0.1 of a table
// as 0.10000000149011612, and for a key that has that value, it stays the float's spelling.
func keepWidened(w *work.Space) (steps []ir.Step) {
	stored := schema.New(w.Flow) // also for scratch tables, which are compared with it
	var keys ir.Tuple
	if !w.Flow.DerivesKey() {
		keys = w.Keys
	}
	for i, name := range w.Options.Floats.Stored {
		column, arrival := ir.Col(name, ir.Double), w.In.Arrival
		widened := ir.Call(ir.OpAsFloat, ir.Double, column)
		found := schema.WorkTable("widened_"+strconv.Itoa(i+1), "floats that are stored with more digits",
			[]string{arrival.Name}, ir.Required(arrival))
		same := ir.And(keys.Match("t", "i"), column.In("t").Eq(widened.In("i")))
		pairs := ir.InnerJoin(w.In.Table.As("i"), stored.Target.As("t"), same)
		rows := ir.DistinctFrom(ir.Where(pairs, ir.Test(ir.OpNe, column, widened).In("i")),
			ir.Set(arrival, arrival.In("i")))
		update := ir.Update{Table: w.In.Table, From: found.As(ir.Given),
			Where: ir.Tuple{arrival}.Match(ir.Written, ir.Given),
			Set:   ir.Set(column, widened.In(ir.Written))}
		steps = append(steps,
			ir.Read.Step(ir.Create{Table: found}, "spell the floats in %s as the key's stored versions do", name),
			ir.Read.Step(ir.Insert{Into: found, Rows: rows}, ""), ir.Read.Step(update, ""))
	}
	return steps
}

// beyond holds where a text that does not fit its column is how an engine prints a date or time before the type's
// first value, or after its last.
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
		return ir.And(text.Ge(ir.Str(from)), text.Lt(ir.Str(":")))
	}
	switch t := r.columns[i].Type; {
	case t.IsMoment():
		longYear := ir.And(startsWith("1"), like("_____-__-__%", "______-__-__%", "_______-__-__%"))
		return like("-infinity", "0000-__-__%", "-____-__-__%", "____-__-__%BC%"),
			ir.Or(like("infinity", "+_____-__-__%"), longYear)
	case t.Kind == value.Time:
		longHour := ir.And(startsWith("1"), like("___:__:__%"))
		return like("-%:__:__%"), ir.Or(ir.And(startsWith("24"), like("__:__:__%")), longHour)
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

// misfit is the message about a value that does not fit.
func (r Foreign) misfit(i int) ir.Expr {
	column, problem := "column "+strconv.Quote(r.columns[i].Name), " does not fit the type "+r.columns[i].Type.String()
	if r.w.Flow.HasSecrets() {
		return ir.Str(column + ": the value" + problem)
	}
	if early, _ := r.beyond(i); r.isSource && r.outOfRange == "" && !early.Is(ir.False) {
		problem += " (for infinity, zero dates and the like, set source.out_of_range)"
	}
	return ir.Concat(ir.Str(column+`: "`), ir.Prefix(r.text(i), 80), ir.Str(`"`+problem))
}
