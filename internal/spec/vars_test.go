package spec

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/flow"
)

const withVars = "vars: {x: a, y: R}\ntarget: t\nkeys: id\nsequence_by: seq\ncolumns: {id: int, seq: int, v: text, " +
	"a: int, a_1: int, 'b\"c': int}\n"

func resolveWith(vars Vars, text string) (*flow.Flow, error) {
	s, err := vars.Parse("flow.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return s.Resolve(Known{})
}

func TestAVariableMeansWhatItsValueWouldInItsPlace(t *testing.T) {
	for _, c := range []struct{ written, x, means string }{
		{"where: v = '${x}'", "a' OR 'b' = 'b", "where: v = 'a'' OR ''b'' = ''b'"},
		{"where: v = '${x}' AND a = 1", `\`, `where: v = '\' AND a = 1`},
		{"where: v = 'it''s ${X}\"${x}'", `'"`, `where: v = 'it''s ''""''"'`},
		{"where: v = '${x}'", "", "where: v = ''"},
		{"where: v = '${x}'", "${y}", "where: v = '$${y}'"},
		{"where: v = '$${x} ${x}'", "$${", "where: v = '$${x} $$${'"},
		{`where: 0 < "${x}"`, `b"c`, `where: 0 < "b""c"`},
		{"delete_when: ${x} > 1", "a", "delete_when: a > 1"},
		{"skip_when: a_${x} > a -${x}", "1", "skip_when: a_1 > a - 1"},
		{"truncate_when: a -${x} > 0", "-1.5", "truncate_when: a - -1.5 > 0"},
		{"where: ${x} OR a = 1", "true", "where: true OR a = 1"},
		{"derive:\n  d: concat(v, '${x}')", "', v, '", "derive:\n  d: concat(v, ''', v, ''')"},
		{"aggregates:\n  g:\n    where: v = '${x}'\n    group_by: concat(v, '${x}') AS k\n    measures:\n      n: " +
			"count(nullif(v, '${x}'))", "'",
			"aggregates:\n  g:\n    where: v = ''''\n    group_by: concat(v, '''') AS k\n    measures:\n      n: " +
				"count(nullif(v, ''''))"},
		{"output:\n  current: &c a${x}b\nwhere: v <> '${x}'", "'", "output: {current: a'b}\nwhere: v <> ''''"},
		{"output:\n  current: ${x}", "{start: s}", "output: {current: '{start: s}'}"},
		{"output:\n  current: ${x}", "null", "output: {current: 'null'}"},
		{"scd: ${x}", "1", "scd: 1"},
	} {
		got, err := resolveWith(Vars{"x": c.x}, withVars+c.written)
		want, wantErr := resolveWith(nil, strings.Replace(withVars, "vars: {x: a, y: R}\n", "", 1)+c.means)
		if err != nil || wantErr != nil || got.JSON() != want.JSON() {
			t.Errorf("%s with %q does not mean %s: %v, %v", c.written, c.x, c.means, err, wantErr)
		}
	}
}

func TestMistakesWithVariablesKeepTheirPlace(t *testing.T) {
	const outside = "outside quotes, ${x} must be one column's name or a number"
	for _, c := range []struct{ written, x, want string }{
		{"where: a = ${x}", "1 OR true", "6:12: where: " + outside},
		{"where: a = ${x}", "'1'", outside},
		{"where: a = ${x}", "", outside},
		{"where: a = ${x}", "null", outside},
		{"where: a = 1 ${x} a = 2", "or", outside},
		{"where: a = 1 ${x}${y} a = 2", "O", outside},
		{"where: ${x}(a) = 1", "abs", outside},
		{"where: v = ''${x}''", "x y", outside},
		{"output:\n  current: &c a ${x} a\nwhere: *c", "=", outside},
		{"where: v = '${x}' AND nope = 1", "a long ' value", `6:23: unknown column "nope"`},
		{"where: a = 1 AND ${x} = 1", "nope", `6:18: unknown column "nope"`},
		{"except: ${x}", "[v, a]", `6:9: unknown column "[v, a]"`},
		{"where: v = '${x}'", "a\nscd: 1", `1:8: the value of "x" holds a control character`},
		{"except: [${x}]", "v", "a value with a variable needs quotes"},
		{"source: {table: a_${x}, cursor: id}", "v", "a value with a variable needs quotes"},
		{"where: v = '" + strings.Repeat("${x}", 2000) + "'", strings.Repeat("a", 1000), "more than 1 MiB"},
	} {
		if _, err := resolveWith(
			Vars{"x": c.x},
			withVars+c.written,
		); err == nil || !strings.Contains(err.Error(), c.want) ||
			strings.Count(err.Error(), "flow.yaml:") != 1 {
			t.Errorf("%.60s with %.20q: got %v, want only %s", c.written, c.x, err, c.want)
		}
	}
}

func TestVariablesAreDeclared(t *testing.T) {
	const rest = "\ntarget: t_${env}\nkeys: id\nsequence_by: seq"
	for vars, want := range map[string]string{
		"vars: {env: }":             `the variable "env" has no value`,
		"vars: {env: [a]}":          "vars.env must be a single value",
		"vars: {env: a, ENV: b}":    "appears twice",
		"vars: {env: a, a-b: c}":    "cannot be named",
		"vars: {env: '${a}', a: b}": "cannot refer to a variable",
	} {
		if _, err := Parse("flow.yaml", []byte(vars+rest)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", vars, err, want)
		}
	}
	texts := map[string]string{"a": "vars: {env: dev}" + rest, "b": rest}
	shares, err := Vars{"env": "prod"}.Among(texts)
	if err != nil || shares["a"]["env"] != "prod" || len(shares["b"]) > 0 {
		t.Errorf("got %v, %v", shares, err)
	}
	if _, err := (Vars{"envv": "prod"}).Among(
		texts,
	); err == nil ||
		!strings.Contains(err.Error(), `did you mean "env"`) {
		t.Errorf("got %v", err)
	}
}
