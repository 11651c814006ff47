package scenario

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/script"
)

// The options of a run.
const (
	split        = "split"         // into three transactions
	dryRunFirst  = "dry run first" // which must print the same counts, and change nothing
	again        = "--again"
	changeColumn = "change column" // the column extra goes to its next stage
)

type lineKind int

const (
	upsertLine lineKind = iota
	deleteLine
	truncateLine
	skippedLine
	badLine
	keyChangeLine // an upsert that also ends the next key
	conflictLine  // an upsert that differs from one with its key and sequence
)

// line is a row of input as drawn. What the flow does not have, such as a time, is ignored.
type line struct {
	kind                         lineKind
	file                         int
	key, sequence, ordinal, time int
	values                       model.Row
}

// batch is a file, and what it means.
type batch struct {
	text      string
	events    []model.Event
	snapshots []model.Snapshot
	version   int64 // of the file, unless its rows have their own
	counts    model.Counts
	refusal   string // what it is refused with, unless its bad rows are quarantined
}

const badValue = "not spent" // without the space it would be a decimal in base64

func (w *world) run(a action) {
	if a.has(changeColumn) && w.started && w.extra < extraRetired && !w.hasFixedColumns() {
		w.extra++
		// A refused batch would leave the change to the next command.
		listed := map[[2]int]bool{}
		a.lines = slices.DeleteFunc(slices.Clone(a.lines), func(l line) bool {
			repeats := w.format == snapshots && listed[[2]int{l.key, l.sequence}]
			listed[[2]int{l.key, l.sequence}] = true
			return l.kind == conflictLine || (l.kind == badLine || repeats) && !w.has(quarantine)
		})
	}
	before := *w
	step := script.Step{Command: "run", Args: []string{"--json"}, Targets: []script.Target{{}}}
	if a.has(again) && !w.isStream() {
		step.Args, w.unreplayable = append(step.Args, again), true
	}
	switch {
	case w.format == snapshots:
		step.Args = append(step.Args, "--allow-empty", "--replace")
		if !w.has(spelledOut) {
			step.Args = append(step.Args, "--allow-deletes")
		}
		if !w.has(versionFrom) {
			step.Args = append(step.Args, "--at", w.sequenceText(int64(a.number)))
		}
		b := w.snapshotBatch(a)
		if b.text == "" && w.has(inTable) && w.has(versionFrom) { // which makes no batch
			return
		}
		w.apply(&step, b, a.has(split))
	case w.isStream():
		b := w.feedBatch(slices.Clone(a.lines))
		if b.text == "" {
			return
		}
		if w.apply(&step, b, a.has(split)); step.Refusal != "" {
			return
		}
	default:
		for file := 0; file < 2 && step.Refusal == ""; file++ {
			w.apply(&step, w.feedBatch(slices.DeleteFunc(slices.Clone(a.lines),
				func(l line) bool { return l.file != file })), a.has(split))
		}
	}
	step.Reapplies = step.Has(again) || a.has(split) && (w.has(inTable) || w.has(inTopic))
	step.Once = step.Has(again) && w.has(lastWins) && len(step.Inputs) > 1
	w.send(&step)
	if a.has(split) {
		step.Args = append(step.Args, "--transaction-rows", strconv.Itoa(1+len(a.lines)/3))
	} else if a.has(dryRunFirst) && step.Refusal == "" {
		w.add(dryRun(step, before.target()))
		step.SQL, step.SourceSQL, step.Messages = nil, nil, nil
	}
	w.record(step)
}

func dryRun(step script.Step, before script.Target) script.Step {
	step.Args, step.Targets = append(slices.Clone(step.Args), "--dry-run"), []script.Target{before}
	step.Summaries = slices.Clone(step.Summaries)
	for i, s := range step.Summaries {
		step.Summaries[i].Status = strings.Replace(s.Status, "applied", "dry-run", 1)
	}
	return step
}

