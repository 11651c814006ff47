package semantics

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/cli"
)

// inState gives a spec a state_schema, unless the name is empty.
func inState(f *rig.Flow, spec, name string) string {
	if name == "" {
		return spec
	}
	return spec + "state_schema: " + f.Schema(name) + "\n"
}

func withTarget(spec, target string) string {
	return strings.Replace(spec, "target: people", "target: "+target, 1)
}

// neighbour is another flow of the same database, with events of its own.
func neighbour(p *people.Flow, file, spec string) *people.Flow {
	other := people.NewSerial(p.T, rig.DuckDB, "")
	other.Database, other.Random = p.Database, p.Random
	other.SpecPath = other.Write(file, spec)
	return other
}

func TestStateMovesInBetweenAndOut(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		spec := people.Feed + people.Aggregate + people.Sinks + "on_bad_row: quarantine\noutput: {view: shown}\n"
		p := people.New(t, engine, spec)
		p.Do("run", p.Batch(), p.Write("bad.csv", people.Header+"x,1,a,b,1,U\n"))
		p.Do("forget", "--key", "99", "--yes")
		all, was := p.Tables(t), ""
		for _, home := range []string{"a", "b", ""} {
			p.SetSpec(inState(p.Flow, spec, home))
			before := p.Tables(t)
			rig.Contains(t, p.Do("migrate"), "move ", "__scd2c_ledger to ")
			rig.Lists(t, p.Tables(t), before...)
			p.Do("migrate", "--yes")
			if home == "" {
				rig.Lists(t, p.Tables(t), all...)
			} else {
				rig.Lists(t, p.Tables(t), "by_city", "people", "shown")
			}
			if was != "" {
				rig.Lists(t, p.TablesIn(p.Schema(was)), "__scd2c_default_schema")
			}
			was = home
			erased := p.Write(home+"99.csv", people.Header+"99,1,a"+home+",b,1,U\n")
			rig.Contains(t, p.Do("run", "--json", erased, p.Batch()), `"forgotten":1`)
			p.Check()
			if status := p.Status(); status.Quarantined != 1 {
				t.Fatalf("the bad row is lost: %+v", status)
			}
		}
	})
}

func TestStateElsewhereStopsEveryCommand(t *testing.T) {
	rig.Slow(t)
	rig.OnOneEngine(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		for _, move := range [][2]string{{"", "a"}, {"a", "b"}, {"a", ""}} {
			t.Run(move[0]+" to "+move[1], func(t *testing.T) {
				p := people.New(t, engine, "")
				batch := p.Batch()
				old, next := inState(p.Flow, people.Feed, move[0]), inState(p.Flow, people.Feed, move[1])
				refused := func(commands ...string) {
					t.Helper()
					before := p.Contents()
					for _, command := range commands {
						words := strings.Fields(command)
						rig.Exits(t, p.Try(words[0], words[1:]...), 2, "state_schema", "scd2c migrate")
					}
					if after := p.Contents(); !equalContents(before, after) {
						t.Fatalf("the tables have changed from %v to %v", before, after)
					}
				}
				p.SetSpec(old)
				p.Do("run", batch)
				p.SetSpec(next)
				refused("run "+batch, "run --dry-run "+batch, "show", "status", "log", "verify", "compile",
					"explain --key 1", "undo --batch 1 --yes", "compact --before 1 --yes", "forget --key 1 --yes",
					"reset --yes", "adopt --table old --yes")
				script := p.Pipe(t, offline(t, p.Flow))
				if script.Code == 0 || !strings.Contains(script.Stdout+script.Stderr, "scd2c migrate") {
					t.Fatalf("the script does not name migrate: %+v", script)
				}

				// Only the forgotten keys are left, and no target tells of them.
				p.SetSpec(old)
				p.Do("forget", "--key", "1", "--yes")
				p.Do("reset", "--yes")
				p.SetSpec(next)
				refused("run "+batch, "reset --all --yes")
				p.Do("migrate", "--yes")
				rig.Contains(t, p.Do("run", "--json", p.Write("1.csv", people.Header+"1,1,a,b,1,U\n")), `"forgotten":1`)
				p.Do("reset", "--all", "--yes")
				for table := range p.Contents() {
					rig.Contains(t, table, "__scd2c_default_schema")
				}
			})
		}
	})
}

