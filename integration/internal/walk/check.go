package walk

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/integration/internal/script"
	"github.com/scd2c/scd2c/internal/command/inspect"
)

// memory is what the walk has seen of a flow.
type memory struct {
	reader         rig.TimesReader
	batches        map[string][]string // the numbers that undo is to be given for each load
	lastBatch      map[int]int         // by step
	fetched        []string            // the records of its program's sink
	sinksAreBehind bool                // a command was killed after its commit, and none has delivered since
	hasBlanks      bool                // forget has found changes waiting for its sinks
}

func newMemory() *memory { return &memory{batches: map[string][]string{}, lastBatch: map[int]int{}} }

func (w *walker) checkResult(step script.Step, r rig.Result, wasCalm bool) {
	w.checkMessages(r)
	if !wasCalm { // the storm has judged each call
		return
	}
	w.checkExit(step, r)
	for text, want := range step.Prints {
		if got := strings.Count(r.Stdout, text); got != want {
			w.t.Fatalf("want %q %d times in:\n%s", text, want, r.Stdout)
		}
	}
	if step.Output != "" {
		rig.Equal(w.t, "the output", r.Stdout, step.Output)
	}
	if known := step.Known; known != nil {
		rig.EqualRows(w.t, "what was known", tidy(*known, rig.ParseRows(w.t, r.Stdout)), known.Tables[""])
	}
	if step.Summaries != nil {
		w.checkSummaries(step, r.Stdout)
	}
	if step.Traced && len(step.Targets[0].Tables[""]) > 0 {
		var summary struct{ Events int }
		rig.Must(w.t, json.Unmarshal([]byte(r.Stdout), &summary))
		if w.Traced++; summary.Events < len(step.Targets[0].Tables[""]) {
			w.Partial++
		}
	}
}

func (w *walker) checkExit(step script.Step, r rig.Result) {
	if step.Refusal != "" {
		rig.Exits(w.t, r, 1, step.Refusal)
	} else {
		rig.Exits(w.t, r, 0)
	}
}

var hadBatch = regexp.MustCompile(`"batch":[1-9]|"status":"skipped"`)

func (w *walker) checkSummaries(step script.Step, printed string) {
	summaries := rig.Lines(printed)
	if last := len(summaries) - 1; step.Refusal != "" {
		rig.Contains(w.t, summaries[last], `"status":"failed"`)
		summaries = summaries[:last]
	} else if !hadBatch.MatchString(printed) {
		rig.Contains(w.t, summaries[last], `"status":"idle"`)
		summaries = summaries[:last]
	}
	if len(summaries) != len(step.Summaries) {
		w.t.Fatalf("want %d summaries, got:\n%s", len(step.Summaries), printed)
	}
	for i, want := range step.Summaries {
		checkSummary(w.t, summaries[i], want)
	}
}

func checkSummary(t rig.T, printed string, want script.Summary) {
	rig.Contains(t, printed, `"status":"`+want.Status+`"`)
	var fields map[string]json.RawMessage
	rig.Must(t, json.Unmarshal([]byte(printed), &fields))
	counts := map[string]int{}
	for name, field := range fields {
		if n, err := strconv.Atoi(string(field)); err == nil {
			counts[name] = n
		}
	}
	counts["repeated+overruled"] = counts["repeated"] + counts["overruled"]
	counts["opened-closed"] = counts["opened"] - counts["closed"]
	for _, name := range slices.Sorted(maps.Keys(want.Counts)) {
		if got, has := counts[name]; !has || got < want.Counts[name].Min || got > want.Counts[name].Max {
			t.Fatalf("%s should be from %d to %d in %s", name, want.Counts[name].Min, want.Counts[name].Max, printed)
		}
	}
}

// show returns the rows of a flow's target and aggregates. It leaves out those that it is refused, and says why.
func (w *walker) show(want script.Target) (shown script.Tables, refusal string) {
	w.turnTo(want.Spec)
	tables := slices.AppendSeq([]string{""}, maps.Keys(want.Tables))
	for _, sink := range want.Sinks {
		tables = append(tables, sink.Of)
	}
	slices.Sort(tables)
	shown = script.Tables{}
	for _, table := range slices.Compact(tables) {
		r := w.Try("show", append(strings.Fields(table), "--format", "jsonl")...)
		if w.checkMessages(rig.Result{Stderr: r.Stderr}); r.Code == 0 {
			shown[table] = rig.ParseRows(w.t, r.Stdout)
		} else {
			refusal += r.Stderr
		}
	}
	return shown, refusal
}

