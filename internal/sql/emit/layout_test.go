package emit

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestLayOut(t *testing.T) {
	columns := strings.Repeat("`a column`, ", 12)
	for name, c := range map[string]struct{ sql, want string }{
		"a short statement is one line": {"SELECT a\nFROM t", "SELECT a FROM t"},
		"clauses come first, then items": {
			"SELECT " + columns + "b FROM t WHERE a IS DISTINCT FROM b",
			"SELECT " + strings.Repeat("`a column`, ", 8) +
				"`a column`,\n  `a column`, `a column`, `a column`, b\nFROM t WHERE a IS DISTINCT FROM b",
		},
		"adjacent texts keep their line break": {"SELECT 'a'\n'b'", "SELECT 'a'\n  'b'"},
		"quotes hide their content":            {"SELECT '(  CASE,' ,\n\"a  )\"", "SELECT '(  CASE,' , \"a  )\""},
	} {
		if got := layOut(c.sql); got != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, c.want)
		}
	}
}

// Whatever users call their columns and write in their texts, it must come out as it went in.
func TestLayOutChangesOnlyWhiteSpaceOutsideQuotes(t *testing.T) {
	pieces := []string{" ", "  ", "(", ")", ",", "CASE", "END", "--", `\`, "é", "'", `"`, "`"}
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		var quoted []string
		var expression func(depth int) string
		expression = func(depth int) string {
			switch random.IntN(depth + 1) {
			case 0:
				quote, content := pieces[len(pieces)-1-random.IntN(3)], ""
				for range random.IntN(7) {
					content += pieces[random.IntN(len(pieces))]
				}
				text := quote + strings.ReplaceAll(content, quote, quote+quote) + quote
				quoted = append(quoted, text)
				return text
			case 1:
				return Function("COALESCE", expression(depth-1), expression(depth-1))
			case 2:
				return "CASE WHEN " + expression(depth-1) + " THEN " + expression(depth-1) + " END"
			}
			return Block(
				"SELECT " + expression(
					depth-1,
				) + " FROM t WHERE " + expression(
					depth-1,
				) + " AND " + expression(
					depth-1,
				),
			)
		}
		sql := "SELECT " + expression(4)
		got := layOut(sql)
		if squeeze := strings.NewReplacer(" ", "", "\n", ""); squeeze.Replace(got) != squeeze.Replace(sql) {
			t.Fatalf("%s\nbecame\n%s", sql, got)
		}
		for _, text := range quoted {
			if !strings.Contains(got, text) {
				t.Fatalf("%s is not in\n%s", text, got)
			}
		}
	}
}
