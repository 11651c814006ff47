package expr

import (
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/dialects"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// For a column, expressions of its type in which $ stands for another of that type.
var nestings = map[string][]string{
	"f": {
		"f / $",
		"$ / f",
		"$ + f",
		"f - $",
		"$ * 2",
		"-$",
		"ABS($ * f)",
		"FLOOR($ / 2)",
		"CEIL($ + f)",
		"CAST($ + f AS DOUBLE)",
		"IF($ + f > 0, f, 1)",
	},
	"n": {
		"n DIV $",
		"$ DIV n",
		"n % $",
		"$ + n",
		"n * $",
		"-$",
		"COALESCE($, n)",
		"IFNULL(n, $)",
		"NULLIF($, n)",
		"NULLIF(n, $)",
		"CASE $ WHEN 1 THEN n WHEN 2 THEN 3 END",
		"CASE n WHEN $ THEN n WHEN 2 THEN 3 END",
		"CASE WHEN b THEN $ END",
		"IF($ BETWEEN 1 AND 2e0, n, 1)",
		"IF(n BETWEEN $ AND 2, n, 1)",
		"IF($ IN (1, 2), n, 1)",
		"LENGTH(CAST($ AS CHAR))",
		"GREATEST($, 0)",
		"LEAST(9, n, $)",
	},
	"d": {
		"$ + d",
		"ROUND($ * d, 1)",
		"FLOOR($ + d)",
		"IF(CAST($ AS CHAR) = s, d, 1)",
		"IF(CAST($ AS DOUBLE) > f, d, 1)",
	},
	"b": {
		"NOT $",
		"$ AND b",
		"b OR $",
		"$ = b",
		"$ <> b",
		"$ < b",
		"$ <= b",
		"$ > b",
		"$ >= b",
		"$ <=> b",
		"$ IS NULL",
		"$ IS NOT NULL",
		"$ IS TRUE",
		"$ IS NOT FALSE",
		"$ NOT BETWEEN b AND b",
		"CAST($ AS CHAR) LIKE 't%'",
	},
	"s": {
		"LOWER($)",
		"UPPER($)",
		"TRIM($)",
		"SUBSTRING($, 2)",
		"CONCAT($, s)",
		"CONCAT_WS('-', s, $)",
		"LEFT($, 2)",
		"RIGHT($, 2)",
		"REPLACE($, 'a', s)",
		"REPLACE(s, 'a', $)",
		"SHA256($)",
		"SPLIT_PART($, '--', 2)",
	},
	"at": {
		"DATE_TRUNC('week', $)",
		"CAST(DATE($) AS DATETIME)",
		"IF(YEAR($) > 1, at, at)",
		"IF(MONTH($) > 1, at, at)",
		"IF(DAY($) > 1, at, at)",
		"IF(CAST($ AS CHAR) = s, at, at)",
	},
}

func TestSQLGrowsInProportionToAnExpression(t *testing.T) {
	var all []string
	for column, templates := range nestings {
		all = append(all, templates...)
		for _, template := range templates {
			for _, dialect := range dialects.All() {
				size := func(depth int) int {
					text := "COALESCE(" + strings.Repeat(column+", ", 30) + column + ")" // too long to be repeated
					for range depth {
						text = strings.Replace(template, "$", "("+text+")", 1)
					}
					e, err := compile(text)
					if err != nil {
						t.Fatalf("%s: %v", template, err)
					}
					return len(strings.Join(strings.Fields(emit.Expression(emit.Sealed(dialect).Open(), e.Expr)), ""))
				}
				if first, second := size(3)-size(2), size(4)-size(3); second > first*3/2 {
					t.Errorf(
						"on %s, one more level of %s adds %d bytes, and the next %d",
						dialect.Name(),
						template,
						first,
						second,
					)
				}
			}
		}
	}
	for _, name := range functionNames {
		if !slices.ContainsFunc(all, func(template string) bool { return strings.Contains(template, name+"(") }) {
			t.Errorf("no expression nests %s", name)
		}
	}
}