// tidy leaves the rows that it is given as they are.
func tidy(want script.Target, rows []model.Row) (tidied []model.Row) {
	for _, row := range rows {
		tidied = append(tidied, maps.Clone(row))
	}
	if want.Tidy == nil {
		return tidied
	}
	return want.Tidy(tidied)
}

func (w *walker) checkTarget(want script.Target) {
	shown, refusal := w.show(want)
	if refusal != "" && !want.Absent {
		w.t.Fatalf("show %s: %s", want.Spec, refusal)
	}
	if strings.Contains(rig.ReadFile(w.t, w.SpecPath), "changed_at") {
		w.turnTo(want.Spec).reader.Read(w.t, shown[""], want.KeepsTimes)
	}
	for _, table := range slices.Sorted(maps.Keys(want.Tables)) {
		rig.EqualRows(w.t, "show "+want.Spec+" "+table, tidy(want, shown[table]), want.Tables[table])
	}
	for _, sink := range want.Sinks {
		if !w.turnTo(want.Spec).sinksAreBehind {
			w.checkSink(want, sink, shown[sink.Of])
		}
	}
}

// ledgerLengths says how many batches each flow has to which the step brings loads, if anything will ask for them.
func (w *walker) ledgerLengths(step turn) map[string]int {
	lengths := map[string]int{}
	for _, want := range step.Targets {
		isUndone := slices.ContainsFunc(step.story.Steps[step.index:], func(later script.Step) bool {
			return slices.ContainsFunc(want.Loads, func(l script.Load) bool {
				return slices.Contains(later.Undoes, l.Name)
			})
		})
		if isUndone || len(want.Loads) > 0 && w.weather != nil {
			lengths[want.Spec] = len(w.ledger(want.Spec))
		}
	}
	return lengths
}

// ledger is empty for a flow that has no tables.
func (w *walker) ledger(spec string) []inspect.Logged {
	w.turnTo(spec)
	batches := rig.ParseLog(w.t, w.Try("log", "--json").Stdout)
	return slices.DeleteFunc(batches, func(l inspect.Logged) bool { return l.Batch == 0 })
}

// checkLedgers expects each load once, and notes the batches that later steps name.
func (w *walker) checkLedgers(step turn, lengths map[string]int, wasCalm bool) {
	for _, want := range step.Targets {
		if length, isNeeded := lengths[want.Spec]; isNeeded {
			added := slices.DeleteFunc(w.ledger(want.Spec)[length:], func(l inspect.Logged) bool {
				return !l.Kind.BringsEvents()
			})
			for _, load := range want.Loads {
				w.turnTo(want.Spec).batches[load.Name] = w.batchesOf(load, added, step.Reapplies && !wasCalm)
			}
		}
	}
	asksForIt := func(s script.Step) bool { return s.Known != nil && s.KnownAfter == step.index }
	if slices.ContainsFunc(step.story.Steps, asksForIt) {
		spec := step.Targets[0].Spec
		w.turnTo(spec).lastBatch[step.index] = len(w.ledger(spec))
	}
}

// batchesOf names only the first slice of a load that was split, unless it may have come more than once.
func (w *walker) batchesOf(load script.Load, added []inspect.Logged, mayRepeat bool) (numbers []string) {
	isOther := func(l inspect.Logged) bool { return !strings.HasSuffix(l.Source, "/"+load.Name) }
	if named := slices.DeleteFunc(slices.Clone(added), isOther); len(named) > 0 {
		added = named
	}
	events := 0
	for _, l := range added {
		numbers, events = append(numbers, fmt.Sprint(l.Batch)), events+int(l.Events)
	}
	if len(added) == 0 || events < load.Events.Min || events > load.Events.Max && !mayRepeat {
		w.t.Fatalf("the ledger has %d events of %s, and should have %v: %+v", events, load.Name, load.Events, added)
	}
	if mayRepeat {
		return numbers
	}
	return numbers[:1]
}
