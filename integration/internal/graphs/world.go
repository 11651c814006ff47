package graphs

import (
	"fmt"
	"slices"
	"strings"
)

// world is the flows, and what has been done to them.
type world struct {
	dice
	clock clock
	ids   int // how many values a key's first column has

	flows, feeds, joined []*flow // each after its inputs
	files                int
	steps                []Step
}

func newWorld(d dice) *world {
	w := &world{dice: d, clock: pick[clock](d, "bigint", "bigint", "date", "timestamp"), ids: pick(d, 4, 8, 16)}
	for range pick(d, 1, 2, 2, 3, 3) {
		w.feeds = append(w.feeds, w.newFeed())
	}
	for range pick(d, 2, 2, 3) {
		w.joined = append(w.joined, w.newJoined())
	}
	for _, f := range w.feeds {
		for !f.started {
			w.feed(f, 3*len(w.keysOf(f)))
		}
	}
	for _, f := range w.joined {
		if !w.oneIn(4) {
			w.run(f)
		}
	}
	return w
}

func (w *world) newFlow(prefix string) *flow {
	f := &flow{name: fmt.Sprint(prefix, len(w.flows)), clock: w.clock, output: w.output(), home: w.home()}
	w.flows = append(w.flows, f)
	return f
}

// act changes one flow, and then runs some of the joined ones. For the others, batches pile up.
func (w *world) act() {
	f, j := pick(w.dice, w.feeds...), pick(w.dice, w.joined...)
	switch n := w.IntN(30); {
	case n < 17:
		w.feed(f, pick(w.dice, 1, 1, 2, 3, 6))
	case n < 21:
		w.undo(f)
	case n < 23:
		w.forget(f)
	case n == 23:
		w.migrateFeed(f)
	case n < 26:
		w.migrateJoined(j)
	case n == 26:
		w.reload(f)
	case n == 27:
		w.rebuild(j)
	default:
		w.move(pick(w.dice, w.flows...))
	}
	for _, j := range w.joined {
		if (j.behind || !j.started) && !w.oneIn(3) {
			w.run(j)
		}
	}
}

// add appends a step, after which the flows that are named must be as the world has them.
func (w *world) add(step Step, flows ...*flow) {
	for _, f := range w.flows {
		if spec := f.spec(); spec != f.written {
			step.Specs, f.written = append(step.Specs, File{f.name + ".yaml", spec}), spec
		}
	}
	for _, f := range flows {
		t := Target{Flow: f.name}
		for _, v := range f.table().Versions {
			t.Rows = append(t.Rows, v.Values)
		}
		if j := f.join; j != nil {
			j.restarting = j.restarting && len(t.Rows) == 0
			t.Replays = j.sinks && !j.restarting
			t.Aggregate, t.Groups = choose(j.aggregates, f.aggregate(), ""), f.groups()
		}
		step.Targets = append(step.Targets, t)
	}
	w.steps = append(w.steps, step)
}

// update works out a flow's target after a batch.
func (w *world) update(f *flow, traced bool) {
	if f.join != nil {
		f.versions = f.joinedHistory()
	} else {
		f.versions = f.history()
	}
	f.started, f.behind, f.untraced = true, false, false
	for _, j := range w.joined {
		if j.join.reads(f) {
			j.behind, j.untraced = true, j.untraced || !traced
		}
	}
}

func (w *world) feed(f *flow, size int) { w.apply(f, w.load(f, size)) }

func (w *world) apply(f *flow, loads ...load) {
	step := Step{Flow: f.name, Command: "run"}
	if f.events.snapshots {
		step.Args = []string{"--allow-deletes"}
	} else if w.oneIn(8) {
		step.Args = []string{"--transaction-rows", fmt.Sprint(1 + len(loads[0].events)/2)}
	}
	for _, l := range loads {
		if l.file.Text != "" {
			step.Files, f.events.loads = append(step.Files, l.file), append(f.events.loads, l)
		}
	}
	if len(step.Files) > 0 {
		w.update(f, true)
		w.add(step) // a wrong target would show in the joined flows
	}
}

// start gives each input its first batch.
func (w *world) start(j *join) {
	for _, s := range j.sources() {
		if !s.started {
			w.run(s.flow)
		}
	}
}

func (w *world) run(f *flow) {
	w.start(f.join)
	step := Step{Flow: f.name, Command: "run", Args: []string{"--json"}, Traced: f.started && f.behind && !f.untraced}
	if f.behind || !f.started {
		w.update(f, f.started)
	}
	w.add(step, f)
}

