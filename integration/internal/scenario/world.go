package scenario

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/script"
)

// world is a flow and all that it has been told.
type world struct {
	flow
	steps    []script.Step
	written  string // the spec, as its file has it
	hasTable bool   // the source table is made
	sent     int    // how many rows it was given

	started      bool // the flow has a batch, and so its tables
	adopted      bool
	hadSinks     bool
	events       []model.Event // that a change feed took, in order of arrival
	snapshots    []model.Snapshot
	forgotten    []string
	horizon      int64 // of the last compaction
	unreplayable bool  // an event came too old, or a file twice

	loads []load       // from which events and snapshots follow
	past  []pastMoment // that --known-at can still tell
	// A sink that begins again on an empty table says so only with its next rows. Until then it cannot be replayed.
	restarting map[string]bool
}

func (w *world) history() ([]model.Version, error) { return w.historyOf(w.model()) }

func (w *world) historyOf(m model.Flow) ([]model.Version, error) {
	events := slices.Concat(w.model().Events(w.snapshots), w.events)
	return m.History(slices.DeleteFunc(events, func(e model.Event) bool { return slices.Contains(w.forgotten, e.Key) }))
}

func (w *world) mustHistory() []model.Version {
	history, err := w.history()
	if err != nil {
		panic(fmt.Sprint("the scenario has stored a conflict: ", err))
	}
	return history
}

const specFile = "flow.yaml"

// add appends a step on the present spec.
func (w *world) add(step script.Step) {
	if spec := w.spec(); spec != w.written {
		step.Files, w.written = []script.File{{Name: specFile, Text: spec}}, spec
	}
	if w.has(inTable) {
		w.inSource(&step)
	}
	step.Subject, step.Hidden = cmp.Or(step.Subject, specFile), w.hidden()
	w.steps = append(w.steps, step)
}

// target is the flow as it is now.
func (w *world) target() script.Target {
	t := script.Target{Spec: specFile, Tables: script.Tables{"": nil}, Absent: !w.started, Tidy: normalize}
	if w.started {
		t.Tables = w.tables()
	}
	return t
}

// record adds a step, after which the tables must be as the world has them now.
func (w *world) record(step script.Step) {
	t := w.target()
	if len(step.Targets) > 0 {
		t.Passing, t.Loads = step.Targets[0].Passing, step.Targets[0].Loads
	}
	// Otherwise a row can change and change back, or another take its place that differs only in a hidden sequence.
	isOneBatch := len(step.Inputs) <= 1 && !step.Has("--transaction-rows")
	showsIdentity := w.has(scd1) || !w.isTimed() && !w.has(twoColumnOrder)
	t.KeepsTimes = isOneBatch && showsIdentity && (step.Command != "migrate" || !step.Writes())
	if w.started {
		w.past = append(slices.Clip(w.past), pastMoment{len(w.steps), w.loads})
	}
	for _, sink := range w.sinks() {
		if rows, exists := t.Tables[sink.Of]; exists && w.started && (len(rows) > 0 || !w.restarting[sink.Name]) {
			t.Sinks = append(t.Sinks, sink)
			delete(w.restarting, sink.Name)
		}
	}
	step.Targets, w.hadSinks = []script.Target{t}, w.hadSinks || w.has(sinks)
	w.add(step)
}

func (f flow) sinks() (all []script.Sink) {
	if f.has(sinks) {
		all = []script.Sink{{Name: "rows"}, {Name: "groups", Of: "by_city"}}
	}
	if f.has(mirrored) {
		columns := []string{"id", "name", "city"}
		all = append(all, script.Sink{Kind: script.ToMirror, Name: mirrorTable, Columns: columns})
	}
	if f.has(published) {
		all = append(all, script.Sink{Kind: script.ToTopic, Name: "events"})
	}
	return all
}
