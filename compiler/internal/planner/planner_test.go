package planner_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/dialects"
	"github.com/scd2c/scd2c/plan"
)

const (
	columns = "columns: {id: int, name: text, city: text, op: text, day: date, seq: int}\n"
	feed    = "target: people\nkeys: id\nsequence_by: seq\n" + columns
	copies  = "target: people\nkeys: id\n" + columns
	joined  = "target: a\nfrom: testdata/people.yaml\nselect: {name: name, city: city}\n"
	joins   = joined + "join: {other: {flow: testdata/people.yaml, "
)

func compile(t *testing.T, d plan.Dialect, text string) plan.Plan {
	t.Helper()
	p, err := compiler.CompileFor(d, "flow.yaml", []byte(text), nil)
	if err != nil {
		t.Fatalf("%s\n%v", text, err)
	}
	return p
}

// Each gather has a step that no other has.
var gatherSteps = map[plan.Strategy]string{
	plan.Around:     "find each key's current row. It is",
	plan.ByEnd:      "gather the versions that ended at or after",
	plan.NarrowScan: "take the keys that still have no anchor",
	plan.OneScan:    "gather each key's anchor, its",
	plan.FromAnchor: "gather the anchors, and the target rows after them",
}

func TestThePlanIsTrueOfItsDialectsSQL(t *testing.T) {
	for text, gathers := range map[string][3]plan.Strategy{ // on DuckDB, on engines with indexes, and on a lake
		feed:                     {plan.ByEnd, plan.Around, plan.OneScan},
		feed + "valid_time: day": {plan.NarrowScan, plan.FromAnchor, plan.OneScan},
		feed + "scd: 1":          {plan.FromAnchor, plan.FromAnchor, plan.FromAnchor},
		feed + "derive: {rowid: name}\nvalid_time: day": {plan.OneScan, plan.FromAnchor, plan.OneScan},
	} {
		for _, d := range dialects.All() {
			p, want := compile(t, d, text), gathers[map[string]int{"duckdb": -1, "trino": 1, "spark": 1}[d.Name()]+1]
			sql := p.SQL(d)
			if p.Reconcile.Gather != want || !strings.Contains(p.String(), "gather    "+string(want)+":") {
				t.Errorf("%s\non %s gathers %s, want %s", text, d.Name(), p.Reconcile.Gather, want)
			}
			for gather, step := range gatherSteps {
				if strings.Contains(sql, step) != (gather == want) {
					t.Errorf("%s\non %s is planned %s, but its SQL disagrees about %s", text, d.Name(), want, gather)
				}
			}
			if strings.Contains(sql, "\nCOMMIT;") != (p.Commit == plan.OneTransaction) {
				t.Errorf("on %s the commit is not %s", d.Name(), p.Commit)
			}
			if strings.Contains(sql, ".rowid") != (p.Locate == plan.ByRowID) {
				t.Errorf("%s\non %s does not find its rows %s", text, d.Name(), p.Locate)
			}
		}
	}
}

func TestAPlanForAnyEngineLeavesOpenWhatDiffers(t *testing.T) {
	if p := compile(t, plan.Dialect{}, feed); p.Reconcile.Gather != plan.ByEngine || p.Commit != plan.ByEngine {
		t.Errorf("got\n%s", p)
	}
	if p := compile(t, plan.Dialect{}, feed+"scd: 1"); p.Reconcile.Gather != plan.FromAnchor {
		t.Errorf("got\n%s", p)
	}
}