// apply gives a batch to the model, and adds its file and its outcome to a step.
func (w *world) apply(step *script.Step, b batch, isSplit bool) {
	if b.text == "" && len(step.Inputs) > 0 {
		return
	}
	t := &step.Targets[0]
	if len(t.Loads) > 0 {
		t.Passing = append(t.Passing, w.tables())
	}
	in := load{file: w.file(len(step.Inputs), b.text), renamed: w.has(renamed), version: b.version}
	in.snapshots = slices.DeleteFunc(b.snapshots, func(s model.Snapshot) bool { return s.Version < w.horizon })
	step.Inputs = append(step.Inputs, in.file)
	if step.Summaries == nil {
		step.Summaries = []script.Summary{}
	}
	if !step.Has(again) && w.isKnown(in) {
		step.Summaries = append(step.Summaries, script.Summary{Status: "skipped"})
		if w.has(inTable) && w.hasParts() { // it may instead be applied, with nothing to apply
			step.Summaries = nil
		}
		return
	}
	if b.counts["quarantined"].Min > 0 && !w.has(quarantine) {
		step.Refusal = cmp.Or(b.refusal, badValue)
		if w.has(secret) && step.Refusal == badValue {
			step.Refusal = "(hidden)"
		}
		return
	}
	before, earlier, loads := w.mustHistory(), w.events, w.loads
	in.events = w.takenEvents(b)
	w.setLoads(append(slices.Clip(loads), in))
	after, err := w.history()
	if err != nil {
		w.setLoads(loads)
		step.Refusal = `differ in "name"`
		return
	}
	if w.format != snapshots {
		maps.Copy(b.counts, w.model().CountEvents(earlier, w.events[len(earlier):]))
	}
	maps.Copy(b.counts, w.model().CountVersions(before, after))
	if isSplit && !w.has(scd1) {
		allowForSplit(b.counts, w.model(), before, after)
	}
	w.started, step.Summaries = true, append(step.Summaries, script.Summary{Status: "applied", Counts: b.counts})
	t.Loads = append(t.Loads, script.Load{Name: in.file.Name, Events: b.counts["events"]})
}

// allowForSplit widens opened and closed. Each transaction keeps its own count from going
// below 0, so a key that loses versions may not be set against one that gains them.
func allowForSplit(counts model.Counts, m model.Flow, before, after []model.Version) {
	byKey := map[string][2][]model.Version{}
	for i, history := range [][]model.Version{before, after} {
		for _, v := range history {
			both := byKey[v.Key]
			both[i] = append(both[i], v)
			byKey[v.Key] = both
		}
	}
	for _, name := range []string{"opened", "closed"} {
		most := 0
		for _, both := range byKey {
			most += m.CountVersions(both[0], both[1])[name].Max
		}
		counts[name] = model.Range{Min: counts[name].Min, Max: most}
	}
}

func (w *world) takenEvents(b batch) (taken []model.Event) {
	for _, e := range b.events {
		switch {
		case slices.Contains(w.forgotten, e.Key):
			b.counts.Add("forgotten", 1, 1)
		case e.Sequence[0] < w.horizon:
			b.counts.Add("too_old", 1, 1)
			w.unreplayable = true
		default:
			taken = append(taken, e)
		}
	}
	return taken
}

// values returns what a line says of the columns that the flow reads.
func (w *world) values(l line) model.Row {
	values := maps.Clone(l.values)
	if !w.has(absentFields) {
		maps.DeleteFunc(values, isAbsent)
	}
	if !w.readsExtra() {
		delete(values, "extra")
	}
	if name, present := values["name"]; present && name == "" && w.carrier().NoEmptyText {
		values["name"] = "Bo"
	}
	if w.has(storedSequence) {
		values["seq"] = w.sequenceText(int64(l.sequence))
	}
	if l.kind == badLine {
		values["spend"] = badValue
	}
	return values
}

func isAbsent(_, text string) bool { return text == model.Absent }

func (w *world) snapshotBatch(a action) batch {
	b := batch{
		version: choose(w.has(versionFrom), 0, int64(a.number)), counts: model.Counts{"events": {}, "quarantined": {}},
	}
	partOf := func(version int64, scope string) model.Snapshot {
		i := slices.IndexFunc(b.snapshots, func(s model.Snapshot) bool {
			return s.Version == version && s.Scope == scope
		})
		if i < 0 {
			i, b.snapshots = len(b.snapshots), append(b.snapshots,
				model.Snapshot{Version: version, Scope: scope, Rows: map[string]model.Row{}, Times: map[string]int64{}})
		}
		return b.snapshots[i]
	}
	if !w.hasParts() {
		partOf(b.version, "")
	}
	replaces := !w.hasParts() && slices.ContainsFunc(w.snapshots, func(s model.Snapshot) bool {
		return s.Version == b.version
	})
	for _, l := range a.lines {
		m := message{
			Event: model.Event{
				Key: w.key(l.key), Sequence: []int64{int64(l.sequence)}, Time: int64(l.time), Values: w.values(l),
			},
		}
		bad := slices.ContainsFunc(a.lines, func(other line) bool {
			differs := other.kind == badLine || !maps.Equal(w.values(other), m.Values) ||
				w.has(validTime) && other.time != l.time
			return other.key == l.key && other.sequence == l.sequence && differs
		})
		// Under scd 1, what a bad row leaves of a replaced snapshot depends on which events are still stored.
		if bad && replaces && w.has(scd1) || l.sequence != a.number && !w.has(versionFrom) {
			continue
		}
		b.text += w.format.write(w.flow, m) + "\n"
		b.counts.Add("events", 1, 1)
		s := partOf(m.Sequence[0], w.scopeOf(m.Key))
		s.Rows[m.Key], s.Times[m.Key] = m.Values, m.Time
		if bad {
			s.Rows[m.Key] = nil
			b.counts.Add("quarantined", 1, 1)
		}
	}
	b.refusal = choose(strings.Contains(b.text, badValue), badValue, "twice, with different values")
	return b
}

