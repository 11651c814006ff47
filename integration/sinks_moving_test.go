package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/kafkaclient/kafkatest"
)

func TestASinkThatMovesBeginsAgain(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, "")
		spec := peopleFeed + peopleAggregate + p.everySink()
		p.SetSpec(strings.NewReplacer("dir: out/", "dir: old/", "table: people", "table: old").Replace(spec))
		p.Do("run", p.batch(), p.batch())

		before := topicKeys(*p.topic)
		p.topic = new(kafkatest.New(t, 2))
		p.SetSpec(strings.Replace(spec, before, topicKeys(*p.topic), 1))
		if changes := p.status().SpecChanges; len(changes) != 4 {
			t.Fatalf("four sinks have moved, but status says %q", changes)
		}
		p.says(p.Try("run", p.batch()), 0, "the sink copy has moved from table old to table people")
		p.check()
	})
}

func TestASinkStaysWhenItsFolderIsSpelledAnotherWay(t *testing.T) {
	p := newPeople(t, rig.DuckDB, peopleFeed+peopleAggregate+peopleSinks)
	p.Do("run", p.batch())
	link := filepath.Join(t.TempDir(), "link")
	rig.Must(t, os.Symlink(p.Dir, link))
	p.SpecPath = filepath.Join(link, "flow.yaml")
	if r := p.Try("run", p.batch()); r.Code != 0 || r.Stderr != "" {
		t.Fatalf("the run gave %+v", r)
	}
	p.check()
}

func TestASinkStaysWhenTheWholeProjectMoves(t *testing.T) {
	p := newPeople(t, rig.DuckDB, peopleFeed+peopleAggregate+peopleSinks)
	p.Do("run", p.batch())
	moved := filepath.Join(t.TempDir(), "moved")
	rig.Must(t, os.CopyFS(moved, os.DirFS(p.Dir)))
	p.Dir, p.SpecPath = moved, filepath.Join(moved, "flow.yaml")
	if r := p.Try("run", p.batch()); r.Code != 0 || r.Stderr != "" {
		t.Fatalf("the run gave %+v", r)
	}
	p.check()
}

func TestACorrectedSinkGetsAllThatWaited(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		spec := peopleFeed + peopleAggregate + peopleSinks
		p := newPeople(t, on, spec+"  other: {dir: flow.yaml/wrong, partitions: 2}\n")
		p.says(p.Try("run", p.batch(), p.batch()), 1, "cannot write")
		p.SetSpec(spec + "  other: {dir: out/other, partitions: 2}\n")
		p.Do("run", p.batch())
		p.same("the corrected sink", p.written("other"), p.written("audit"))
		p.check()
	})
}

func TestAMirrorThatMissedABatchIsRefused(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, peopleFeed+"sinks: {copy: {table: people, db: copy.duckdb}}\n")
		p.mirror = &rig.Database{Engine: rig.DuckDB, Address: filepath.Join(p.Dir, "copy.duckdb")}
		p.Do("run", p.batch())
		backup := readDoc(t, p.mirror.Address)
		p.Do("run", p.batch())
		whole := readDoc(t, p.mirror.Address)

		p.Write("copy.duckdb", backup)
		p.says(p.Try("run", p.batch()), 1, "it lacks the sink's earlier changes")
		p.Write("copy.duckdb", whole)
		p.Do("run", p.batch())
		p.same("the mirror", p.mirrored(), p.wantedRows())
	})
}

// The first file is the same in both lives, but is followed by another.
func TestNoSinkTakesABatchAfterAResetForAReplay(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, "")
		p.SetSpec(peopleFeed + peopleAggregate + p.everySink() + "  mine: {program: true}\n")
		first, k := p.batch(), &keeper{}
		kept := p.events
		p.Do("run", first, p.batch())
		rig.Must(t, p.asProgram().Deliver(t.Context(), "mine", k.writer))
		had, sent := len(k.records), len(p.topic.Committed())

		p.Do("reset", "--yes")
		p.events = kept
		p.says(p.Try("run", first), 1, "move the old files away")
		rig.Must(t, os.RemoveAll(filepath.Join(p.Dir, "out")))
		p.Do("run", p.batch())
		rig.Must(t, p.asProgram().Deliver(t.Context(), "mine", k.writer))
		k.records = k.records[had:]
		k.check(p)
		if got := len(p.topic.Committed()) - sent; got != len(k.records) {
			t.Fatalf("the topic got %d records of %d", got, len(k.records))
		}
		p.topic = nil // its two lives cannot be sorted by pid
		p.check()
	})
}

func TestWaitingChangesKeepAColumnThatLeavesAndComesBack(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		spec := peopleFeed + peopleSinks + peopleAggregate
		p := newPeople(t, on, spec)
		obstacle, file := p.Write("out/audit", "a file where the folder belongs"), p.batch()
		p.says(p.Try("run", file), 1, "cannot write")
		p.SetSpec(strings.NewReplacer("name: text, ", "", "[name, city]", "[city]").Replace(spec))
		p.says(p.Try("run", file), 1, "cannot write")
		p.SetSpec(spec)
		p.says(p.Try("run", file), 1, "the column name is about to be read again")
		rig.Must(t, os.Remove(obstacle))
		p.Do("run", file)
		p.check()
	})
}

func TestAFoldThatBeginsAgainOnAnEmptyTableIsEmpty(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		spec := peopleFeed
		p := newPeople(t, on, spec+"sinks: {roster: {program: true}}\n")
		p.Do("run", p.Write("1.csv", peopleHeader+"1,1,Ann,Oslo,1,U\n"))
		if names, err := roster.Update(t.Context(), p.asProgram()); err != nil || len(names["Oslo"]) != 1 {
			t.Fatalf("the fold gave %v, %v", names, err)
		}
		p.SetSpec(spec)
		p.Do("migrate", "--yes")
		p.Do("forget", "--key", "1", "--yes")
		p.same("the folds", p.Query(t, "SELECT state FROM people__scd2c_folds"), nil)
		p.SetSpec(spec + "sinks: {roster: {program: true}}\n")
		p.checkRoster(p.asProgram())
	})
}
