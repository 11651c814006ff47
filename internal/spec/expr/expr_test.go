package expr

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

var testColumns = func() (columns []value.Column) {
	for _, declaration := range []string{
		"i:int", "n:bigint", "d:decimal(12,2)", "fine:decimal(38,20)", "f:double", "s:text", "City:varchar(20)",
		"b:boolean",
		"day:date", "at:timestamp", "tz:timestamptz", "clock:time", "u:uuid", "j:json", "raw:blob", "order:int",
		`a "b'é:text`,
	} {
		name, typeName, _ := strings.Cut(declaration, ":")
		t, _ := value.ParseType(typeName)
		columns = append(columns, value.Column{Name: name, Type: t})
	}
	return columns
}()

func compile(text string) (flow.Expression, *Error) {
	syntax, err := Parse(text)
	if err != nil {
		return flow.Expression{}, err
	}
	return syntax.Check(testColumns, Use{})
}

// show prints an expression in prefix form, with the types of its literals and casts.
func show(e ir.Expr) string {
	switch {
	case e.Op == ir.OpColumn:
		return e.Name
	case isNull(e):
		return "NULL:" + e.Type.String()
	case e.Op == ir.OpLiteral:
		return e.Value.Text + ":" + e.Type.String()
	}
	words := []string{string(e.Op)}
	if e.Op == ir.OpCast {
		words[0] = e.Type.String()
	}
	for _, arg := range e.Args {
		words = append(words, show(arg))
	}
	return "(" + strings.Join(words, " ") + ")"
}

func TestMeaning(t *testing.T) {
	for _, c := range []struct{ text, typeName, want string }{
		{`s = 'it''s \n'`, "boolean", `(= s it's \n:text)`},
		{"i = n and d > 1.50 and not b or b", "boolean", "(OR (AND (= i n) (> d 1.50:decimal(3,2)) (NOT b)) b)"},
		{"not i = 1", "boolean", "(NOT (= i 1:int))"},
		{"f > d", "boolean", "(> f (double d))"},
		{"f <=> null", "boolean", "(same f NULL:double)"},
		{"day < at", "boolean", "(< (timestamp day) at)"},
		{"at = tz", "boolean", "(= (timestamptz at) tz)"},
		{"'2025-03-04' <= tz", "boolean", "(<= 2025-03-04T00:00:00Z:timestamptz tz)"},
		{"day < '2025-03-04 05:06:07'", "boolean", "(< (timestamp day) 2025-03-04T05:06:07:timestamp)"},
		{"tz > timestamp '2025-03-04 05:00:00+01:00'", "boolean", "(> tz 2025-03-04T04:00:00Z:timestamptz)"},
		{"clock = time '05:06'", "boolean", "(= clock 05:06:00:time)"},
		{"u = '123E4567-E89B-12D3-A456-426614174000'", "boolean", "(= u 123e4567-e89b-12d3-a456-426614174000:uuid)"},
		{"b = 'true'", "boolean", "(= b true:boolean)"},
		{"b is not true", "boolean", "(differs b true:boolean)"},
		{"b is false", "boolean", "(same b false:boolean)"},
		{"j is not null", "boolean", "(IS NOT NULL j)"},
		{"s not in ('a', 'b')", "boolean", "(NOT (IN s a:text b:text))"},
		{"i not between -1 and 2", "boolean", "(NOT (AND (>= i -1:int) (<= i 2:int)))"},
		{`s like 'a!%\b_'`, "boolean", `(LIKE s a!!%\b_:text)`},
		{`s not like '\%!\\%' escape '\'`, "boolean", `(NOT (LIKE s !%!!\%:text))`},
		{"s like '!!!_' escape '!'", "boolean", "(LIKE s !!!_:text)"},
		{`s like 'a\b' escape ''`, "boolean", `(LIKE s a\b:text)`},
		{"i + 1", "bigint", "(+ (bigint i) 1:bigint)"},
		{"d - n", "decimal(22,2)", "(- d n)"},
		{"d * 100", "decimal(15,2)", "(* d 100:int)"},
		{"d * fine", "decimal(38,22)", "(* d fine)"},
		{"f * 2", "double", "(finite (* f 2:double))"},
		{"i / n", "double", "(finite (/ (double i) (divisor (double n))))"},
		{"n div 10 + mod(n, i)", "bigint", "(+ (div n 10:bigint) (% n (divisor (bigint i))))"},
		{"-d", "decimal(12,2)", "(- 0.00:decimal(12,2) d)"},
		{"-9223372036854775808", "bigint", "-9223372036854775808:bigint"},
		{"9223372036854775808", "decimal(19,0)", "9223372036854775808:decimal(19,0)"},
		{"-.5", "decimal(1,1)", "-0.5:decimal(1,1)"},
		{"-0.0", "decimal(1,1)", "0.0:decimal(1,1)"},
		{"15e-1", "double", "1.5:double"},
		{"case s when 'a' then 1 when 'b' then d end", "decimal(12,2)",
			"(CASE (= s a:text) 1:int (= s b:text) d NULL:decimal(12,2))"},
		{"if(b, null, day)", "date", "(CASE b NULL:date day)"},
		{"ifnull(city, 'none')", "text", "(COALESCE City none:text)"},
		{"coalesce(fine, 0)", "decimal(38,20)", "(COALESCE fine 0:int)"},
		{"nullif(d, 0)", "decimal(12,2)", "(NULLIF d 0:int)"},
		{"concat(upper(trim(city)), cast(n as char))", "text", "(concat (UPPER (trim City)) (text n))"},
		{"char_length(substr(s from 2 for 3))", "bigint", "(length (SUBSTRING s 2:int 3:int))"},
		{"abs(i)", "bigint", "(ABS (bigint i))"},
		{"ceiling(d)", "decimal(11,0)", "(CEIL d)"},
		{"floor(i)", "int", "i"},
		{"round(d, 1)", "decimal(12,1)", "(ROUND d 1:int)"},
		{"date(tz)", "date", "(date tz)"},
		{"year (at)", "bigint", "(YEAR at)"},
		{"cast(i as decimal(12,2))", "decimal(12,2)", "(decimal(12,2) i)"},
		{"cast('2025-03-04' as datetime)", "timestamp", "2025-03-04T00:00:00:timestamp"},
	} {
		e, err := compile(c.text)
		if err != nil {
			t.Errorf("%s: %v", c.text, err)
		} else if got := show(e.Expr); got != c.want || e.Expr.Type.String() != c.typeName {
			t.Errorf("%s\n got %s %s\nwant %s %s", c.text, e.Expr.Type, got, c.typeName, c.want)
		}
	}
}

