package scenario

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/script"
)

// migrate switches each feature that the action names, if it can change now.
func (w *world) migrate(a action) {
	if !w.started {
		return
	}
	old := w.flow
	w.features = slices.Clone(w.features)
	for _, name := range a.options {
		switch i := slices.Index(w.features, name); {
		case !featureNamed(name).canChange(w):
		case i >= 0:
			w.features = slices.Delete(w.features, i, i+1)
		default:
			w.features = append(w.features, name)
		}
	}
	recomputes := !slices.Equal(old.trackedColumns(), w.trackedColumns()) ||
		!slices.Equal(old.columnsWith(asBefore), w.columnsWith(asBefore))
	if recomputes || w.has(markers) && !old.has(markers) {
		w.past = nil
	}
	step := script.Step{Command: "migrate", Args: []string{"--yes"}}
	if was, now := old.withNames("weight"), w.withNames("weight"); was != now {
		step.Args = append(step.Args, "--rename", was+"="+now)
	}
	w.restarting = map[string]bool{}
	for _, sink := range w.sinks() {
		w.restarting[sink.Name] = true
	}
	w.record(step)
}

// canRecompute reports whether every event of the past is still stored.
func (w *world) canRecompute() bool { return !w.has(scd1) && w.horizon == 0 }

// canChangeAsBefore reports whether the stored events say enough to turn ignore_null_updates on or off for a column.
// Where nothing inherits, an upsert that failed the filter is stored as a delete.
// And a gap does not tell whether a NULL left it.
func (w *world) canChangeAsBefore(column string) bool {
	without := w.flow
	without.features = slices.DeleteFunc(slices.Clone(w.features), func(name string) bool {
		return name == asBefore+column
	})
	filtered := w.has(filter) && !without.inherits()
	hasPlaceholder := (w.has(unavailable) || w.format.envelope == "debezium") && (column == "name" || column == "city")
	twoKindsOfGap := (hasPlaceholder || w.has(absentFields)) && w.has(asBefore+column)
	return w.canRecompute() && !filtered && !twoKindsOfGap
}

func (w *world) compact(a action) {
	before := int64(a.number)
	reaches := func(e model.Event) bool { return e.Sequence[0] >= before && !slices.Contains(w.forgotten, e.Key) }
	isAmongEvents := slices.ContainsFunc(w.events, reaches) ||
		slices.ContainsFunc(w.snapshots, func(s model.Snapshot) bool { return s.Version >= before })
	if w.started && before >= w.horizon && isAmongEvents {
		w.horizon, w.past, w.loads = before, nil, slices.Clone(w.loads)
		for i := range w.loads {
			w.loads[i].compacted = true
		}
		args := []string{"--yes", "--before", w.format.position(w.flow, before)}
		w.record(script.Step{Command: "compact", Args: args})
	}
}

func (w *world) forget(a action) {
	if key := w.key(a.number); w.started {
		w.forgotten = append(w.forgotten, key)
		w.record(script.Step{Command: "forget", Args: []string{"--yes", "--key=" + key}})
	}
}

// reset leaves the forgotten keys, unless it is told to drop all.
func (w *world) reset(a action) {
	// A dir sink refuses to begin again among its old files, and a topic would bring back what was undone.
	if !w.started || w.has(sinks) || w.hadSinks || w.has(inTopic) {
		return
	}
	step, forgotten := script.Step{Command: "reset", Args: []string{"--yes"}}, w.forgotten
	if a.has(resetAll) {
		step.Args, forgotten = append(step.Args, resetAll), nil
	}
	if w.has(inTable) {
		w.inSource(&step, "DELETE FROM "+sourceTable)
	}
	*w = world{flow: w.flow, steps: w.steps, written: w.written, hasTable: w.hasTable, forgotten: forgotten}
	w.extra = choose(w.readsExtra(), w.extra, extraAbsent)
	w.record(step)
}

const resetAll = "--all"

// verify is given the whole feed, if the files hold just the events that count, and the present spec can read them.
func (w *world) verify(action) {
	if !w.started {
		return
	}
	step := script.Step{Command: "verify"}
	replays := !w.adopted && !w.unreplayable && w.extra == extraAbsent && w.format != snapshots && !w.isStream()
	for _, l := range w.loads {
		if !l.undone {
			step.Inputs, replays = append(step.Inputs, l.file), replays && l.renamed == w.has(renamed)
		}
	}
	if !replays {
		step.Inputs = nil
	}
	w.record(step)
}

