package semantics

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

const expressionSpec = `
target: dim
keys: id
sequence_by: id
columns: {id: int, i: int, neg: int, zero: int, nothing: int, top: int, big: bigint, low: bigint,
  d: "decimal(6,2)", wide: "decimal(38,2)", x: double, huge: double, s: text, u: text, unset: text, b: boolean,
  day: date, at: timestamp, tz: timestamptz, clock: time, token: uuid, doc: json}
`

const expressionRow = `{"id":1,"i":7,"neg":-7,"zero":0,"nothing":null,"top":2147483647,` +
	`"big":9223372036854775807,"low":-9223372036854775808,` +
	`"d":-2.50,"wide":999999999999999999999999999999999999.99,"x":2.5,"huge":1e308,"s":" a%b\\ ",` +
	`"u":"Éß😀","unset":null,"b":true,"day":"2024-02-29",` +
	`"at":"2024-02-29T23:59:59.999999","tz":"2025-01-01T00:30:00+01:00","clock":"12:00:00.5",` +
	`"token":"abcdef00-0000-0000-0000-000000000000","doc":{"a":1}}`

// Each line is an expression and its value in that row.
const expressionValues = `
i + neg * 2 → -7
top + top → 4294967294
top * top → 4611686014132420609
-top - 2 → -2147483649
2147483647 + i → 2147483654
big - 1 → 9223372036854775806
i - -1 → 8
i / 3 → 2.3333333333333335
1 / 3 + zero → 0.3333333333333333
i / zero → null
d / 3 → -0.8333333333333334
neg DIV 2 → -3
neg % 2 → -1
i % -2 → 1
i DIV zero → null
i % zero → null
(i + i + i + i + i) BETWEEN 34.5 AND 35 → true
(i + i + i + i + nothing) NOT BETWEEN 1 AND 2e0 → null
CONCAT(u, u, u, u, u, u, u, u) BETWEEN 'a' AND 'z' → false
CASE i + i + i + i + i WHEN 1 THEN 1 WHEN 35.0 THEN d END → -2.50
CASE CONCAT(s, s, s, s, s, s, s, unset) WHEN '' THEN 1 ELSE 2 END → 2
i / (i + i + i + i + i - 35) → null
i DIV (i + i + i + i + i - 35) → null
i % (i + i + i + i + i - 33) → 1
d * d → 6.2500
d + 0.005 → -2.495
d * big → -23058430092136939517.50
wide - 1 → 999999999999999999999999999999999998.99
x * d → -6.25
x + 1e3 → 1002.5
-x * zero → 0
i + nothing → null
ABS(neg) → 7
ABS(d) → 2.50
FLOOR(d) → -3
CEIL(d) → -2
CEIL(wide) → 1000000000000000000000000000000000000
FLOOR(x) → 2
CEIL(x - 3) → 0
FLOOR(big) → 9223372036854775807
ROUND(d) → -3
ROUND(d * 0.1, 1) → -0.3
ROUND(i) → 7
i = 7.0 → true
big = 9223372036854775806 → false
big > 9223372036854775806.5 → true
wide > 0.01 → true
x = 2.5 → true
nothing <=> NULL → true
i <=> nothing → false
NOT i <=> nothing → true
nothing > 1 OR b → true
nothing > 1 AND b → null
(nothing > 1) IS NOT TRUE → true
b IS FALSE → false
(i > 1) = b → true
i IN (1, 7) → true
i NOT IN (1, nothing) → null
d BETWEEN -3 AND neg + 5 → true
u = 'éß😀' → false
u > 'z' → true
TRIM(s) = s → false
CONCAT(u, ' ') = u → false
CAST(i AS CHAR) = '7 ' → false
CAST(b AS CHAR) = 'TRUE' → false
s LIKE ' a%\ ' → true
s LIKE ' A%' → false
s LIKE '_a#%b__' ESCAPE '#' → true
u LIKE '___' → true
u NOT LIKE 'E%' → true
CASE WHEN i > 7 THEN 'x' WHEN b THEN u END → "Éß😀"
CASE i WHEN 7 THEN 1 ELSE d END → 1.00
IF(nothing > 1, 1, x) → 2.5
COALESCE(nothing, d, 1) → -2.50
COALESCE(day, at) → "2024-02-29T00:00:00"
IFNULL(unset, 'it''s \') → "it's \\"
NULLIF(i, 7) → null
NULLIF(u, 'éß😀') → "Éß😀"
LOWER(u) → "éß😀"
UPPER(SUBSTRING(LOWER(u), 1, 1)) → "É"
UPPER(u) → "Éß😀"
UPPER(unset) → null
UPPER(SUBSTRING(u, 9)) → ""
TRIM(s) → "a%b\\"
LENGTH(u) → 3
SUBSTRING(u, 3) → "😀"
SUBSTRING(u, 9, 2) → ""
CONCAT(u, unset) → null
CONCAT(CAST(d AS CHAR), '/', CAST(b AS CHAR), '/', CAST(day AS CHAR)) → "-2.50/true/2024-02-29"
DATE(at) → "2024-02-29"
DATE(tz) → "2024-12-31"
YEAR(tz) * 10000 + MONTH(tz) * 100 + DAY(tz) → 20241231
day < at → true
at < tz → true
tz = '2024-12-31T23:30:00Z' → true
day = DATE '2024-02-29' → true
at > TIMESTAMP '2024-02-29 23:59:59' → true
clock > TIME '12:00:00' → true
token = 'ABCDEF00-0000-0000-0000-000000000000' → true
doc = '{ "a": 1 }' → true
CAST(at AS CHAR) → "2024-02-29 23:59:59.999999"
CAST(clock AS CHAR) → "12:00:00.500000"
CAST(token AS CHAR) → "abcdef00-0000-0000-0000-000000000000"
CAST(d * 2 AS CHAR) → "-5.00"
CAST(FLOOR(d) AS CHAR) → "-3"
CAST(ROUND(d) AS SIGNED) → -3
CAST(i AS DECIMAL(12,2)) → 7.00
CAST(wide AS DOUBLE) → 1e+36
CAST(big AS DOUBLE) → 9223372036854776000
CAST(at AS DATE) → "2024-02-29"
CAST(day AS DATETIME) → "2024-02-29T00:00:00"
SHA256(SUBSTRING(s, 2, 1)) → "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"
SHA256(u) > 'Z' → false
REPLACE(s, '\', u) → " a%bÉß😀 "
REPLACE(u, 'é', 'e') → "Éß😀"
LEFT(u, 2) → "Éß"
RIGHT(u, 9) → "Éß😀"
SPLIT_PART(s, '%', 2) → "b\\ "
SPLIT_PART(s, '%', 3) → ""
CONCAT_WS('-', u, unset, '') → "Éß😀-"
GREATEST(i, nothing, d) → 7.00
LEAST(x, i) → 2.5
GREATEST('a', 'B', unset) → "a"
GREATEST(day, at) → "2024-02-29T23:59:59.999999"
LEAST(clock, TIME '13:00:00') → "12:00:00.500000"
GREATEST(b, FALSE) → true
LEAST(token, 'f0000000-0000-0000-0000-000000000000') → "abcdef00-0000-0000-0000-000000000000"
DATE_TRUNC('month', tz) → "2024-12-01T00:00:00Z"
DATE_TRUNC('week', day) → "2024-02-26"`