func equalContents(a, b map[string][]string) bool {
	for table, rows := range a {
		if !slices.Equal(slices.Sorted(slices.Values(rows)), slices.Sorted(slices.Values(b[table]))) {
			return false
		}
	}
	return len(a) == len(b)
}

// offline is the flow's script, compiled without its database.
func offline(t *testing.T, f *rig.Flow) string {
	var script, problems strings.Builder
	code := cli.Main(t.Context(), []string{"compile", f.SpecPath, "--dialect", f.Engine}, nil, &script, &problems)
	rig.Exits(t, rig.Result{Code: code, Stderr: problems.String()}, 0)
	return script.String()
}

func TestFlowsOfOneNameShareAStateSchema(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		p := people.New(t, engine, "")
		long := strings.Repeat("n", 55)
		targets := []string{
			p.Schema("a_b") + ".c", p.Schema("a") + ".b_c", p.Schema("a") + ".c", p.Schema("state") + ".c", "c",
			p.Schema("a") + "." + long + "1", p.Schema("a") + "." + long + "2", p.Schema("a_b") + "." + long + "1",
		}
		var flows []*people.Flow
		for i, target := range targets {
			spec := withTarget(people.Feed, target)
			f := neighbour(p, "flow.yaml", inState(p.Flow, spec, "state"))
			if i%2 == 0 { // it comes by a move, with indexes that are named as the others' were
				f.SetSpec(spec)
			}
			f.Do("run", f.Batch())
			f.SetSpec(inState(p.Flow, spec, "state"))
			f.Do("migrate", "--yes")
			flows = append(flows, f)
		}
		flows[2].Do("reset", "--yes")
		for _, f := range slices.Delete(flows, 2, 3) {
			f.Do("run", f.Batch())
			rig.EqualLines(t, "the target", f.Shown(), f.WantedRows())
		}
		rig.Lists(t, p.Tables(t), "c")
	})
}

func TestADefaultSchemaNeedNotBeSpelled(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		p := people.New(t, engine, "")
		for i, name := range []string{"short", "long"} {
			spellings := []string{name, p.DefaultSchema() + "." + name}
			f := neighbour(p, "flow.yaml", "")
			for j := range 3 {
				f.SetSpec(inState(p.Flow, withTarget(people.Feed, spellings[(i+j)%2]), "state"))
				f.Do("run", f.Batch())
			}
			f.SetSpec(withTarget(people.Feed, spellings[1-i]))
			rig.Exits(t, f.Try("reset"), 2, "scd2c migrate")
			f.Do("migrate", "--yes")
			rig.EqualLines(t, "the target", f.Shown(), f.WantedRows())
		}
		rig.Lists(t, p.TablesIn(p.Schema("state")), "__scd2c_default_schema")
	})
}

// One spec serves two tenants, whose addresses differ in the default schema.
func TestDefaultSchemasShareAStateSchema(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		p := people.New(t, engine, "")
		spec, tenant := inState(p.Flow, people.Table, "state"), p.Schema("tenant")
		p.SetSpec(spec)
		p.Exec(t, "CREATE SCHEMA "+tenant)
		other, address := neighbour(p, "flow.yaml", spec), p.URL(t)
		if engine == rig.Postgres {
			address.RawQuery = strings.TrimPrefix(address.RawQuery+"&options=-csearch_path%3D"+tenant, "&")
		} else {
			address.Path = "/" + tenant
		}
		other.Address = address.String()
		for _, f := range []*people.Flow{p, other} {
			f.Exec(t, people.TableDDL, f.Insertion(1, 10))
			f.Do("run")
		}
		other.Exec(t, other.Insertion(11, 10))
		if script := other.Pipe(t, offline(t, other.Flow)); script.Code == 0 {
			t.Fatal("a script has used the other tenant's tables")
		}
		rig.Exits(t, other.Pipe(t, other.Do("compile")), 0)
		rig.EqualLines(t, "the first target", p.Shown(), p.WantedRows())
		p.Do("reset", "--yes")
		rig.EqualLines(t, "the second target", other.Shown(), other.WantedRows())
	}, rig.Servers...)
}

