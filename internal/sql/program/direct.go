package program

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Direct gives the input table's columns from a file of typed rows that the engine reads by itself, and numbers from 0.
// The file fits if no type needs more than widening. If any of its rows is irregular, it must still be decoded row by row.
func (in *Input) Direct(f *flow.Flow, columns []value.Column, number ir.Expr) (outputs []ir.Output, irregular ir.Expr, fits bool) {
	if f.Quarantine || f.Envelope || f.Unavailable != "" || f.AbsentUnchanged || len(f.Source.Mappings) > 0 || len(columns) != len(in.Values) {
		return nil, irregular, false
	}
	outputs = ir.Set(in.Arrival, ir.Call(ir.OpMultiply, ir.BigInt, ir.Plus(number, ir.Int(1)), ir.Int(MaxRowsInLine)))
	for _, c := range in.diagnostics() {
		outputs = append(outputs, ir.Set(c, ir.Null(c.Type))...)
	}
	var odd []ir.Expr
	for _, c := range in.Values {
		i := slices.IndexFunc(columns, func(given value.Column) bool { return strings.EqualFold(given.Name, c.Name) })
		if i < 0 || strings.EqualFold(c.Name, number.Name) || !columns[i].Type.WidensTo(c.Type) && (columns[i].Type != ir.Text || c.Type.Kind != value.Text) {
			return nil, irregular, false
		}
		read := ir.Call(ir.OpCast, c.Type, ir.Col(c.Name, columns[i].Type))
		switch c.Type.Kind {
		case value.Double:
			read = ir.Call(ir.OpRead, c.Type, read)
		case value.Decimal: // a file's bytes can hold more digits than its schema says
			nines := strings.Repeat("9", c.Type.Precision) + "e-" + strconv.Itoa(c.Type.Scale)
			odd = append(odd, outside(read, "-"+nines, nines))
		}
		outputs, odd = append(outputs, ir.Set(c, read)...), append(odd, OutOfRange(read))
	}
	return outputs, ir.Or(odd...), true
}

// OutOfRange holds for the values of an engine's type that scd2c's type of the same name does not have.
func OutOfRange(e ir.Expr) ir.Expr {
	switch {
	case e.Type.IsMoment():
		return outside(e, "0001-01-01", "9999-12-31")
	case e.Type.Kind == value.Time:
		return outside(e, "00:00:00", "23:59:59.999999")
	case e.Type.Kind == value.Double:
		return outside(e, "-1.7e308", "1.7e308")
	case e.Type.Kind == value.Text && e.Type.Length > 0:
		return ir.Or(isPlaceholder(e), ir.Test(ir.OpGt, ir.Call(ir.OpLength, ir.BigInt, e), ir.Int(int64(e.Type.Length))))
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
	return ir.Or(ir.Test(ir.OpLt, e, ir.Lit(low.Text, e.Type)), ir.Test(ir.OpGt, e, ir.Lit(high.Text, e.Type)))
}

// isPlaceholder holds for what Debezium sends in place of a text or of bytes that it left out.
func isPlaceholder(e ir.Expr) ir.Expr {
	return ir.Or(e.Eq(ir.Str(flow.DebeziumUnavailable)), e.Eq(ir.Str(base64.StdEncoding.EncodeToString([]byte(flow.DebeziumUnavailable)))))
}

// ExactColumns are the input columns that a table of an embedded database holds in a type of their own kind, so that they need not go through text.
// They are integers and dates: a catalog's timestamp may have nanoseconds, and a server's date may be 2025-00-00.
func ExactColumns(f *flow.Flow, table []value.Column) (names []string) {
	for _, c := range f.InputColumns() {
		i := slices.IndexFunc(table, func(given value.Column) bool { return strings.EqualFold(given.Name, c.Name) })
		if i >= 0 && !f.Source.Mappings.Has(c.Name) && (c.Type.IsInteger() || c.Type.Kind == value.Date) && table[i].Type.WidensTo(c.Type) {
			names = append(names, c.Name)
		}
	}
	return names
}
