package maintain_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/compiler/internal/maintain"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

const people = "target: t\nkeys: id\nsequence_by: seq\ncolumns: {id: int, seq: int, name: text, age: text}\n"

func load(t *testing.T, text string) *flow.Flow {
	t.Helper()
	s, err := spec.Parse("flow.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	f, err := s.Resolve(spec.Known{})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func migration(t *testing.T, from, to string, renames map[string]string) maintain.Migration {
	t.Helper()
	old, next := load(t, from), load(t, to)
	next.Meaning, _ = flow.Evolve(old.Meaning, next.Meaning, renames, 2)
	m := schema.NewMigration(old, next, renames)
	return compiler.For(m.Old).Migration(m)
}

// catalogOf says that a layout's tables exist, and no others.
func catalogOf(l *schema.Layout) program.Catalog {
	return func(t *ir.Table) []string {
		for _, made := range l.Needed() {
			if made.Name == t.Name {
				return made.All().Names()
			}
		}
		return nil
	}
}

// expectPurposes compares the purposes that start with a prefix, without it.
func expectPurposes(t *testing.T, steps []ir.Step, prefix string, want ...string) {
	t.Helper()
	if err := ir.Verify(steps); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, step := range steps {
		if rest, found := strings.CutPrefix(step.Purpose, prefix); found {
			got = append(got, rest)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAMigrationLeavesOutWhatTheCatalogShowsDone(t *testing.T) {
	m := migration(t, people, strings.Replace(people, "name: text", "called: text, pets: int", 1),
		map[string]string{"name": "called"})
	expectPurposes(t, m.Program(catalogOf(m.Old), false, nil).Before, "t: ", "rename name to called", "add pets")
	expectPurposes(t, m.Program(catalogOf(m.Next), false, nil).Before, "t: ")

	unknown := func(*ir.Table, string) value.Type { return value.Type{} }
	back := m.CallOff(catalogOf(m.Next), unknown)
	expectPurposes(t, slices.Concat(back.Before, back.After), "t: ", "rename called to name", "drop pets")
}

func TestATypeChangesByWayOfABackup(t *testing.T) {
	m := migration(t, people, strings.Replace(people, "age: text", "age: int", 1), nil)
	expectPurposes(t, m.Preflight(catalogOf(m.Old)), "refuse a value of age in t ", "that its new type would change")
	p := m.Program(catalogOf(m.Old), false, nil)
	expectPurposes(t, p.Before, "t: ", "add __scd2c_backup_4", "keep the old values of age", "make age text",
		"spell them for the new type", "make age int")
	expectPurposes(t, p.After, "t: ", "drop __scd2c_backup_4")
}

func TestOnlyAChangeOfTheHistoryRecomputesIt(t *testing.T) {
	for added, want := range map[string]bool{
		"track: name": true, "ignore_null_updates: age": true, "output: {deleted: gone}": true,
		"on_tie: last": false, "output: {current: now}": false,
	} {
		if rows, _ := migration(t, people, people+added, nil).Preview(); (rows != nil) != want {
			t.Errorf("%s: recomputes is %t", added, !want)
		}
	}
}

func TestForgetBlanksTheLogBeforeItLogsTheRemovals(t *testing.T) {
	l := schema.New(load(t, people+"sinks: {out: {dir: out}}"))
	stored := l.Flow.Meaning
	l.Flow.Forgets = true
	p := compiler.For(l).Forget(&stored, program.Erasure{Keys: [][]value.Value{{value.Of("7")}}, Catalog: catalogOf(l)})
	first := slices.IndexFunc(p.Transaction, func(s ir.Step) bool {
		_, drops := s.Statement.(ir.Delete)
		insert, inserts := s.Statement.(ir.Insert)
		onlyReads := inserts && insert.Into != l.Changes
		return slices.Contains(ir.TablesOf(s.Statement), l.Changes) && !drops && !onlyReads
	})
	blank, _ := p.Transaction[first].Statement.(ir.Update)
	if got := ir.ColumnsOf(blank.Set).Names(); !slices.Equal(got, []string{"seq", "name", "age"}) {
		t.Errorf("the first write to the log, %q, blanks %q", p.Transaction[first].Purpose, got)
	}
}
