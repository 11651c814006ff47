package read

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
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
	inRange := ir.When(ir.Test(ir.OpLt, ir.Call(ir.OpAbs, ir.Double, number), bound), same)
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
		pairs := ir.Join{Left: w.In.Table.As("i"), Right: stored.Target.As("t"), On: same}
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
