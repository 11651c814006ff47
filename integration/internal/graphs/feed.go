package graphs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/carrier"
	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/script"
)

// feed is the rest of a flow of events, and all that it has been told.
type feed struct {
	snapshots, timed, truncates, varchars bool
	narrow                                bool // its numbers are int, until a migration widens them
	tracked, inherited                    []string
	format                                carrier.Format
	hasInbox                              bool // its source.files is a folder
	after                                 string

	loads     []load
	forgotten []string
	usual     map[string]model.Row // by key, the row from which the next differs little
	taken     map[string]bool      // each key and sequence that was drawn, since a tie could refuse a batch
}

// load is a batch that is applied, and not undone.
type load struct {
	file     script.File
	lines    int
	events   []model.Event
	snapshot []model.Snapshot
}

// A value of the column mail tells whose it is.
var feedColumns = []column{
	{"mail", word}, {"name", word}, {"ref", number}, {"code", code}, {"zone", zone}, {"day", moment},
}

func (w *world) newFeed() *flow {
	f := w.newFlow("feed")
	f.scd1, f.columns, f.keys = w.oneIn(4), feedColumns, []column{{"id", pick(w.dice, number, number, code)}}
	if w.oneIn(4) {
		f.keys = append(f.keys, column{"region", zone})
	}
	f.events = &feed{
		snapshots: w.oneIn(5), varchars: w.oneIn(2), narrow: w.oneIn(3), tracked: w.someColumns(4),
		usual: map[string]model.Row{}, taken: map[string]bool{}, format: carrier.Lines, hasInbox: w.varied,
	}
	if w.varied && w.oneIn(2) {
		f.events.format = pick(w.dice, carrier.Others...)
	}
	if w.varied && len(w.feeds) > 0 && w.oneIn(2) {
		f.events.after = w.feeds[0].file()
	}
	if e := f.events; !e.snapshots {
		e.timed, e.truncates = w.oneIn(2), w.oneIn(3)
	}
	if w.oneIn(3) {
		f.events.inherited = w.someColumns(2)
	}
	return f
}

// someColumns leaves each out with a chance of one in n.
func (w *world) someColumns(n int) (names []string) {
	for _, c := range feedColumns {
		if !w.oneIn(n) {
			names = append(names, c.name)
		}
	}
	return names
}

func (f *flow) writeFeed(l *lines) {
	e := f.events
	whole, text := choose(e.narrow, "int", "bigint"), choose(e.varchars, "varchar(30)", "text")
	types := map[kind]string{
		number: whole, zone: "int", code: text, word: text, moment: choose(f.clock == "bigint", whole, string(f.clock)),
	}
	l.add(true, "scd: %d\nkeys: %s\ncolumns:", choose(f.scd1, 1, 2), choose(len(f.keys) > 1, "[id, region]", "id"))
	for _, c := range slices.Concat(f.keys, f.columns, []column{{"seq", moment}}) {
		l.add(true, "  %s: %s", c.name, types[c.kind])
	}
	l.add(!e.snapshots, "  at: %s\n  op: text\nexcept: [seq, at, op]\nsequence_by: seq\ndelete_when: op = 'D'",
		types[moment])
	l.add(e.snapshots || e.hasInbox, "source:")
	l.add(e.snapshots, "  snapshots: true\n  version_from: seq\n  max_deletes: 100%%")
	l.add(e.hasInbox, "  files: %s*", f.inbox())
	for _, setting := range e.format.Settings {
		l.add(true, "  %s", setting)
	}
	l.add(e.after != "", "after: %s", e.after)
	l.add(e.timed, "valid_time: at")
	l.add(e.truncates, "truncate_when: op = 'T'")
	l.add(!f.scd1, "track: [%s]", strings.Join(e.tracked, ", "))
	l.add(len(e.inherited) > 0, "ignore_null_updates: [%s]", strings.Join(e.inherited, ", "))
}

func (f *flow) inbox() string { return "in/" + f.name + "/" }

func (f *flow) history() []model.Version {
	e := f.events
	m := model.Flow{
		SCD1: f.scd1, Tracked: e.tracked, IgnoreNull: e.inherited, Inherits: len(e.inherited) > 0, Timed: e.timed,
		Snapshots: e.snapshots, Days: f.clock == "date", Markers: f.markers && !f.scd1,
	}
	for _, c := range f.columns {
		m.Stored = append(m.Stored, c.name)
	}
	var events []model.Event
	var snapshots []model.Snapshot
	for _, l := range e.loads {
		events, snapshots = append(events, l.events...), append(snapshots, l.snapshot...)
	}
	history, err := m.History(slices.DeleteFunc(append(events, m.Events(snapshots)...), func(event model.Event) bool {
		return slices.Contains(e.forgotten, event.Key)
	}))
	if err != nil {
		panic(fmt.Sprint("the scenario has drawn a tie: ", err))
	}
	return history
}

