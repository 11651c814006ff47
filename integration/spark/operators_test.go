package spark

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/spec"
)

// operands has each column's name, type and value. The time is one that New York's clocks skip.
const operands = `i|int|7
top|int|2147483647
zero|int|0
nothing|int|
big|bigint|9223372036854775807
low|bigint|-9223372036854775808
d|decimal(6,2)|-2.50
fine|decimal(38,10)|1234567890123456789012345.0123456789
x|double|2.5
huge|double|1e308
s|text| a%b\ 
u|text|Éß😀İΑΣᾳ
unset|text|
b|boolean|true
day|date|0001-01-01
at|timestamp|2025-03-09T02:30:59.999999
tz|timestamptz|2025-01-01T00:30:00+01:00
clock|time|12:00:00.5
token|uuid|abcdef00-0000-0000-0000-000000000000
doc|json|{"a":1}
bytes|blob|00ff`

const expressions = `top + top * top - i; i / 3; i / zero; -i DIV 2; -i % 2; i DIV zero; x * d; -x * zero
d * d; d * big
fine + fine; fine - 0.0000000001; fine > big; big > 9223372036854775806.5; ABS(d); FLOOR(d); CEIL(d); CEIL(fine)
FLOOR(x); CEIL(x - 3); FLOOR(huge); ROUND(d); ROUND(d * 0.1, 1); i = 7.0; i <> 7; i <= 7; i >= 8
i < x; nothing <=> NULL
NOT i <=> nothing; nothing > 1 OR b; nothing > 1 AND b; nothing IS NULL; i IS NOT NULL
i NOT IN (1, nothing)
d BETWEEN -3 AND 0; u > 'z'; TRIM(s) = s; s LIKE ' a%\ '; s LIKE ' A%'; u LIKE '_______'; s LIKE '_a#%b__' ESCAPE '#'
CASE WHEN i > 7 THEN 'x' WHEN b THEN u END; CASE i WHEN 7 THEN 1 ELSE d END; COALESCE(day, at); NULLIF(i, 7)
IFNULL(unset, 'it''s \q \u0041 $${system:java.version}'); LOWER(u); UPPER(u); UPPER(unset); UPPER(SUBSTRING(u, 99))
TRIM(s); LENGTH(u); SUBSTRING(u, 3, 1); LEFT(u, 2); RIGHT(u, 2); RIGHT(u, 0); RIGHT(u, 99); CONCAT(u, unset)
CONCAT_WS('-', u, unset, ''); REPLACE(s, '\', '$1'); SPLIT_PART(s, '%', 2); SPLIT_PART(s, '%', 3); SHA256(u)
GREATEST(i, nothing, d); LEAST(x, i); GREATEST('a', 'B', unset); LEAST(clock, TIME '12:00:00.45'); GREATEST(b, FALSE)
DATE(tz); YEAR(tz) * 1000000000 + MONTH(tz) * 100 + DAY(tz); day < at; at > tz; tz = '2024-12-31T23:30:00Z'
DATE_TRUNC('hour', at); DATE_TRUNC('week', at); DATE_TRUNC('quarter', tz); DATE_TRUNC('month', day); doc = '{ "a": 1 }'
CAST(i AS DECIMAL(12,2)); CAST(fine AS DOUBLE); CAST(big AS DOUBLE); CAST(day AS DATETIME); CAST(ROUND(d) AS SIGNED)`

// texts are tried as values of each type.
var texts = []string{
	"", " 1", "1", "+5.", "1.50", "1.505", ".", "-0", "1e3", "1e999", "NaN", "99999999999", "TRUE", "t", "1\n",
	"2024-02-29", "2023-02-29", "0000-01-01", "2025-03-09 02:30:00", "2024-02-29T01:02:03.1234560+05:30",
	"2024-02-29 01:02:03.1234567", "10:00:00", "10:00:00.000", "10:00:10.10", "24:00:00",
	"ABCDEF00-0000-0000-0000-000000000000", `{"a":1,"a":2}`, "{} x", "1,2", "[1] ]", "null",
}

// operandRow is a row of the operands, and a spec's columns for them.
func operandRow(t *testing.T) (row ir.Named, columns ir.Tuple, declared string) {
	var outputs []ir.Output
	for line := range strings.SplitSeq(operands, "\n") {
		cells := strings.Split(line, "|")
		kind, err := value.ParseType(cells[1])
		rig.Must(t, err)
		constant := ir.Null(kind)
		if cells[2] != "" {
			constant.Value, err = value.Parse(cells[2], kind)
			rig.Must(t, err)
		}
		outputs = append(outputs, ir.Call(ir.OpCast, kind, constant).As(cells[0]))
		declared += fmt.Sprintf("%s: %q, ", cells[0], cells[1])
	}
	return ir.With("operands", ir.SelectFrom(nil, outputs)), ir.ColumnsOf(outputs), declared
}

