package story

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/model"
)

// drawRow changes little from the row before, so that runs form.
func (w *world) drawRow(before model.Row) model.Row {
	const null = "NULL"
	gap := choose(w.unavailable, placeholder, null)
	row := model.Row{}
	for _, column := range [][]string{
		{"name", "Ann", "Ann ", "", null, gap}, {"city", "a", "a", "A", "b", null, gap},
		{"spend", "1.10", "-0.35", "999999.99", null}, {"weight", "0.25", "-1.5", "1024", null}, {"extra", "7", null},
	} {
		text, present := before[column[0]]
		if before == nil || w.oneIn(4) {
			text = pick(w, column[1:]...)
			present = text != null
		}
		if present && (column[0] != "extra" || w.readsExtra()) {
			row[column[0]] = text
		}
	}
	return row
}

func (w *world) keyRow(key string) model.Row {
	row := model.Row{}
	for i, part := range strings.Split(key, ",") {
		row[w.keyColumns[i]] = part
	}
	return row
}

func jsonLine(fields model.Row) string {
	text, _ := json.Marshal(fields) // a map of strings always can be
	return string(text) + "\n"
}

func (w *world) eventLine(e model.Event) string {
	fields := model.Row{"op": [...]string{"U", "D", "T"}[e.Action], "seq": w.sequenceText(e.Sequence[0])}
	if e.Action != model.Truncate {
		maps.Copy(fields, w.keyRow(e.Key))
	}
	if w.twoParts {
		fields["part"] = [...]string{"9", "10"}[e.Sequence[1]-9]
	}
	if w.timed {
		fields["at"] = w.intervalText(e.Time)
	}
	if maps.Copy(fields, e.Values); !w.readsExtra() {
		delete(fields, "extra")
	}
	return jsonLine(fields)
}

func (w *world) drawEvent() model.Event {
	e := model.Event{Key: pick(w, w.keys...), Sequence: []int64{int64(1 + w.below(lastSequence))}}
	if w.twoParts {
		e.Sequence = append(e.Sequence, int64(9+w.below(2)))
	}
	if w.timed {
		e.Time = e.Sequence[0] + int64(w.below(4))
	}
	switch {
	case w.truncates && w.oneIn(12):
		e.Action, e.Key = model.Truncate, ""
	case w.oneIn(6):
		e.Action = model.Delete
	case len(w.sent) == 0:
		e.Values = w.drawRow(nil)
	default:
		e.Values = w.drawRow(w.sent[len(w.sent)-1].Values)
	}
	return e
}

func ties(e model.Event, action model.Action) func(model.Event) bool {
	return func(other model.Event) bool {
		return other.Action == action && other.Key == e.Key && slices.Equal(other.Sequence, e.Sequence)
	}
}

// send adds an event to a batch: a new one, or one that was sent before.
func (w *world) send(step *Step) {
	e := w.drawEvent()
	if len(w.sent) > 0 && w.oneIn(6) {
		e = pick(w, w.sent...)
	}
	if i := slices.IndexFunc(w.sent, ties(e, model.Upsert)); i >= 0 && e.Action == model.Upsert {
		hadExtra := func(other model.Event) bool { return ties(e, model.Upsert)(other) && other.Values["extra"] != "" }
		if w.extra == retired && slices.ContainsFunc(w.sent, hadExtra) {
			return // whether the retired value stays depends on which of the two is kept
		}
		if !w.lastWins {
			e.Values = w.sent[i].Values
		}
	}
	w.sent, step.Input = append(w.sent, e), step.Input+w.eventLine(e)
	switch {
	case slices.Contains(w.forgotten, e.Key):
		step.Forgotten++
	case e.Sequence[0] >= w.horizon:
		w.events = append(w.events, e)
	default:
		step.TooOld++
	}
}

// conflict sends a good event and an upsert that contradicts a stored one.
func (w *world) conflict() {
	if len(w.events) == 0 {
		return
	}
	e, m := pick(w, w.events...), w.model()
	if e.Action != model.Upsert || e.Sequence[0] < w.horizon || slices.Contains(w.forgotten, e.Key) || slices.ContainsFunc(w.events, ties(e, model.Delete)) {
		return
	}
	e.Values = maps.Clone(e.Values)
	e.Values["name"] = "Cy"
	if _, err := m.History(append(slices.Clone(w.events), e)); err == nil {
		return
	}
	good := w.drawEvent()
	good.Action, good.Key, good.Sequence[0] = model.Upsert, choose(w.textKey, "z", "26")+choose(len(w.keyColumns) > 1, ",1", ""), lastSequence
	step := w.run()
	step.Input, step.Refusal = w.eventLine(good)+w.eventLine(e), `differ in "name"`
	w.record(step)
}

func (w *world) snapshot(step *Step) {
	s := model.Snapshot{Version: int64(1 + w.below(lastSequence)), Rows: map[string]model.Row{}}
	var like model.Snapshot
	if len(w.snapshots) > 0 {
		like = pick(w, w.snapshots...)
	}
	replaces := slices.ContainsFunc(w.snapshots, func(other model.Snapshot) bool { return other.Version == s.Version })
	for _, key := range w.keys {
		fields := w.keyRow(key)
		switch {
		case w.oneIn(5):
			continue
		case !replaces && w.oneIn(8):
			s.Rows[key], fields["spend"] = nil, "much"
		case like.Rows[key] != nil && like.Rows[key]["extra"] == "" && w.oneIn(2):
			s.Rows[key] = like.Rows[key]
		default:
			s.Rows[key] = w.drawRow(like.Rows[key])
		}
		maps.Copy(fields, s.Rows[key])
		step.Input += jsonLine(fields)
	}
	step.Args = append(step.Args, "--allow-empty", "--replace", "--at", w.sequenceText(s.Version))
	if s.Version >= w.horizon {
		w.snapshots = append(w.snapshots, s)
	}
}