func (w *world) keysOf(f *flow) (keys []string) {
	for n := range w.ids {
		id := choose(f.keys[0].kind == code, codeOf(n), fmt.Sprint(n))
		keys = append(keys, choose(len(f.keys) > 1, []string{id + ",0", id + ",1"}, []string{id})...)
	}
	return keys
}

func (w *world) mailOf(f *flow, key string) string {
	return fmt.Sprintf("(%s#%d)", f.name, slices.Index(w.keysOf(f), key))
}

// row draws a key's next row.
func (w *world) row(f *flow, key string) model.Row {
	usual, row := f.events.usual[key], model.Row{}
	maps.Copy(row, usual)
	for _, c := range f.columns {
		switch {
		case usual != nil && !w.oneIn(3):
		case w.oneIn(choose(slices.Contains(f.events.inherited, c.name), 3, 8)):
			delete(row, c.name)
		case c.name == "mail":
			row[c.name] = w.mailOf(f, key) + pick(w.dice, "x", "y")
		default:
			row[c.name] = cmp.Or(w.value(c.kind), choose(f.events.format.NoEmptyText, "Cy", ""))
		}
	}
	f.events.usual[key] = row
	return row
}

// sequence draws one that the key has not had, or 0 if it finds none. It is most often late.
func (w *world) sequence(f *flow, key string) int64 {
	for range lastTime {
		n := 1 + w.Int64N(lastTime)
		if id := fmt.Sprint(key, "@", n); !f.events.taken[id] {
			f.events.taken[id] = true
			return n
		}
	}
	return 0
}

// load draws a batch that changes about so many rows. It may be empty.
func (w *world) load(f *flow, size int) load {
	l := choose(f.events.snapshots, w.snapshot, w.changes)(f, size)
	w.files++
	l.file.Name = fmt.Sprint(w.files, f.events.format.Extension)
	var header []string
	for _, c := range slices.Concat(f.keys, f.columns) {
		header = append(header, c.name)
	}
	header = append(header, choose(f.events.snapshots, []string{"seq"}, []string{"seq", "at", "op"})...)
	if l.lines = strings.Count(l.file.Text, "\n"); l.lines > 0 {
		l.file.Text = f.events.format.Write(header, l.file.Text)
	}
	return l
}

func (w *world) changes(f *flow, size int) (l load) {
	for range size {
		e := model.Event{Key: pick(w.dice, w.keysOf(f)...)}
		switch {
		case f.events.truncates && w.oneIn(8+size):
			e.Action, e.Key = model.Truncate, ""
		case w.oneIn(5):
			e.Action = model.Delete
		default:
			e.Values = w.row(f, e.Key)
		}
		if n := w.sequence(f, e.Key); n > 0 {
			e.Sequence, e.Time = []int64{n}, n+w.Int64N(2*jitter+1)-jitter
			l.events, l.file.Text = append(l.events, e), l.file.Text+f.line(e)
		}
	}
	return l
}

// snapshot draws one that differs in a few keys from the one before it.
func (w *world) snapshot(f *flow, size int) (l load) {
	s, before := model.Snapshot{Version: w.sequence(f, ""), Rows: map[string]model.Row{}}, model.Snapshot{}
	for _, other := range f.events.loads {
		if v := other.snapshot[0].Version; before.Rows == nil || v < s.Version && (v > before.Version ||
			before.Version > s.Version) {
			before = other.snapshot[0]
		}
	}
	maps.Copy(s.Rows, before.Rows)
	for range size {
		key := pick(w.dice, w.keysOf(f)...)
		if s.Rows[key] = w.row(f, key); w.oneIn(5) {
			delete(s.Rows, key)
		}
	}
	maps.DeleteFunc(s.Rows, func(key string, _ model.Row) bool {
		return s.Version == 0 || slices.Contains(f.events.forgotten, key)
	})
	for _, key := range slices.Sorted(maps.Keys(s.Rows)) {
		l.file.Text += f.line(model.Event{Key: key, Sequence: []int64{s.Version}, Values: s.Rows[key]})
	}
	l.snapshot = []model.Snapshot{s}
	return l
}

func (f *flow) line(e model.Event) string {
	row, fields := model.Row{"seq": f.clock.text(e.Sequence[0])}, map[string]*string{}
	if !f.events.snapshots {
		row["op"], row["at"] = [...]string{"U", "D", "T"}[e.Action], f.clock.text(e.Time)
	}
	if e.Action != model.Truncate {
		maps.Copy(row, f.keyRow(e.Key))
	}
	maps.Copy(row, e.Values)
	for _, c := range slices.Concat(f.keys, f.columns) {
		fields[c.name] = nil
	}
	for name, text := range row {
		fields[name] = &text
	}
	text, err := json.Marshal(fields)
	if err != nil {
		panic(err)
	}
	return string(text) + "\n"
}
