package graphs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/script"
)

// world is the flows, and what has been done to them.
type world struct {
	dice
	clock clock
	ids   int // how many values a key's first column has

	flows, feeds, joined []*flow // each after its inputs
	files                int
	steps                []script.Step
	varied               bool
	erased               []string // the values that no table may have
}

func newWorld(d dice, varied bool) *world {
	w := &world{dice: d, clock: pick[clock](d, "bigint", "bigint", "date", "timestamp"), ids: pick(d, 4, 8, 16)}
	w.varied = varied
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
	case n < 4 && w.varied:
		w.runFolder()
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
func (w *world) add(step script.Step, flows ...*flow) {
	for _, f := range w.flows {
		if spec := f.spec(); spec != f.written {
			step.Files, f.written = append(step.Files, script.File{Name: f.file(), Text: spec}), spec
		}
	}
	for _, f := range flows {
		t := script.Target{Spec: f.file(), Tables: f.tables(), Absent: !f.started, Passing: f.passing, Loads: f.applied}
		if j := f.join; j != nil {
			if j.restarting = j.restarting && len(f.versions) == 0; j.sinks && !j.restarting {
				t.Sinks = []script.Sink{{Name: f.name}}
			}
		}
		step.Targets, f.passing, f.applied = append(step.Targets, t), nil, nil
	}
	step.Hidden = slices.Clip(w.erased)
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
	step := script.Step{Subject: f.file(), Command: "run"}
	if !f.events.snapshots && w.oneIn(8) {
		step.Args = []string{"--transaction-rows", fmt.Sprint(1 + len(loads[0].events)/2)}
	}
	for _, l := range loads {
		if l.lines > 0 {
			step.Inputs = append(step.Inputs, l.file)
			w.take(f, l)
		}
	}
	if len(step.Inputs) > 0 {
		w.add(step, f)
	}
}

func (w *world) take(f *flow, l load) {
	f.events.loads = append(f.events.loads, l)
	w.update(f, true)
	f.passing = append(f.passing, f.tables())
	f.applied = append(f.applied, script.Load{Name: l.file.Name, Events: model.Range{Min: l.lines, Max: l.lines}})
}

// runFolder lands a file for some of the feeds, and has one command run all flows.
func (w *world) runFolder() {
	step := script.Step{Subject: ".", Command: "run"}
	for _, f := range w.feeds {
		if l := w.load(f, 3); l.lines > 0 && !w.oneIn(4) {
			step.Inbox = append(step.Inbox, script.File{Name: f.inbox() + l.file.Name, Text: l.file.Text})
			w.take(f, l)
		}
	}
	for _, f := range w.joined {
		if f.behind || !f.started {
			w.update(f, f.started)
		}
	}
	w.add(step, w.flows...)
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
	step := script.Step{Subject: f.file(), Command: "run", Args: []string{"--json"}}
	step.Traced = f.started && f.behind && !f.untraced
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
	step := script.Step{Subject: f.file(), Command: "undo", Args: []string{"--yes"}}
	step.Undoes = []string{loads[i].file.Name}
	f.events.loads = slices.Delete(loads, i, i+1)
	w.update(f, true)
	w.add(step, f)
}

func (w *world) forget(f *flow) {
	key := pick(w.dice, w.keysOf(f)...)
	if slices.Contains(f.events.forgotten, key) {
		return
	}
	for _, j := range w.updateDownstream(f)[1:] { // which forget does first
		j.passing = append(j.passing, j.tables())
	}
	f.events.forgotten, w.erased = append(f.events.forgotten, key), append(w.erased, w.mailOf(f, key))
	w.update(f, true)
	erased := &script.Erasure{Key: strings.Split(key, ","), Flows: []string{f.name}}
	for _, j := range w.joined {
		if slices.Contains(erased.Flows, j.join.from.name) {
			erased.Flows = append(erased.Flows, j.name)
		}
	}
	step := script.Step{Subject: f.file(), Command: "forget", Args: []string{"--yes", "--key=" + key}}
	if strings.HasPrefix(key, codePrefix) { // nothing else looks like it
		step.Erased = erased
	}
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
	w.add(script.Step{Subject: f.file(), Command: "migrate", Args: []string{"--yes"}}, f)
}

// migrated takes the flow that was, and then any others that have changed with it.
func (w *world) migrated(flows ...*flow) {
	for _, j := range w.joined {
		j.join.restarting = true
	}
	w.add(script.Step{Subject: flows[0].file(), Command: "migrate", Args: []string{"--yes"}}, flows...)
}

// reload often gives a flow as many batches as it had, so that their numbers alone do not show the change.
func (w *world) reload(f *flow) {
	loads := slices.Clone(f.events.loads)
	loads[w.IntN(len(loads))] = w.load(f, len(w.keysOf(f)))
	w.Shuffle(len(loads), func(a, b int) { loads[a], loads[b] = loads[b], loads[a] })
	if !slices.ContainsFunc(loads, func(l load) bool { return l.lines > 0 }) {
		return
	}
	w.reset(f)
	f.events.loads = nil
	w.update(f, false)
	w.apply(f, loads...)
}

// rebuild is not for a flow with a dir sink, which refuses to begin again among its old files.
// Nor can one be reset that another reads.
func (w *world) rebuild(f *flow) {
	isRead := slices.ContainsFunc(w.joined, func(other *flow) bool { return other.join.reads(f) })
	if f.started && !f.join.sinks && !isRead {
		w.reset(f)
		w.run(f)
	}
}

func (w *world) reset(f *flow) {
	f.started, f.versions = false, nil
	w.add(script.Step{Subject: f.file(), Command: "reset", Args: []string{"--yes"}}, f)
}
