package streaming

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/scd2c/scd2c"
	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

// keeper is a program's destination, which stores a pid together with its records.
type keeper struct {
	mu      sync.Mutex
	records []rig.Record
	tries   map[string][]string // what each pid's longest try held
	changed []string            // the pids that a replay gave other records
	open    int

	// fail is asked at every call, and once more after Close has stored the pid.
	fail func(call string) error
}

type keeperWriter struct {
	*keeper
	pid     string
	pending []rig.Record
}

func (k *keeper) writer(int) scd2c.Writer { return &keeperWriter{keeper: k} }

func (k *keeper) ask(call string) error {
	if k.fail == nil {
		return nil
	}
	return k.fail(call)
}

func (w *keeperWriter) Open(_ context.Context, pid string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.ask("open " + pid); err != nil {
		return err
	}
	w.pid, w.pending, w.open = pid, nil, w.open+1
	return nil
}

func (w *keeperWriter) Process(_ context.Context, recID int64, change scd2c.Change) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	old, _ := json.Marshal(change.Old)
	entering, _ := json.Marshal(change.New)
	w.pending = append(w.pending, rig.Record{PID: w.pid, RecID: recID, Old: old, New: entering})
	if w.tries == nil {
		w.tries = map[string][]string{}
	}
	if text := string(old) + string(entering); int(recID) == len(w.tries[w.pid]) {
		w.tries[w.pid] = append(w.tries[w.pid], text)
	} else if w.tries[w.pid][recID] != text {
		w.changed = append(w.changed, w.pid)
	}
	return w.ask(fmt.Sprint("process ", w.pid, " ", recID))
}

func (w *keeperWriter) Close(_ context.Context, failure error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open--
	if failure != nil {
		return nil
	}
	if err := w.ask("close " + w.pid); err != nil {
		return err
	}
	if !slices.ContainsFunc(w.records, func(r rig.Record) bool { return r.PID == w.pid }) {
		w.records = append(w.records, w.pending...)
	}
	return w.ask("stored " + w.pid)
}

func (k *keeper) check(p *people.Flow) {
	p.T.Helper()
	rig.EqualLines(p.T, "the program's sink", model.Lines(rig.Replay(p.T, k.records)), p.WantedRows())
	if k.open != 0 || len(k.changed) > 0 {
		p.T.Fatalf("%d writers were not closed, and these pids changed: %v", k.open, k.changed)
	}
}

func asProgram(p *people.Flow) *scd2c.Flow {
	flow, err := scd2c.Open(p.SpecPath, p.Address)
	rig.Must(p.T, err)
	return flow
}

func TestFailureAtEverySinkCall(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+people.Aggregate+people.Sinks+"  mine: {program: true, partitions: 2}\n")
		p.Do("run", p.Write("1.csv", p.CSV(4)), p.Write("2.csv", p.CSV(4)))
		failed := map[string]bool{}
		k := &keeper{fail: func(call string) error {
			if failed[call] {
				return nil
			}
			failed[call] = true
			return rig.ErrInjected
		}}
		for flow := asProgram(p); ; {
			if err := flow.Deliver(t.Context(), "mine", k.writer); err == nil {
				break
			} else if !errors.Is(err, rig.ErrInjected) {
				t.Fatal(err)
			}
		}
		if k.check(p); len(failed) != len(k.records)+3*len(k.tries) {
			t.Fatalf("%d calls failed, for %d records in %d pids", len(failed), len(k.records), len(k.tries))
		}
		p.Check()
	})
}

func TestPidsOutlastChangesOfTheSpec(t *testing.T) {
	rig.Slow(t)
	rig.OnOneEngine(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		spec := people.Feed + "on_new_column: add\n" + people.Aggregate + people.Sinks
		p := people.New(t, on, spec+"  mine: {program: true, partitions: 3}\n")
		p.Do("run", p.Batch())
		k := &keeper{fail: func(call string) error {
			if strings.HasPrefix(call, "stored") {
				return rig.ErrInjected
			}
			return nil
		}}
		if err := asProgram(p).Deliver(t.Context(), "mine", k.writer); !errors.Is(err, rig.ErrInjected) {
			t.Fatalf("the delivery ended with %v", err)
		}

		// The column comes in the same run as the batch that starts the sink late.
		p.SetSpec(spec + "  mine: {program: true, partitions: 2}\n  late: {program: true}\n")
		p.Do("run", p.WiderBatch())
		k.fail = nil
		rig.Must(t, asProgram(p).Deliver(t.Context(), "mine", k.writer))
		k.check(p)
		late := &keeper{}
		rig.Must(t, asProgram(p).Deliver(t.Context(), "late", late.writer))
		late.check(p)
		for _, r := range slices.Concat(k.records, late.records) {
			if strings.Contains(string(r.Old)+string(r.New), `"note"`) == strings.HasSuffix(r.PID, "-whole") {
				t.Fatalf("only batches since the new column may have it: %s has %s", r.PID, r.New)
			}
		}
		p.Check()
	})
}