// adopt makes an old history from the action's lines, which are in order of key and sequence.
func (w *world) adopt(a action) {
	if w.format != snapshots && (w.has(scd1) || w.has(validTime)) {
		return
	}
	var events []model.Event
	for _, l := range a.lines {
		e := w.adoptedEvent(l)
		if last := len(events) - 1; e.Action == model.Upsert ||
			last >= 0 && events[last].Key == e.Key && events[last].Action == model.Upsert {
			events = append(events, e)
		}
	}
	if len(events) == 0 {
		return
	}
	w.started, w.adopted = true, true
	if w.format == snapshots {
		w.setLoads([]load{{version: -1, snapshots: w.adoptedSnapshots(events)}})
	} else {
		w.setLoads([]load{{events: events}})
	}
	args := []string{"--yes", "--table", oldTable, "--inclusive-ends=false", "--open-end", w.intervalText(farFuture)}
	w.record(script.Step{
		SQL: w.oldTable(events), Command: "adopt", Args: args, Already: "has batches already",
		Targets: []script.Target{{Loads: []script.Load{{Events: model.Range{Max: math.MaxInt}}}}},
	})
}

const oldTable = "old" + script.UserTable

func (w *world) adoptedEvent(l line) model.Event {
	e := model.Event{
		Action: choose(l.kind == deleteLine, model.Delete, model.Upsert), Key: w.key(l.key), Time: int64(l.sequence),
	}
	// An adopted version comes before every real event of its time, and before every change-capture message.
	switch {
	case w.isEnvelope():
		e.Sequence = []int64{-1, e.Time}
	case w.has(twoColumnOrder):
		e.Sequence = []int64{e.Time, math.MinInt32}
	default:
		e.Sequence = []int64{e.Time}
	}
	// adopt neither filters nor fills rows, so these have no gaps and pass the filter.
	e.Values = model.Row{"spend": "1.10", "weight": "0.25"}
	values := w.values(l)
	maps.DeleteFunc(values, isAbsent)
	maps.Copy(e.Values, values)
	e.Values["name"], e.Values["city"] = choose(l.values["name"] == "", "", "Ann"), "a"
	return e
}

// adoptedSnapshots groups the events by their time and scope.
func (w *world) adoptedSnapshots(events []model.Event) (all []model.Snapshot) {
	for _, e := range events {
		scope := w.scopeOf(e.Key)
		i := slices.IndexFunc(all, func(s model.Snapshot) bool { return s.Version == e.Time && s.Scope == scope })
		if i < 0 {
			i = len(all)
			all = append(all, model.Snapshot{
				Version: e.Time, Scope: scope, Adopted: true, Rows: map[string]model.Row{}, Times: map[string]int64{},
			})
		}
		all[i].Rows[e.Key], all[i].Times[e.Key] = choose(e.Action == model.Delete, nil, e.Values), e.Time
	}
	return all
}

// oldTable returns the SQL that makes the history to adopt. Its columns are text, which every engine spells alike.
func (w *world) oldTable(events []model.Event) []string {
	columns := slices.Concat(slices.Sorted(maps.Keys(w.keyRow(events[0].Key))), valueColumns,
		[]string{"label", "tag", "valid_from", "valid_to"})
	var rows []string
	for i, e := range events {
		if e.Action == model.Delete {
			continue
		}
		row := w.keyRow(e.Key)
		maps.Copy(row, e.Values)
		label(row)
		row["valid_from"], row["tag"] = w.intervalText(e.Time), tagOf(e.Key)
		if i+1 < len(events) && events[i+1].Key == e.Key {
			row["valid_to"] = w.intervalText(events[i+1].Time)
		}
		var cells []string
		for _, column := range columns {
			text, present := row[column]
			cells = append(cells, choose(present, "'"+text+"'", "NULL"))
		}
		rows = append(rows, "("+strings.Join(cells, ", ")+")")
	}
	return []string{
		fmt.Sprintf("CREATE TABLE %s (%s VARCHAR(30))", oldTable, strings.Join(columns, " VARCHAR(30), ")),
		"INSERT INTO " + oldTable + " VALUES " + strings.Join(rows, ", "),
	}
}
