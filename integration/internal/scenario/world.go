package scenario

import (
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/integration/internal/model"
)

// world is a flow and all that it has been told.
type world struct {
	flow
	steps []Step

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

// record adds a step, after which the tables must be as the world has them now.
func (w *world) record(step Step) {
	step.Spec = w.spec()
	// Otherwise a row can change and change back, or another take its place that differs only in a hidden sequence.
	isOneBatch := len(step.Files) <= 1 && !slices.Contains(step.Args, "--transaction-rows")
	showsIdentity := w.has(scd1) || !w.isTimed() && !w.has(twoColumnOrder)
	step.KeepsTimes = isOneBatch && showsIdentity && step.Command != "migrate"
	if w.started {
		step.Tables, step.Sinks = w.tables(), map[string][]model.Row{}
		w.past = append(slices.Clip(w.past), pastMoment{len(w.steps), w.loads})
	}
	for sink, table := range map[string]string{"rows": "", "groups": "by_city"} {
		if rows, exists := step.Tables[table]; exists && w.has(sinks) && (len(rows) > 0 || !w.restarting[sink]) {
			step.Sinks[sink] = rows
			delete(w.restarting, sink)
		}
	}
	w.steps, w.hadSinks = append(w.steps, step), w.hadSinks || w.has(sinks)
}