var pidToken = regexp.MustCompile(`^(\{"pid":"\w+-\d{12})-[0-9a-f]{8}`)

func TestRecordsAreTheSameOnEveryEngine(t *testing.T) {
	t.Parallel()
	var first []string
	rig.Each(t, func(t *testing.T, on string) {
		p := people.NewSerial(t, on, people.Feed+people.Aggregate+people.Sinks)
		p.Do("run", p.Batch(), p.Batch())
		p.Do("run", p.Batch(), "--transaction-rows", "5")
		lines := p.SinkLines("*")
		for i := range lines { // each database draws its own tokens
			lines[i] = pidToken.ReplaceAllString(lines[i], "$1")
		}
		if p.Check(); first == nil {
			first = lines
		}
		rig.EqualLines(t, "the directory", lines, first)
	})
}

func TestAFailingSinkHoldsBackNothing(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+people.Aggregate+people.Sinks+"  stuck: {dir: out/stuck}\n")
		obstacle := p.Write("out/stuck", "a file where the folder belongs")
		rig.Exits(t, p.Try("run", p.Batch()), 1, "every batch is committed")

		run := p.Follow("-", "--batch-rows", "2")
		run.Send(p.CSV(6))
		people.AwaitEvents(t, run, 6)
		r := run.Stop(syscall.SIGTERM)
		rig.Exits(t, r, 0, "not all its changes are delivered")
		if strings.Count(r.Stderr, "the sink stuck failed") != 1 {
			t.Fatalf("one failure must be told once:\n%s", r.Stderr)
		}
		rig.EqualLines(t, "the other sink", model.Lines(p.SinkRows("audit")), p.WantedRows())
		for _, s := range p.Status().Sinks {
			if stuck := s.Name == "stuck"; stuck != (s.LagBatches > 1) ||
				stuck != strings.Contains(s.Failure, "cannot write") {
				t.Fatalf("status says %+v", s)
			}
		}

		rig.Must(t, os.Remove(obstacle))
		p.Do("run", filepath.Join(p.Dir, "feed"))
		rig.EqualLines(t, "the sink that was stuck", model.Lines(p.SinkRows("stuck")), p.WantedRows())
		if p.Check(); strings.Contains(p.Do("status"), "cannot write") {
			t.Fatal("status still shows the failure")
		}
	})
}

func TestSinksBeginAgain(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+people.Aggregate)
		p.Do("run", p.Batch())
		spec := people.Feed + people.Aggregate + p.EverySink()
		p.SetSpec(spec)
		p.Do("run", p.Batch())
		p.Check()

		p.SetSpec(spec + "output: {current: is_current}\n")
		p.Do("migrate", "--yes")
		rig.EqualLines(t, "the sink audit", model.Lines(p.SinkRows("audit")), p.Shown())
		rig.EqualLines(t, "the mirror's current rows",
			p.Mirror.Query(t, "SELECT id FROM people WHERE is_current ORDER BY id"),
			p.Query(t, "SELECT id FROM people WHERE is_current ORDER BY id"))
		p.SetSpec(spec)
		p.Do("migrate", "--yes")
		p.Check()

		// Batches are numbered from 1 again, so this consumer needs a fresh folder, and cannot sort the topic.
		p.Do("reset", "--yes")
		rig.Must(t, os.RemoveAll(filepath.Join(p.Dir, "out")))
		p.Events, p.Topic = nil, nil
		p.Do("run", p.Batch())
		p.Check()
	})
}

// The sink gets no batch of present rows, since there are none, and must still drop what it had.
func TestASinkBeginsAgainOnAnEmptyTable(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, "")
		sinks := p.EverySink()
		p.SetSpec(people.Feed + people.Aggregate + sinks)
		p.Do("run", p.Batch())
		p.Do("reset", "--yes")
		p.SetSpec(people.Feed + people.Aggregate)
		p.Events = nil
		p.Do("run", p.Write("nobody.csv", people.Header+"99,1,,,,D\n"))
		p.SetSpec(people.Feed + people.Aggregate + sinks)
		p.Do("run", p.Batch())
		p.Check()
	})
}
