package program

import (
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Direct gives the input table's columns from a file of typed rows that the engine reads by itself, and numbers from
// 0. The file fits if no type needs more than widening. If any of its rows is irregular, it must still be decoded.
func (in *Input) Direct(
	f *flow.Flow, columns []value.Column, number ir.Expr,
) (outputs []ir.Output, irregular ir.Expr, fits bool) {
	needsDecoder := f.Quarantine || f.Envelope || f.Unavailable != "" || f.AbsentUnchanged || len(f.Source.Mappings) > 0
	if needsDecoder || len(columns) != len(in.Values) {
		return nil, irregular, false
	}
	outputs = ir.Set(in.Arrival, ir.Call(ir.OpMultiply, ir.BigInt, ir.Plus(number, ir.Int(1)), ir.Int(MaxRowsInLine)))
	for _, c := range in.diagnostics() {
		outputs = append(outputs, ir.Set(c, ir.Null(c.Type))...)
	}
	var odd []ir.Expr
	for _, c := range in.Values {
		inFile, found := value.FindColumn(columns, c.Name)
		given := inFile.Type
		widens := found && (given.WidensTo(c.Type) || given == ir.Text && c.Type.Kind == value.Text)
		if !widens || strings.EqualFold(c.Name, number.Name) {
			return nil, irregular, false
		}
		read := Exactly(ir.Col(c.Name, given), c.Type)
		outputs, odd = append(outputs, ir.Set(c, read)...), append(odd, OutOfRange(read))
	}
	return outputs, ir.Or(odd...), true
}

// Exactly gives a value that is not OutOfRange the type that it widens to.
func Exactly(e ir.Expr, t value.Type) ir.Expr {
	if t == ir.Double {
		return ir.Call(ir.OpRead, t, ir.Call(ir.OpCast, t, e))
	}
	return ir.Call(ir.OpCast, t, e)
}

// OutOfRange holds for the values of an engine's type that scd2c's type of the same name does not have.
func OutOfRange(e ir.Expr) ir.Expr {
	switch {
	case e.Type.IsMoment():
		return outside(e, "0001-01-01", "9999-12-31")
	case e.Type.Kind == value.Time:
		return outside(e, "00:00:00", "23:59:59.999999")
	case e.Type.Kind == value.Decimal: // a file's bytes can hold more digits than its schema says, and a table NaN
		nines := strings.Repeat("9", e.Type.Precision) + "e-" + strconv.Itoa(e.Type.Scale)
		return outside(e, "-"+nines, nines)
	case e.Type.Kind == value.Double:
		return outside(e, "-1.7e308", "1.7e308")
	case e.Type.Kind == value.Text && e.Type.Length > 0:
		return ir.Or(isPlaceholder(e), ir.Call(ir.OpLength, ir.BigInt, e).Gt(ir.Int(int64(e.Type.Length))))
	case e.Type.Length > 0:
		return ir.True
	case e.Type.Kind == value.Text:
		return isPlaceholder(e)
	case e.Type.Kind == value.Blob:
		return e.Eq(ir.Lit(flow.DebeziumUnavailable, e.Type))
	}
	return ir.False
}

func outside(e ir.Expr, least, greatest string) ir.Expr {
	low, _ := value.Parse(least, e.Type) // both are values of the type
	high, _ := value.Parse(greatest, e.Type)
	return ir.Or(e.Lt(ir.Lit(low.Text, e.Type)), e.Gt(ir.Lit(high.Text, e.Type)))
}

// isPlaceholder holds for what Debezium sends in place of a text or of bytes that it left out.
func isPlaceholder(e ir.Expr) ir.Expr {
	encoded := base64.StdEncoding.EncodeToString([]byte(flow.DebeziumUnavailable))
	return ir.Or(e.Eq(ir.Str(flow.DebeziumUnavailable)), e.Eq(ir.Str(encoded)))
}
