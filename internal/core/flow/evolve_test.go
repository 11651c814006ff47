package flow_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/spec"
)

// edits are a spec's keys with their YAML; "" takes a key out.
type edits map[string]string

const columns = "id: int, v: varchar(9), n: int, seq: int, op: text"

var base = edits{
	"target":      "t",
	"keys":        "id",
	"sequence_by": "seq",
	"columns":     "{" + columns + "}",
	"except":      "op",
	"delete_when": "op = 'D'",
}

// with edits the base's columns by pairs of old and new text.
func with(pairs ...string) string { return "{" + strings.NewReplacer(pairs...).Replace(columns) + "}" }

func meaning(t *testing.T, changes edits, found ...value.Column) flow.Meaning {
	t.Helper()
	keys := maps.Clone(base)
	maps.Copy(keys, changes)
	var text strings.Builder
	for key, yaml := range keys {
		if yaml != "" {
			fmt.Fprintf(&text, "%s: %s\n", key, yaml)
		}
	}
	s, err := spec.Parse("flow.yaml", []byte(text.String()))
	if err != nil {
		t.Fatal(err)
	}
	f, err := s.Resolve(spec.Known{Columns: found})
	if err != nil {
		t.Fatal(err)
	}
	return f.Meaning
}

func encode(t *testing.T, m flow.Meaning) string {
	t.Helper()
	text, err := json.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// evolve checks the changes, and what must hold of every call.
func evolve(t *testing.T, stored, next flow.Meaning, renames map[string]string, batch int64, want string) flow.Meaning {
	t.Helper()
	before := encode(t, stored) + encode(t, next)
	merged, changes := flow.Evolve(stored, next, renames, batch)
	var got []string
	for _, c := range changes {
		got = append(got, fmt.Sprint(c.Needs, " ", c.Key))
	}
	if strings.Join(got, ", ") != want {
		t.Fatalf("got %+v, want %s", changes, want)
	}
	if encode(t, stored)+encode(t, next) != before {
		t.Error("the arguments were changed")
	}
	if strings.Contains(want, "impossible") {
		return merged
	}
	if same := encode(t, merged) == encode(t, stored); same != (want == "") {
		t.Errorf("with changes %q\n%s\nbecame\n%s", want, encode(t, stored), encode(t, merged))
	}
	restored, err := spec.Restore([]byte(encode(t, merged)))
	if err != nil {
		t.Fatal(err)
	}
	if again, left := flow.Evolve(
		*restored,
		next,
		nil,
		batch+1,
	); len(left) > 0 ||
		encode(t, again) != encode(t, merged) {
		t.Errorf("the same spec changes the flow again: %+v", left)
	}
	return merged
}

func TestEvolveSortsChanges(t *testing.T) {
	const sum, surrogate = "{g: {group_by: v, measures: {total: sum(n)}}}", "{surrogate_key: k}"
	snapshots := func(version string) edits {
		return edits{"sequence_by": "", "delete_when": "", "source": "{snapshots: true, version_type: " + version + "}"}
	}
	for name, c := range map[string]struct {
		from, to edits
		want     string
	}{
		"nothing": {nil, nil, ""},
		"respelled and reordered": {
			edits{"aggregates": "{g: {group_by: v, measures: {total: sum(n)}}, h: {measures: {c: count(*)}}}"},
			edits{
				"target": "T", "columns": "{OP: string, SEQ: integer, N: int, V: varchar(9), ID: int}",
				"delete_when": "(`Op`='D')", "track": "[n, v]",
				"output":     "{start: __start_at}",
				"aggregates": "{H: {measures: {C: COUNT(1)}}, G: {group_by: V, measures: {TOTAL: SUM( N )}}}",
			}, "",
		},
		"settings":   {nil, edits{"on_bad_row": "quarantine", "source": "{files: a.csv}"}, ""},
		"new column": {nil, edits{"columns": with("v:", "w: date, v:")}, "safe columns"},
		"new inherited, scd 1": {edits{"scd": "1"},
			edits{"scd": "1", "columns": with("v:", "w: date, v:"), "ignore_null_updates": "w"}, "safe columns"},

		"retired": {edits{"track": "[v, n]"}, edits{"columns": with("n: int, ", ""), "track": "v"}, "safe columns"},
		"widened": {nil, edits{"columns": with("int", "bigint", "varchar(9)", "text")},
			"safe columns, safe columns, safe columns, safe columns"},
		"narrowed": {nil, edits{"columns": with("(9)", "(8)")}, "migration columns"},
		"unstored retyped": {edits{"except": "[op, n]"},
			edits{"except": "[op, n]", "columns": with("n: int", "n: date")}, "safe columns"},
		"unstored sequence": {edits{"except": "[op, seq]"},
			edits{"except": "[op, seq]", "columns": with("seq: int", "seq: text")}, "impossible columns"},
		"sequence expression": {edits{"except": "n", "sequence_by": "abs(n)"}, edits{"except": "n",
			"sequence_by": "abs(n)", "columns": with("n: int", "n: double")}, "migration sequence_by, safe columns"},
		"surrogate, same text": {edits{"output": surrogate},
			edits{"output": surrogate, "columns": with("seq: int", "seq: bigint")}, "safe columns"},
		"surrogate, other text": {edits{"output": surrogate},
			edits{"output": surrogate, "columns": with("seq: int", `seq: "decimal(12,2)"`)}, "impossible columns"},
		"open end widens too": {edits{"output": "{open_end: 99}"},
			edits{"output": "{open_end: 99}", "columns": with("seq: int", `seq: "decimal(12,2)"`)}, "safe columns"},
		"version widened":   {snapshots("date"), snapshots("timestamp"), "safe source.version_type"},
		"version unrelated": {snapshots("date"), snapshots("bigint"), "migration source.version_type"},
		"to snapshots": {edits{"delete_when": "", "track": "v"},
			edits{"sequence_by": "", "delete_when": "", "track": "v", "source": "{snapshots: true}"},
			"impossible source.snapshots"},
		"aggregate added":   {nil, edits{"aggregates": sum}, "safe aggregates"},
		"aggregate removed": {edits{"aggregates": sum}, nil, "safe aggregates"},
		"aggregate's input": {edits{"aggregates": sum},
			edits{"aggregates": sum, "columns": with("n: int", "n: double")}, "safe columns, safe aggregates"},
		"sinks": {edits{"aggregates": sum}, edits{"aggregates": sum, "sinks": "{a: {dir: a}, b: {dir: b, of: g}}"},
			"safe sinks, safe sinks"},
		"track": {nil, edits{"track": "v"}, "migration track"},

		"output": {nil, edits{"output": "{end: e, open_end: 9}"}, "migration output, migration output"},
		"output named as retired": {nil, edits{"output": "{end: n}", "columns": with("n: int, ", "")},
			"safe columns, impossible output"},
		"stored": {nil, edits{"except": "n"}, "migration store, migration store"},
		"filters": {nil, edits{"delete_when": "op = 'd'", "where": "n > 0", "on_tie": "last"},
			"migration delete_when, migration where, migration on_tie"},
		"delete tie":         {nil, edits{"on_delete_tie": "upsert"}, "migration on_delete_tie"},
		"default delete tie": {nil, edits{"on_delete_tie": "delete"}, ""},
		"inherit":            {nil, edits{"ignore_null_updates": "v"}, "migration ignore_null_updates"},
		"inherit, scd 1": {edits{"scd": "1"}, edits{"scd": "1", "ignore_null_updates": "v"},
			"impossible ignore_null_updates"},
		"envelope": {nil, edits{"source": "{format: debezium}"},
			"migration source.format, migration source.unavailable"},
		"log order": {edits{"track": "v"}, edits{"track": "v", "sequence_by": "", "source": "{format: maxwell}"},
			"impossible sequence_by"},
		"scd 1":      {nil, edits{"scd": "1"}, "impossible scd"},
		"scd 2":      {edits{"scd": "1"}, nil, "impossible scd"},
		"keys":       {nil, edits{"keys": "[id, n]"}, "impossible keys"},
		"sequence":   {nil, edits{"sequence_by": "[seq, op]"}, "impossible sequence_by"},
		"valid time": {nil, edits{"valid_time": "seq"}, "impossible valid_time"},
	} {
		t.Run(name, func(t *testing.T) { evolve(t, meaning(t, c.from), meaning(t, c.to), nil, 7, c.want) })
	}
}

func TestColumnsKeepTheirPlaces(t *testing.T) {
	w := value.Column{Name: "w", Type: value.Date.Type()}
	expect := func(got, want flow.Column) {
		t.Helper()
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	withoutN := edits{"columns": with("n: int, ", "")}
	m := evolve(t, meaning(t, nil), meaning(t, withoutN, w), nil, 3, "safe columns, safe columns")
	n := value.Column{Name: "n", Type: value.Int.Type()}
	expect(m.Columns[2], flow.Column{Column: n, Stored: true, Tracked: true, Retired: true})
	expect(m.Columns[5], flow.Column{Column: w, Stored: true, Tracked: true, Found: true, Since: 3})

	m = evolve(t, m, meaning(t, edits{"columns": with("id:", "W: date, id:")}), nil, 8, "safe columns, safe columns")
	expect(m.Columns[2], flow.Column{Column: n, Stored: true, Tracked: true, Since: 8})
	expect(m.Columns[5], flow.Column{Column: w, Stored: true, Tracked: true, Since: 3})
}

func TestWhatCommandsLeftIsCarried(t *testing.T) {
	stored := meaning(t, nil)
	stored.Forgets, stored.Horizon = true, []string{"5"}
	merged := evolve(
		t,
		stored,
		meaning(t, edits{"columns": with("seq: int", `seq: "decimal(12,2)"`)}),
		nil,
		2,
		"safe columns",
	)
	if !merged.Forgets || !reflect.DeepEqual(merged.Horizon, []string{"5.00"}) {
		t.Errorf("got %v and %v", merged.Forgets, merged.Horizon)
	}
	evolve(t, stored, meaning(t, edits{"columns": with("id: int", "id: bigint")}), nil, 2, "safe columns")
	evolve(
		t,
		stored,
		meaning(t, edits{"columns": with("id: int", `id: "decimal(12,2)"`)}),
		nil,
		2,
		"impossible columns",
	)
}

func TestRenames(t *testing.T) {
	stored := meaning(t, edits{"where": `v <> '"v"'`})
	next := meaning(
		t,
		edits{
			"columns":     with("id:", "k:", "v:", `a"b:`, "seq:", "lsn:"),
			"keys":        "k",
			"sequence_by": "lsn",
			"where":       `"\"a\"\"b\" <> '\"v\"'"`,
		},
	)
	merged := evolve(
		t,
		stored,
		next,
		map[string]string{"ID": "k", "v": `A"B`, "seq": "lsn"},
		2,
		"migration columns, migration columns, migration columns",
	)
	next.Renames = []flow.Rename{{Batch: 2, From: "id", To: "k"}, {Batch: 2, From: "seq", To: "lsn"},
		{Batch: 2, From: "v", To: `a"b`}}
	if encode(t, merged) != encode(t, next) {
		t.Errorf("got %s", encode(t, merged))
	}

	next = meaning(t, edits{"columns": with("v:", "w:")})
	for want, renames := range map[string]map[string]string{
		"no column with the old name": {"x": "w"}, "no column with the new name": {"v": "x"}, "still has": {"n": "w"},
		"already has": {"v": "id"}, "one type": {"v": "n"}, "without regard to case": {"n": "N"},
		"another rename": {"V": "w", "v": "w"},
	} {
		_, changes := flow.Evolve(meaning(t, nil), next, renames, 2)
		if got := fmt.Sprint(changes); !strings.Contains(got, want) || !strings.Contains(got, "impossible") {
			t.Errorf("%v: got %s", renames, got)
		}
	}
}
