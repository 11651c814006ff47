package scenario

import (
	"maps"
	"slices"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/script"
)

// load is an input that the flow has applied.
type load struct {
	file      script.File // without a name for an adoption
	renamed   bool        // the file has the column mass
	version   int64
	events    []model.Event
	snapshots []model.Snapshot
	undone    bool
	compacted bool
}

// received is what counts of the loads.
func received(loads []load) (events []model.Event, snapshots []model.Snapshot) {
	for _, l := range loads {
		if !l.undone {
			events, snapshots = append(events, l.events...), append(snapshots, l.snapshots...)
		}
	}
	return events, snapshots
}

func (w *world) setLoads(loads []load) {
	w.loads = loads
	w.events, w.snapshots = received(loads)
}

// isKnown reports whether run passes over an input, unless it is given --again.
func (w *world) isKnown(in load) bool {
	same := slices.DeleteFunc(slices.Clone(w.loads), func(l load) bool {
		return l.file.Name == "" || l.version != in.version || l.file.Text != in.file.Text
	})
	switch {
	case len(same) == 0 || w.has(lastWins) || w.isStream(): // no two files have one name
		return false
	case w.format != snapshots || !slices.ContainsFunc(same, func(l load) bool { return !l.undone }):
		return true
	case w.hasParts(): // --replace applies it once more, if that changes anything
		return w.saysTheSame(in)
	}
	var holder load
	for _, l := range w.loads {
		if l.version == in.version && !l.undone {
			holder = l
		}
	}
	return holder.file.Name != "" && holder.file.Text == in.file.Text
}

// saysTheSame reports whether each of a load's snapshots is as the one that holds its version.
func (w *world) saysTheSame(in load) bool {
	m := w.model()
	said := func(s model.Snapshot) map[string]string {
		keys := map[string]string{}
		for key, row := range s.Rows {
			if !slices.Contains(w.forgotten, key) {
				keys[key] = m.Says(model.Event{Values: row, Time: s.Times[key]})
			}
		}
		maps.DeleteFunc(keys, func(_, says string) bool { return says == "" })
		return keys
	}
	return !slices.ContainsFunc(in.snapshots, func(s model.Snapshot) bool {
		var holder model.Snapshot
		for _, other := range w.snapshots {
			if other.Version == s.Version && other.Scope == s.Scope {
				holder = other
			}
		}
		return holder.Rows == nil || holder.Adopted || !maps.Equal(said(holder), said(s))
	})
}

// undo takes back one load, or two.
func (w *world) undo(a action) {
	step, loads := script.Step{Command: "undo", Args: []string{"--yes"}}, slices.Clone(w.loads)
	for n := range choose(a.has(twoLoads), 2, 1) {
		var left []int
		for i, l := range loads {
			if !l.undone {
				left = append(left, i)
			}
		}
		if len(left) == 0 {
			break
		}
		l := &loads[left[(a.number+n*a.number/7)%len(left)]]
		l.undone, step.Undoes = true, append(step.Undoes, l.file.Name)
		if l.compacted {
			step.Refusal = "compacted"
		}
	}
	if len(step.Undoes) == 0 {
		return
	}
	before := w.loads
	if w.has(noUndo) {
		step.Refusal = "keep_undo is 0"
	}
	w.setLoads(loads)
	if _, err := w.history(); err != nil && step.Refusal == "" {
		step.Refusal = `differ in "name"`
	}
	if step.Refusal != "" {
		w.setLoads(before)
	}
	w.record(step)
}

const twoLoads = "two loads"

// knownAt asks for the target as it was after an earlier step.
// It has today's columns, and lacks the keys that are forgotten since.
func (w *world) knownAt(a action) {
	if len(w.past) == 0 || w.has(noUndo) || w.has(markers) && w.horizon > 0 {
		return
	}
	then, old := w.past[a.number%len(w.past)], *w
	old.setLoads(then.loads)
	w.add(script.Step{Command: "show", KnownAfter: then.step, Known: new(old.target())})
}

// pastMoment is the flow after one of the steps.
type pastMoment struct {
	step  int
	loads []load
}

// explain must name an event that opened each of a key's versions.
func (w *world) explain(a action) {
	if !w.started || w.horizon > 0 {
		return
	}
	key, versions := w.key(a.number), 0
	for _, v := range w.mustHistory() {
		versions += choose(v.Key == key, 1, 0)
	}
	phrase := choose(w.has(scd1), "is the current row", "opened a version")
	w.add(script.Step{Command: "explain", Args: []string{"--key=" + key}, Prints: map[string]int{phrase: versions}})
}

func (d *drawer) undo() action { return action{number: d.IntN(1000), options: d.some(5, twoLoads)} }

func (d *drawer) knownAt() action { return action{number: d.IntN(1000)} }
