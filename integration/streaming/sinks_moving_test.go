package streaming

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/remote/kafka/kafkatest"
)

func TestASinkThatMovesBeginsAgain(t *testing.T) {
	rig.Slow(t)
	rig.OnOneEngine(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, "")
		spec := people.Feed + people.Aggregate + p.EverySink()
		p.SetSpec(strings.NewReplacer("dir: out/", "dir: old/", "table: people", "table: old").Replace(spec))
		p.Do("run", p.Batch(), p.Batch())

		before := rig.TopicKeys(*p.Topic)
		p.Topic = new(kafkatest.New(t, 2))
		p.SetSpec(strings.Replace(spec, before, rig.TopicKeys(*p.Topic), 1))
		if changes := p.Status().SpecChanges; len(changes) != 4 {
			t.Fatalf("four sinks have moved, but status says %q", changes)
		}
		rig.Exits(t, p.Try("run", p.Batch()), 0, "the sink copy has moved from table old to table people")
		p.Check()
	})
}

func TestASinkStaysWhenItsFolderIsSpelledAnotherWay(t *testing.T) {
	rig.Slow(t)
	p := people.New(t, rig.DuckDB, people.Feed+people.Aggregate+people.Sinks)
	p.Do("run", p.Batch())
	link := filepath.Join(t.TempDir(), "link")
	rig.Must(t, os.Symlink(p.Dir, link))
	p.SpecPath = filepath.Join(link, "flow.yaml")
	if r := p.Try("run", p.Batch()); r.Code != 0 || r.Stderr != "" {
		t.Fatalf("the run gave %+v", r)
	}
	p.Check()
}

func TestASinkStaysWhenTheWholeProjectMoves(t *testing.T) {
	rig.Slow(t)
	p := people.New(t, rig.DuckDB, people.Feed+people.Aggregate+people.Sinks)
	p.Do("run", p.Batch())
	moved := filepath.Join(t.TempDir(), "moved")
	rig.Must(t, os.CopyFS(moved, os.DirFS(p.Dir)))
	p.Dir, p.SpecPath = moved, filepath.Join(moved, "flow.yaml")
	if r := p.Try("run", p.Batch()); r.Code != 0 || r.Stderr != "" {
		t.Fatalf("the run gave %+v", r)
	}
	p.Check()
}

func TestACorrectedSinkGetsAllThatWaited(t *testing.T) {
	rig.Slow(t)
	rig.OnOneEngine(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		spec := people.Feed + people.Aggregate + people.Sinks
		p := people.New(t, on, spec+"  other: {dir: flow.yaml/wrong, partitions: 2}\n")
		rig.Exits(t, p.Try("run", p.Batch(), p.Batch()), 1, "cannot write")
		p.SetSpec(spec + "  other: {dir: out/other, partitions: 2}\n")
		p.Do("run", p.Batch())
		rig.EqualLines(t, "the corrected sink", p.SinkLines("other"), p.SinkLines("audit"))
		p.Check()
	})
}

func TestAMirrorThatMissedABatchIsRefused(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+"sinks: {copy: {table: people, db: copy.duckdb}}\n")
		p.Mirror = &rig.Database{Engine: rig.DuckDB, Address: filepath.Join(p.Dir, "copy.duckdb")}
		p.Do("run", p.Batch())
		backup := rig.ReadFile(t, p.Mirror.Address)
		p.Do("run", p.Batch())
		whole := rig.ReadFile(t, p.Mirror.Address)

		p.Write("copy.duckdb", backup)
		rig.Exits(t, p.Try("run", p.Batch()), 1, "it lacks the sink's earlier changes")
		p.Write("copy.duckdb", whole)
		p.Do("run", p.Batch())
		rig.EqualLines(t, "the mirror", p.Mirrored(), p.WantedRows())
	})
}

// The first file is the same in both lives, but is followed by another.
func TestNoSinkTakesABatchAfterAResetForAReplay(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, "")
		p.SetSpec(people.Feed + people.Aggregate + p.EverySink() + "  mine: {program: true}\n")
		first, k := p.Batch(), &keeper{}
		kept := p.Events
		p.Do("run", first, p.Batch())
		rig.Must(t, asProgram(p).Deliver(t.Context(), "mine", k.writer))
		had, sent := len(k.records), len(p.Topic.Committed())

		p.Do("reset", "--yes")
		p.Events = kept
		rig.Exits(t, p.Try("run", first), 1, "move the old files away")
		rig.Must(t, os.RemoveAll(filepath.Join(p.Dir, "out")))
		p.Do("run", p.Batch())
		rig.Must(t, asProgram(p).Deliver(t.Context(), "mine", k.writer))
		k.records = k.records[had:]
		k.check(p)
		if got := len(p.Topic.Committed()) - sent; got != len(k.records) {
			t.Fatalf("the topic got %d records of %d", got, len(k.records))
		}
		p.Topic = nil // its two lives cannot be sorted by pid
		p.Check()
	})
}

func TestWaitingChangesKeepAColumnThatLeavesAndComesBack(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		spec := people.Feed + people.Sinks + people.Aggregate
		p := people.New(t, on, spec)
		obstacle, file := p.Write("out/audit", "a file where the folder belongs"), p.Batch()
		rig.Exits(t, p.Try("run", file), 1, "cannot write")
		p.SetSpec(strings.NewReplacer("name: text, ", "", "[name, city]", "[city]").Replace(spec))
		rig.Exits(t, p.Try("run", file), 1, "cannot write")
		p.SetSpec(spec)
		rig.Exits(t, p.Try("run", file), 1, "the column name is about to be read again")
		rig.Must(t, os.Remove(obstacle))
		p.Do("run", file)
		p.Check()
	})
}

func TestAFoldThatBeginsAgainOnAnEmptyTableIsEmpty(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		spec := people.Feed
		p := people.New(t, on, spec+"sinks: {roster: {program: true}}\n")
		p.Do("run", p.Write("1.csv", people.Header+"1,1,Ann,Oslo,1,U\n"))
		if names, err := roster.Update(t.Context(), asProgram(p)); err != nil || len(names["Oslo"]) != 1 {
			t.Fatalf("the fold gave %v, %v", names, err)
		}
		p.SetSpec(spec)
		p.Do("migrate", "--yes")
		p.Do("forget", "--key", "1", "--yes")
		rig.EqualLines(t, "the folds", p.Query(t, "SELECT state FROM people__scd2c_folds"), nil)
		p.SetSpec(spec + "sinks: {roster: {program: true}}\n")
		checkRoster(p, asProgram(p))
	})
}