// undo takes the first batch only rarely, since little is left without it.
func (w *world) undo(f *flow) {
	loads := f.events.loads
	if len(loads) < 2 {
		return
	}
	i := choose(w.oneIn(10), 0, 1+w.IntN(len(loads)-1))
	step := Step{Flow: f.name, Command: "undo", Args: []string{"--yes"}, Undoes: loads[i].file.Name}
	f.events.loads = slices.Delete(loads, i, i+1)
	w.update(f, true)
	w.add(step, f)
}

func (w *world) forget(f *flow) {
	key := pick(w.dice, w.keysOf(f)...)
	if slices.Contains(f.events.forgotten, key) {
		return
	}
	f.events.forgotten = append(f.events.forgotten, key)
	w.update(f, true)
	erased := &Erasure{Value: w.mailOf(f, key), Flows: []string{f.name}}
	if strings.HasPrefix(key, codePrefix) {
		erased.Key = strings.Split(key, ",")
	}
	for _, j := range w.joined {
		if slices.Contains(erased.Flows, j.join.from.name) {
			erased.Flows = append(erased.Flows, j.name)
		}
	}
	step := Step{Flow: f.name, Command: "forget", Args: []string{"--yes", "--key=" + key}, Erased: erased}
	w.add(step, w.updateDownstream(f)...)
}

// updateDownstream returns a flow and the joined flows that read it, however indirectly.
func (w *world) updateDownstream(f *flow) []*flow {
	reached := []*flow{f}
	for _, j := range w.joined {
		if j.started && slices.ContainsFunc(reached, j.join.reads) {
			w.update(j, !j.untraced)
			reached = append(reached, j)
		}
	}
	return reached
}

func (w *world) migrateFeed(f *flow) {
	e := f.events
	if e.narrow && w.oneIn(2) {
		e.narrow = false
	}
	if w.changeOutput(&f.output); !f.scd1 && w.oneIn(2) {
		e.tracked = w.someColumns(3)
	}
	if !f.scd1 && w.oneIn(3) {
		e.inherited = w.someColumns(2)
	}
	if f.spec() != f.written {
		w.update(f, false)
		w.migrated(f)
	}
}

func (w *world) migrateJoined(f *flow) {
	before := f.join.sources()
	if w.oneIn(2) {
		w.changeOutput(&f.output)
	}
	if !w.oneIn(4) {
		w.changeJoin(f)
	}
	if f.started && f.spec() != f.written {
		w.start(f.join)
		w.update(f, false)
		if slices.ContainsFunc(before, func(s source) bool { return !f.join.reads(s.flow) }) {
			w.migrated(w.updateDownstream(f)...) // forget in that input would not reach them later
		} else {
			w.migrated(f)
		}
	}
}

func (w *world) home() string { return pick(w.dice, "", "", "state", "other") }

// move changes no row, though migrate also brings a joined flow up to date.
func (w *world) move(f *flow) {
	if !f.started {
		return
	}
	f.home = w.home()
	if f.behind {
		w.update(f, true)
	}
	w.add(Step{Flow: f.name, Command: "migrate", Args: []string{"--yes"}}, f)
}

// migrated takes the flow that was, and then any others that have changed with it.
func (w *world) migrated(flows ...*flow) {
	for _, j := range w.joined {
		j.join.restarting = true
	}
	w.add(Step{Flow: flows[0].name, Command: "migrate", Args: []string{"--yes"}}, flows...)
}

// reload often gives a flow as many batches as it had, so that their numbers alone do not show the change.
func (w *world) reload(f *flow) {
	loads := slices.Clone(f.events.loads)
	loads[w.IntN(len(loads))] = w.load(f, len(w.keysOf(f)))
	w.Shuffle(len(loads), func(a, b int) { loads[a], loads[b] = loads[b], loads[a] })
	if !slices.ContainsFunc(loads, func(l load) bool { return l.file.Text != "" }) {
		return
	}
	w.add(Step{Flow: f.name, Command: "reset", Args: []string{"--yes"}})
	f.events.loads = nil
	w.update(f, false)
	w.apply(f, loads...)
}

// rebuild is not for a flow with a dir sink, which refuses to begin again among its old files.
// Nor can one be reset that another reads.
func (w *world) rebuild(f *flow) {
	isRead := slices.ContainsFunc(w.joined, func(other *flow) bool { return other.join.reads(f) })
	if f.started && !f.join.sinks && !isRead {
		w.add(Step{Flow: f.name, Command: "reset", Args: []string{"--yes"}})
		f.started = false
		w.run(f)
	}
}