func compiled(t *testing.T, declared, list string) (all ir.Tuple) {
	text := "target: t\nkeys: i\nsequence_by: i\ncolumns: {" + declared + "}\nderive:\n"
	for i, e := range strings.FieldsFunc(list, func(r rune) bool { return r == ';' || r == '\n' }) {
		text += fmt.Sprintf("  e%d: %q\n", i, strings.TrimSpace(e))
	}
	s, err := spec.Parse("flow.yaml", []byte(text))
	rig.Must(t, err)
	f, err := s.Resolve(spec.Known{})
	rig.Must(t, err)
	for _, d := range f.Derive {
		all = append(all, d.Expr)
	}
	return all
}

func evaluate(t *testing.T, c *engine.Conn, from ir.Relation, order, all ir.Tuple) (lines []string, err error) {
	var outputs []ir.Output
	for i, e := range all {
		if kind := e.Type.Kind; kind == value.Time || kind == value.Decimal || kind == value.JSON {
			e = e.AsText() // as show asks for them
		}
		outputs = append(outputs, e.As(fmt.Sprint("e", i)))
	}
	rows := ir.Sort{Input: ir.SelectFrom(from, outputs), Order: order.Ascending()}
	err = c.Query(t.Context(), ir.Query{Rows: rows}, func(row []value.Value) error {
		for i, v := range row {
			lines = append(lines, fmt.Sprintf("%q: %d, %s as %s, is %q %t", row[0].Text, i, all[i].Op, all[i].Type,
				v.Text, v.Valid))
		}
		return nil
	})
	return lines, err
}

func TestEveryOperatorMeansWhatItDoesOnDuckDB(t *testing.T) {
	needSpark(t)
	spark := connect(t, rig.NewDatabase(t, rig.Spark).Address)
	duck := connect(t, rig.NewDatabase(t, rig.DuckDB).Address)
	compare := func(from ir.Relation, order, all ir.Tuple) {
		want, err := evaluate(t, duck, from, order, all)
		rig.Must(t, err)
		got, err := evaluate(t, spark, from, order, all)
		rig.Must(t, err)
		if len(got) != len(want) {
			t.Fatalf("got %d values, want %d", len(got), len(want))
		}
		for i := range got {
			if got[i] != want[i] {
				t.Errorf("got %s\nwant %s", got[i], want[i])
			}
		}
	}
	row, columns, declared := operandRow(t)
	all, text := compiled(t, declared, expressions), ir.Col("text", ir.Text)
	parsed := ir.Tuple{text}
	for _, c := range columns {
		all = append(all, c)
		if c.Type.Kind != value.Double {
			all = append(all, c.AsText())
		}
		if c.Type.IsTimestamp() {
			all = append(all, ir.Call(ir.OpMicros, ir.BigInt, c), ir.Call(ir.OpAddMicros, c.Type, c, ir.Int(1)))
		}
		if c.Type.Kind != value.Text && c.Type.Kind != value.Blob {
			fits := ir.Test(ir.OpFits, text, ir.Null(c.Type))
			parsed = append(parsed, ir.When(fits, ir.Call(ir.OpRead, c.Type, text)))
		}
	}
	a, b := ir.Tuple{columns[0], columns[3]}, ir.Tuple{columns[4], ir.Null(ir.BigInt)}
	compare(row, nil, append(all, a.Order(ir.OpLt, b), ir.Test(ir.OpSame, a.Row(), a.Row()),
		ir.Test(ir.OpDiffers, a.Row(), b.Row()), ir.Call(ir.OpHexValue, ir.BigInt, ir.Str("fffffffffffffff"))))

	var samples ir.Union
	for _, sample := range texts {
		samples.Inputs = append(samples.Inputs, ir.SelectFrom(nil, ir.Set(text, ir.Str(sample))))
	}
	compare(ir.With("samples", samples), ir.Tuple{text}, parsed)

	frame := &ir.Frame{Name: "w", Partition: ir.Tuple{ir.Prefix(text, 1)}, Order: ir.Tuple{text}.Descending()}
	length := ir.Call(ir.OpLength, ir.BigInt, text)
	windowed := ir.Tuple{text, frame.RowNumber(), frame.Apply(ir.OpLag, text), frame.Apply(ir.OpLead, text),
		frame.Apply(ir.OpFirst, text), frame.Apply(ir.OpMax, length), frame.Apply(ir.OpSum, length)}
	var outputs []ir.Output
	for i, e := range windowed {
		outputs = append(outputs, e.As(fmt.Sprint("w", i)))
	}
	named := ir.ColumnsOf(outputs)
	compare(ir.With("windowed", frame.Over(ir.With("samples", samples), outputs)), named[:1], named)

	const overflows = "big + 1; low DIV -1; ABS(low); fine * 100000000000; huge * 10"
	for _, e := range compiled(t, declared, overflows) {
		got, err := evaluate(t, spark, row, nil, ir.Tuple{e})
		if err == nil || diag.From(err).Kind != diag.Data {
			t.Errorf("an overflow gave %v, %v", got, err)
		}
	}
}