// changes has, for each key, a spec in which A|B stands for two values. The keys of source are all shown as written.
var changes = map[string]string{
	"vars":                feed + "where: name <> '${who}'\nvars: {who: Ann|Bo }",
	"target":              "keys: id\nsequence_by: seq\ntarget: a|b\n" + columns,
	"keys":                "target: a\nsequence_by: seq\nkeys: id|name\n" + columns,
	"sequence_by":         copies + "sequence_by: seq|day",
	"scd":                 feed + "scd: 1|2",
	"columns":             "target: a\nkeys: id\nsequence_by: seq\ncolumns: {id: int, seq: int, a|b : int}",
	"columns.*.type":      "target: a\nkeys: id\nsequence_by: seq\ncolumns: {id: int, seq: {type: int|bigint }}",
	"columns.*.from":      "target: a\nkeys: id\nsequence_by: seq\ncolumns: {id: int, seq: {type: int, from: a|b }}",
	"columns.*.default":   "target: a\nkeys: id\nsequence_by: seq\ncolumns: {id: int, seq: {type: int, default: 1|2 }}",
	"columns.*.values":    "target: a\nkeys: id\nsequence_by: seq\ncolumns: {id: int, seq: {type: int, values: 1|2 }}",
	"derive":              feed + "derive: {short: trim(name)|trim(city) }",
	"secret":              feed + "secret: name|city",
	"except":              feed + "except: name|city",
	"store":               feed + "store: [id, name|city ]",
	"track":               feed + "track: name|city",
	"track_except":        feed + "track_except: name|city",
	"delete_when":         feed + "delete_when: op = 'D'|'d'",
	"truncate_when":       feed + "truncate_when: op = 'T'|'t'",
	"skip_when":           feed + "skip_when: op = 'S'|'s'",
	"where":               feed + "where: id > 1|2",
	"valid_time":          feed + "valid_time:|# day",
	"ignore_null_updates": feed + "ignore_null_updates: name|city",
	"on_tie":              feed + "on_tie: error|last",
	"on_delete_tie":       feed + "delete_when: op = 'D'\non_tie: last\non_delete_tie: delete|upsert",
	"on_bad_row":          feed + "on_bad_row: error|quarantine",
	"on_new_column":       feed + "on_new_column: add|ignore",
	"keep_undo":           feed + "keep_undo: 1d|36h",
	"state_schema":        feed + "state_schema: a|b",

	"after":          feed + "after: testdata/people.yaml|testdata/staff.yaml",
	"from":           "target: a\nselect: {name: name}\nfrom: testdata/people.yaml|testdata/staff.yaml",
	"select":         "target: a\nfrom: testdata/people.yaml\nselect: {v: name|city }",
	"first":          joined + "first: {v: name|city }",
	"latest":         joined + "latest: {v: name|city }",
	"previous":       joined + "previous: {v: name|city }",
	"join.*.flow":    joined + "join: {other: {on: {id: id}, flow: testdata/people.yaml|testdata/staff.yaml }}",
	"join.*.on":      joins + "on: {id: id|seq }}}",
	"join.*.at":      joins + "on: {id: id}, at: id|seq }}",
	"join.*.missing": joins + "on: {id: id}, missing: nulls|nearest }}",

	"output.start":         feed + "output: {start: a|b }",
	"output.end":           feed + "output: {end: a|b }",
	"output.open_end":      feed + "output: {open_end: 98|99 }",
	"output.current":       feed + "output: {current: a|b }",
	"output.surrogate_key": feed + "output: {surrogate_key: a|b }",
	"output.deleted":       feed + "output: {deleted: a|b }",
	"output.changed_at":    feed + "output: {changed_at: a|b }",
	"output.view":          feed + "output: {view: a|b }",

	"source": copies + "source: {snapshots: true, files: a.csv, encoding: utf-8|latin-1 }",

	"aggregates.*.group_by": feed + "aggregates: {a: {measures: {n: count(*)}, group_by: name|city }}",
	"aggregates.*.where":    feed + "aggregates: {a: {measures: {n: count(*)}, where: id > 1|2 }}",
	"aggregates.*.measures": feed + "aggregates: {a: {measures: {n: min(id)|max(id) }}}",
	"aggregates.*.emit_every": feed + "sinks: {s: {of: a, dir: d}}\n" +
		"aggregates: {a: {measures: {n: count(*)}, emit_every: 1s|2s }}",

	"sinks": feed + "sinks: {s: {dir: a|b }}",
}

func TestEveryKeyShowsInThePlan(t *testing.T) {
	for key, text := range changes {
		bar := strings.Index(text, "|")
		start, end := strings.LastIndexAny(text[:bar], " \n")+1, bar+strings.IndexAny(text[bar:]+" ", " \n")
		first, second := text[:bar]+text[end:], text[:start]+text[bar+1:]
		if compile(t, plan.Dialect{}, first).String() == compile(t, plan.Dialect{}, second).String() {
			t.Errorf("a change to %s does not show", key)
		}
	}
	text, err := os.ReadFile("../../../internal/spec/flow.schema.json")
	var schema section
	if err != nil || json.Unmarshal(text, &schema) != nil {
		t.Fatalf("cannot read the spec's schema: %v", err)
	}
	for key, inside := range schema.Properties {
		inside.wantChanges(t, key)
	}
}

// section is a piece of the spec's JSON schema.
type section struct {
	Properties map[string]section
	Entries    json.RawMessage `json:"additionalProperties"`
}

func (s section) wantChanges(t *testing.T, key string) {
	var entry section
	switch {
	case key == "source" || key == "sinks":
	case len(s.Properties) > 0:
		for name, inside := range s.Properties {
			inside.wantChanges(t, key+"."+name)
		}
	case json.Unmarshal(s.Entries, &entry) == nil && len(entry.Properties) > 0:
		entry.wantChanges(t, key+".*")
	case changes[key] == "":
		t.Errorf("no case changes %s", key)
	}
}

func TestThePlanShowsTheLimitOnDeletes(t *testing.T) {
	for limit, want := range map[string]string{
		"":                    "only half of 25 or more current rows",
		", max_deletes: 10%":  "only 10% of the current rows",
		", max_deletes: 100%": "however many go",
	} {
		p := compile(t, plan.Dialect{}, copies+"source: {snapshots: true"+limit+"}")
		if got := strings.Join(p.Reconcile.Rules, "\n"); !strings.Contains(got, want) {
			t.Errorf("want %q in\n%s", want, got)
		}
	}
}
