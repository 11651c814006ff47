package compat

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/scd2c/scd2c"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

const everyTableDir = "testdata/format1/every-table/"

// These dumps hold each kind of stored table, with changes that wait for a Go program and a fold's state.
func TestEveryTableOfFormat1(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		t.Parallel()
		s, dump := newSavedFlows(t, engine), rig.ReadFile(t, everyTableDir+engine+".sql")
		s.Restore(t, dump)
		for _, role := range strings.Fields("aux flow ledger truncates snapshots held positions " +
			"seen quarantine forgotten changes sinks folds pending") {
			if !strings.Contains(dump, "__scd2c_"+role) {
				t.Errorf("the dump has no table for %s", role)
			}
		}
		if pids := s.deliver(); !strings.Contains(dump, pidsLine(pids)) {
			t.Errorf("the waiting changes now have other pids: %s", pids)
		}
		s.carryOn()
		rig.Equal(t, "the transcript", s.seen.String(), rig.ReadFile(t, everyTableDir+"want.txt"))
	}, rig.DuckDB, rig.MySQL, rig.MariaDB)
}

func pidsLine(pids []string) string { return "-- waiting: " + strings.Join(pids, " ") + "\n" }

// savedFlows are the flows of flows.txtar in one database, with a transcript of what they show and deliver.
type savedFlows struct {
	*rig.Flow
	t    *testing.T
	seen strings.Builder
	pids []string
}

func newSavedFlows(t *testing.T, engine string) *savedFlows {
	s := &savedFlows{Flow: rig.NewFlow(t, engine, ""), t: t}
	archive, err := txtar.ParseFile(everyTableDir + "flows.txtar")
	rig.Must(t, err)
	for _, file := range archive.Files {
		s.Write(file.Name, string(file.Data))
	}
	return s
}

func (s *savedFlows) use(name string) *savedFlows {
	s.SpecPath = filepath.Join(s.Dir, name+".yaml")
	return s
}

// apply runs a flow on files of the archive, and returns what it printed without their folder.
func (s *savedFlows) apply(name string, files ...string) string {
	for i := range files {
		files[i] = filepath.Join(s.Dir, files[i])
	}
	return strings.ReplaceAll(s.use(name).Do("run", files...), s.Dir+string(filepath.Separator), "")
}

func (s *savedFlows) carryOn() {
	s.showAll("as saved")
	if out := s.apply("people", "people-2.csv") + s.apply("stock", "stock-2025-01-03.csv") +
		s.apply("parts", "parts-1.jsonl"); strings.Count(out, "skipped, already applied") != 3 {
		s.t.Errorf("the saved batches are not known again:\n%s", out)
	}
	s.apply("people", "people-late.csv")
	s.apply("stock", "stock-late-2025-01-02.csv")
	s.apply("parts", "parts-late.jsonl")
	s.Exec(s.t, "INSERT INTO price_changes VALUES (2, 'bolt', 4, 9), (4, 'nut', 3, 11)")
	if out := s.apply("prices"); !strings.Contains(out, " 2 events read") {
		s.t.Errorf("the cursor does not know the rows that it has read: %s", out)
	}
	s.showAll("after the late batch")
	s.deliver()
}

func (s *savedFlows) showAll(when string) {
	for _, name := range []string{"people", "stock", "prices", "parts"} {
		fmt.Fprintf(&s.seen, "\n%s, %s\n%s", name, when, s.use(name).Do("show"))
		s.Do("verify")
	}
	fmt.Fprintf(&s.seen, "\nby_city, %s\n%s", when, s.use("people").Do("show", "by_city"))
}

// deliver drains the sinks of people, and returns the pids.
func (s *savedFlows) deliver() []string {
	flow, err := scd2c.Open(s.use("people").SpecPath, s.Address)
	rig.Must(s.t, err)
	s.pids = nil
	for _, sink := range []string{"rows", "totals"} {
		fmt.Fprintf(&s.seen, "\nthe sink %s\n", sink)
		rig.Must(s.t, flow.Deliver(s.t.Context(), sink, func(int) scd2c.Writer { return savedSink{s} }))
	}
	count, err := scd2c.Fold[int]{
		Sink:   "tally",
		Add:    func(n int, _ *scd2c.Row) int { return n + 1 },
		Remove: func(n int, _ *scd2c.Row) int { return n - 1 },
	}.Update(s.t.Context(), flow)
	rig.Must(s.t, err)
	fmt.Fprintf(&s.seen, "\nthe fold counts %d current rows\n", count[""])
	return slices.Clone(s.pids)
}

type savedSink struct{ flows *savedFlows }

func (w savedSink) Open(_ context.Context, pid string) error {
	w.flows.pids = append(w.flows.pids, pid)
	return nil
}

func (w savedSink) Process(_ context.Context, recID int64, change scd2c.Change) error {
	text, err := json.Marshal(change)
	fmt.Fprintf(&w.flows.seen, "%d %s\n", recID, text)
	return err
}

func (savedSink) Close(context.Context, error) error { return nil }