func TestAScriptKeepsItsStateApart(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		p := people.New(t, engine, "")
		spec := people.Table + people.Aggregate
		p.SetSpec(inState(p.Flow, spec, "a"))
		p.Exec(t, people.TableDDL)
		for i, apply := range []func(){
			func() { rig.Exits(t, p.Pipe(t, offline(t, p.Flow)), 0) },
			func() { p.Do("run") },
			func() {
				p.SetSpec(inState(p.Flow, spec, "b"))
				rig.Exits(t, p.Pipe(t, p.Do("migrate", "--sql")), 0)
				rig.Exits(t, p.Pipe(t, offline(t, p.Flow)), 0)
			},
		} {
			p.Exec(t, p.Insertion(1+10*i, 10))
			apply()
			rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
		}
		p.Do("verify")
		rig.Lists(t, p.Tables(t), "by_city", "changes", "people")
	})
}

func TestAdoptFindsTheOldFlowsState(t *testing.T) {
	rig.OnOneEngine(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		p := people.New(t, engine, "")
		p.SetSpec(inState(p.Flow, people.Feed, "a"))
		p.Do("run", p.Batch())
		p.Do("forget", "--key", "99", "--yes")
		p.SetSpec(inState(p.Flow, withTarget(people.Feed, "heirs"), "b"))
		p.Do("adopt", "--table", "people", "--yes")
		rig.Contains(t, p.Do("run", "--json", p.Write("99.csv", people.Header+"99,1,a,b,1,U\n")), `"forgotten":1`)
		rig.Lists(t, p.Tables(t), "heirs", "people")
	})
}

func TestAJoinedFollowerOutlastsTheMoveOfItsInput(t *testing.T) {
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		p := people.New(t, engine, people.Feed)
		p.Do("run", p.Batch())
		joined := *p.Flow
		joinedSpec := "target: names\nfrom: flow.yaml\nselect: {name: name}\n"
		joined.SpecPath = p.Write("names.yaml", inState(p.Flow, joinedSpec, "b"))
		follower := joined.Spawn("run", "--follow", "--batch-interval", "50ms")
		caughtUp := func() bool { return joined.Try("status", "--check").Code == 0 }
		follower.Until("it has a batch", caughtUp)
		p.SetSpec(inState(p.Flow, people.Feed, "a"))
		p.Do("migrate", "--yes")
		p.Do("run", p.Write("new.csv", people.Header+"99,1,Erasmus,b,1,U\n"))
		follower.Until("it has followed", caughtUp)
		rig.Exits(t, follower.Stop(os.Interrupt), 0)
		rig.Contains(t, joined.Do("explain", "--key", "99"), filepath.Join(p.Dir, "new.csv"))

		// forget reaches a reader whose spec has changed, and that is yet to be migrated.
		p.Write("names.yaml", joinedSpec)
		p.Do("forget", "--key", "99", "--yes")
		for table, rows := range p.Contents() {
			if strings.Contains(strings.Join(rows, ""), "Erasmus") {
				t.Errorf("%s still has the key's values", table)
			}
		}
		rig.Lists(t, p.Tables(t), "names", "people")
	}, rig.Servers...)
}

func TestScriptsMakeAChangeAndThenAMove(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		p := people.New(t, engine, people.Feed)
		p.Do("run", p.Batch())
		p.SetSpec(inState(p.Flow, people.Feed, "a"))
		stale := p.Do("migrate", "--sql")
		p.SetSpec(inState(p.Flow, people.Feed+people.Aggregate, "a"))
		change := p.Do("migrate", "--sql")
		rig.Contains(t, change, "have yet to move")
		rig.Exits(t, p.Pipe(t, change), 0)
		if script := p.Pipe(t, stale); script.Code == 0 {
			t.Fatal("a script has moved a flow that has changed since it was printed")
		}
		rig.Exits(t, p.Try("run", p.Write("none.csv", people.Header)), 2, "scd2c migrate")
		rig.Exits(t, p.Pipe(t, p.Do("migrate", "--sql")), 0)
		p.Do("run", p.Batch())
		p.Do("verify")
		rig.Lists(t, p.Tables(t), "by_city", "people")
	})
}