func TestExpressionsMeanTheSameEverywhere(t *testing.T) {
	chunks := slices.Collect(slices.Chunk(strings.Split(strings.TrimSpace(expressionValues), "\n"), 30))
	spec := expressionSpec + "aggregates:\n"
	for n, lines := range chunks {
		var groups, measures []string
		for i, line := range lines {
			expression, value, _ := strings.Cut(line, " → ")
			groups = append(groups, fmt.Sprintf("g%d: %q", i, expression))
			if !slices.Contains([]string{"true", "false", "null"}, value) {
				measures = append(measures, fmt.Sprintf("m%d: %q", i, "max("+expression+")"))
			}
		}
		spec += fmt.Sprintf("  a%d: {group_by: {%s}, measures: {%s}}\n", n, strings.Join(groups, ", "),
			strings.Join(append(measures, "n: count(*)"), ", "))
	}
	probeEach(t, spec, func(p *probe) {
		p.KeepOpen()
		p.Do("run", p.Write("row.jsonl", expressionRow))
		for n, lines := range chunks {
			var row map[string]json.RawMessage
			rig.Must(p.t, json.Unmarshal([]byte(p.Show(fmt.Sprint("a", n))[0]), &row))
			for i, line := range lines {
				_, want, _ := strings.Cut(line, " → ")
				for _, column := range []string{fmt.Sprint("g", i), fmt.Sprint("m", i)} {
					if got, has := row[column]; has && string(got) != want {
						p.t.Errorf("%s, but %s is %s", line, column, got)
					}
				}
			}
		}
		p.Do("verify")
	})
}

func TestADeepDivisionRuns(t *testing.T) {
	deep := func(operator string) string {
		return strings.Repeat("(i "+operator+" ", 40) + "i" + strings.Repeat(")", 40)
	}
	probeEach(t, expressionSpec+fmt.Sprintf("where: %s = 7\naggregates: {total: {measures: {m: max%s}}}",
		deep("/"), deep("DIV")), func(p *probe) {
		p.Do("run", p.Write("row.jsonl", expressionRow))
		rig.Lists(p.t, p.Show("total"), `{"m":7}`)
	})
}

func TestOverflowIsAnError(t *testing.T) {
	rig.Slow(t)
	probeEach(t, "", func(p *probe) {
		p.KeepOpen()
		two := p.Write("rows.jsonl", expressionRow+"\n"+strings.Replace(expressionRow, `"id":1`, `"id":2`, 1))
		for _, measure := range []string{
			"max(big + 1)", "max(big * i)", "max(-low)", "max(ABS(low))", "max(low DIV -1)",
			"max(wide + 1)", "count(wide * 10)", "max(huge * 10)",
			"max(huge / 1e-9)", "max(x / (huge * i * i * i * i * i))", "count(CASE WHEN huge + huge > 0 THEN 1 END)",
			"sum(wide)", "sum(huge)",
		} {
			p.SetSpec(expressionSpec + fmt.Sprintf("aggregates: {total: {measures: {m: %q}}}", measure))
			if r := p.Try("run", two); r.Code != 1 {
				p.t.Errorf("%s exited %d: %s%s", measure, r.Code, r.Stderr, p.Try("show", "total").Stdout)
				p.Do("reset", "--yes")
			}
		}
	})
}