func (w *world) feedBatch(lines []line) batch {
	b := batch{counts: model.Counts{"events": {}, "skipped": {}, "quarantined": {}, "forgotten": {}, "too_old": {}}}
	// Conflicts come last, when the events that they tie with are known.
	isConflict := func(l line) int { return choose(l.kind == conflictLine, 1, 0) }
	slices.SortStableFunc(lines, func(a, b line) int { return isConflict(a) - isConflict(b) })
	for _, l := range lines {
		m, usable := w.message(l, slices.Concat(w.events, b.events))
		if !usable {
			continue
		}
		b.text += w.format.write(w.flow, m) + "\n"
		b.counts.Add("events", 1, 1)
		switch {
		case m.skipped:
			b.counts.Add("skipped", 1, 1)
		case l.kind == badLine:
			b.counts.Add("quarantined", 1, 1)
		case m.oldKey != "":
			b.counts.Add("events", 0, 1) // it is one row, and two events
			b.events = append(b.events,
				model.Event{Action: model.Delete, Key: m.oldKey, Sequence: m.Sequence, Time: m.Time})
			if m.lacking {
				b.counts.Add("quarantined", 1, 1)
			} else {
				b.events = append(b.events, m.Event)
			}
		default:
			b.events = append(b.events, m.Event)
		}
	}
	return b
}

// message makes a line fit the flow and the events before it, or reports that it cannot.
func (w *world) message(l line, earlier []model.Event) (m message, usable bool) {
	m.Event = model.Event{
		Key: w.key(l.key), Sequence: []int64{int64(l.sequence)}, Time: int64(l.time), Values: w.values(l),
	}
	switch l.kind {
	case deleteLine:
		m.Action = model.Delete
	case truncateLine:
		m.Action, m.Key = model.Truncate, ""
	case skippedLine:
		m.skipped = w.has(skips)
	}
	switch {
	case w.format.rereads && l.kind == upsertLine && (l.key+l.time)%4 == 0:
		m.Sequence, m.Reread = append(m.Sequence, rereadOrdinal), true
	case w.format.deletesFirst:
		m.Sequence = append(m.Sequence, choose[int64](m.Action == model.Upsert, 1, 0))
	case w.has(twoColumnOrder):
		m.Sequence = append(m.Sequence, int64(firstOrdinal+l.ordinal))
	case w.isEnvelope():
		m.Sequence = append(m.Sequence, firstOrdinal)
	}
	if m.Action == model.Truncate {
		return m, w.has(truncates)
	}
	if !m.skipped && l.kind != badLine && !w.fitTie(&m.Event, l.kind == conflictLine, earlier) {
		return m, false
	}
	lacking := w.has(unavailable) && (m.Values["name"] == placeholder || m.Values["city"] == placeholder)
	if l.kind == keyChangeLine && w.format.keyChanges && (!lacking || w.has(quarantine)) {
		m.oldKey, m.lacking = w.key(l.key+1), lacking
	}
	return m, true
}

// fitTie gives an upsert the values of an earlier one with its key and sequence, so that the two do not
// refuse the batch, or with conflict set makes them differ. It reports whether the outcome is well defined.
func (w *world) fitTie(e *model.Event, conflict bool, earlier []model.Event) bool {
	m, deleted := w.model(), false
	var upserts []model.Event
	for _, other := range earlier {
		if other.Key != e.Key || !slices.Equal(other.Sequence, e.Sequence) {
			continue
		}
		if m.Filter(other).Action == model.Upsert {
			upserts = append(upserts, other)
		} else {
			deleted = true
		}
	}
	switch {
	case m.Filter(*e).Action != model.Upsert || len(upserts) == 0:
		return true
	case !w.readsExtra() && slices.ContainsFunc(upserts, func(other model.Event) bool {
		return other.Values["extra"] != ""
	}):
		return false // whether the retired value stays depends on which of the two is kept
	case m.LastWins:
		return true
	}
	e.Values = upserts[0].Values
	if !conflict {
		return true
	}
	e.Values = maps.Clone(e.Values)
	e.Values["name"] = "Cy"
	// An upsert that lost to a delete is not kept, so a conflict with it goes unseen. And scd 1 refuses a
	// superseded tie from which any value is inherited, while the model asks that it be one that differs.
	_, err := m.History(append(earlier, *e))
	return (!deleted || w.has(upsertWins)) &&
		(err != nil || len(m.IgnoreNull) == 0 && m.Unavailable == "" && !w.has(absentFields))
}