// These texts are stored in users' databases, so a change here makes every live flow look changed.
func TestCanonicalText(t *testing.T) {
	for text, want := range map[string]string{
		"((CITY))!=\n'a' && (`order`>1 and b)":    `"City" <> 'a' AND "order" > 1 AND "b"`,
		`"A ""B'É" = 'x"'''`:                      `"a ""b'é" = 'x"'''`,
		"(i+1)*2-(n-1)+(- -i)":                    `("i" + 1) * 2 - ("n" - 1) + -(-"i")`,
		"not (b or i=+01)":                        `NOT ("b" OR "i" = 1)`,
		"lcase(substr(s,1)) not like 'a%'":        `LOWER(SUBSTRING("s", 1)) NOT LIKE 'a%'`,
		"case when b then 1.50 else null end":     `CASE WHEN "b" THEN 1.50 END`,
		"convert(i, signed integer) + 1000e0":     `CAST("i" AS SIGNED) + 1e+03`,
		"day between date'2025-01-01' and at":     `"day" BETWEEN DATE '2025-01-01' AND "at"`,
		"(i is null) is not true":                 `("i" IS NULL) IS NOT TRUE`,
		"s like 'a#%' escape '#' or s in ('--;')": `"s" LIKE 'a#%' ESCAPE '#' OR "s" IN ('--;')`,
	} {
		if e, err := compile(text); err != nil || e.Text != want {
			t.Errorf("%s\n got %s, %v\nwant %s", text, e.Text, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	// ^ marks where the error points.
	for marked, want := range map[string]string{
		"^":                                    "is empty",
		"b^; drop table t":                     "semicolon",
		"b^) from t where (b":                  "closes nothing",
		"b ^-- c":                              "comment",
		"b ^/*! or true */":                    "comment",
		"b ^from t":                            "reserved word",
		"^b, b":                                "a list of values",
		"b and ^(select 1)":                    "subquery",
		"s ^|| s":                              "CONCAT",
		"s ^== 'a'":                            "write =",
		"s = ^'a":                              "never closed",
		"s in ('a' ^'b')":                      "unexpected string",
		"s = _latin1^'é'":                      "unexpected string",
		"s^\u00a0= '\u00a0'":                   "U+00A0",
		"s ^=":                                 "ends too early",
		"s = 'é' ^s":                           `unexpected "s"`,
		"i > 0 and ^order = 1":                 `double quotes: "order"`,
		"^t.s = 'a'":                           "qualified",
		"s = ^@v":                              "a variable",
		"raw = ^x'ab'":                         "hexadecimal",
		"^i & 1":                               "operator &",
		"at < ^now()":                          "expressions support",
		"^lowr(s)":                             "did you mean LOWER?",
		"1 + ^sum(i)":                          "SUM inside an expression",
		"^trim(both 'x' from s)":               "write TRIM(text)",
		"^s ilike 'a'":                         "LOWER(x) LIKE",
		"d = ^0." + strings.Repeat("1", 31):    "cannot be held exactly",
		"d = ^" + strings.Repeat("9", 200):     "cannot be held exactly",
		"f = ^1.00000000000000000001e0":        "cannot be held exactly",
		"f = ^1e-400":                          "cannot be held exactly",
		"b and ^s = 1":                         "text never mixes with a number",
		"^i = '1'":                             "without quotes",
		"^b = 1":                               "TRUE or FALSE",
		"^s = null":                            "IS NULL",
		"^s not in ('a', null)":                "IS NULL",
		"^null":                                "no type",
		"^coalesce(null, null)":                "no type",
		"^day = '03/04/2025'":                  "like '2025-03-04'",
		"^date '2025-02-30'":                   "not a value of type date",
		"^j < j":                               "no order",
		"b and ^i":                             "expected a condition",
		"^s + s":                               "CONCAT",
		"i / ^0.0":                             "division by zero",
		"^d % 2":                               "needs integers",
		"^fine * fine":                         "40 digits after the point",
		"^coalesce(fine, n)":                   "no decimal of 38 digits",
		"^round(f)":                            "round a double",
		"substring(s, ^0)":                     "from 1",
		"substring(s, 1, ^i)":                  "written out",
		"concat(s, ^i)":                        "CAST(x AS CHAR)",
		"year(^s)":                             "needs a date",
		"^cast(f as char)":                     "cannot cast",
		"^cast(d as signed)":                   "cannot cast",
		"^cast(s as date)":                     "cast it under derive",
		"replace(s, ^'', 'x')":                 "cannot be empty",
		"split_part(s, ^s, 1)":                 "written out",
		"split_part(s, ',', ^0)":               "from 1",
		"left(s, ^-1)":                         "from 0",
		"concat_ws(^null, s)":                  "must be a string",
		"sha256(^i)":                           "CAST(x AS CHAR)",
		"^greatest(j, j)":                      "no order",
		"date_trunc(^'eon', at)":               "'quarter'",
		"date_trunc('day', ^s)":                "needs a date",
		"^cast(s as char(2))":                  "CAST goes to",
		"^cast(1.25 as decimal(3,1))":          "not a value",
		"s like ^s":                            "must be a string",
		`s like ^'a\_'`:                        "ESCAPE",
		"s like ^'a!' escape '!'":              "ends with its escape",
		"^" + strings.Repeat("not ", 65) + "b": "nested more than 64",
		"^" + strings.Repeat("(", 20) + "b" + strings.Repeat(" between b and b)", 20): "more than 10000 parts",
		"^" + strings.Repeat("least(i, ", 20) + "i" + strings.Repeat(")", 20):         "more than 10000 parts",
		"^" + strings.Repeat("(", 1<<17):                                              "more than 10000 parts",
	} {
		_, err := compile(strings.Replace(marked, "^", "", 1))
		if err == nil {
			t.Errorf("%.60s: accepted", marked)
		} else if said := err.Message + "; " + err.Hint; !strings.Contains(said, want) ||
			err.Offset != strings.Index(marked, "^") {
			t.Errorf("%.60s: at %d: %s\nwant %q", marked, err.Offset, said, want)
		}
	}
}

func TestLongChainsAreNotDeep(t *testing.T) {
	e, err := compile("b" + strings.Repeat(" or i = 1", 500))
	if err != nil || len(e.Expr.Args) != 501 {
		t.Errorf("got %d terms, %v", len(e.Expr.Args), err)
	}
}

func TestMeasures(t *testing.T) {
	for text, want := range map[string]string{
		"COUNT(*)": "count ", "(count(1))": "count ", "count(s)": `count "s"`,
		"count( distinct lower(s))": `count_distinct LOWER("s")`,
		"sum (d * 2)":               `sum "d" * 2`, "avg(f)": `avg "f"`, "min(s)": `min "s"`, "max(at)": `max "at"`,
		"median(d)": codeMeasure, "sum(distinct d)": codeMeasure, "sum(d) + 1": codeMeasure,
		"count(distinct s, i)": codeMeasure,
		"d":                    codeMeasure, "sum(d) over ()": codeMeasure, "sum(max(d))": codeUnsupported,
		"sum(s)": codeType, "avg(b)": codeType, "max(j)": codeType,
	} {
		function, of, err := ParseMeasure(text)
		var e flow.Expression
		if of != nil {
			e, err = of.Check(testColumns, Use{Measure: function})
		}
		got := fmt.Sprint(function, " ", e.Text)
		if err != nil {
			got = err.Code
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestCutAlias(t *testing.T) {
	for text, want := range map[string][2]string{
		"lower(s) as town":    {"lower(s)", "town"},
		`s AS "a ""b"""`:      {"s", `a "b"`},
		"cast(i as char)":     {"cast(i as char)", ""},
		"concat(s, ' as x')":  {"concat(s, ' as x')", ""},
		"cast(i as char)AS c": {"cast(i as char)", "c"},
	} {
		if expression, name, _ := CutAlias(text); [2]string{expression, name} != want {
			t.Errorf("%s: got %q and %q", text, expression, name)
		}
	}
}
