package story

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/model"
)

const (
	lastSequence = 9
	placeholder  = "n/a"
	openEnd      = 28
)

// The stages in the life of the column extra.
const (
	absent = iota
	added
	widened
	retired
)

var valueColumns = []string{"name", "city", "spend", "weight"}

// flow is the choices that a spec makes.
type flow struct {
	scd1, bySnapshots, timed, lastWins, truncates, unavailable, aggregates bool

	keys       []string // as --key takes them
	keyColumns []string
	textKey    bool
	twoParts   bool // the sequence is seq and part
	dated      bool // seq is a date
	track      []string
	ignoreNull []string
	filter     *filter
	extra      int

	start, end              string
	farEnd, flag, surrogate bool
}

type filter struct {
	text  string
	holds func(model.Row) bool
}

var filters = []*filter{
	nil, nil, nil, nil,
	{"city <> 'A'", func(r model.Row) bool { city, present := r["city"]; return present && city != "A" }},
	{"city IS NULL OR city = 'a'", func(r model.Row) bool { city, present := r["city"]; return !present || city == "a" }},
}

func (w *world) drawFlow() {
	w.scd1, w.bySnapshots, w.unavailable, w.aggregates = w.oneIn(4), w.oneIn(3), w.oneIn(4), w.oneIn(2)
	w.keyColumns, w.textKey, w.dated = []string{"id"}, true, w.oneIn(4)
	switch w.below(3) {
	case 0:
		w.keys, w.textKey = []string{"1", "2", "-3"}, false
	case 1:
		w.keys = []string{"a", "A", "á", "a "}
	default:
		w.keys, w.keyColumns = []string{"a,1", "a,2", "A,1"}, []string{"id", "region"}
	}
	if !w.bySnapshots {
		w.twoParts, w.timed, w.lastWins, w.truncates = w.oneIn(3), w.oneIn(3), w.oneIn(4), w.oneIn(3)
	}
	if w.oneIn(2) {
		w.ignoreNull = w.some(valueColumns...)
	}
	w.track, w.filter = w.some(valueColumns...), pick(w, filters...)
	w.drawOutput()
}

func (w *world) drawOutput() {
	w.start, w.end = pick(w, "__START_AT", "valid_from"), pick(w, "__END_AT", "valid_to")
	w.farEnd, w.flag, w.surrogate = w.oneIn(2), w.oneIn(2), w.oneIn(2)
}

func (f *flow) sequenceText(n int64) string {
	if f.dated {
		return fmt.Sprintf("2025-02-%02d", n)
	}
	return strconv.FormatInt(n, 10)
}

func (f *flow) intervalText(n int64) string {
	if f.timed {
		return fmt.Sprintf("2025-02-%02dT00:00:00", n)
	}
	return f.sequenceText(n)
}

func choose[T any](condition bool, then, otherwise T) T {
	if condition {
		return then
	}
	return otherwise
}

func list(names []string) string { return "[" + strings.Join(names, ", ") + "]" }

func (f *flow) readsExtra() bool { return f.extra == added || f.extra == widened }

func (f *flow) spec() string {
	var text strings.Builder
	line := func(wanted bool, format string, args ...any) {
		if wanted {
			fmt.Fprintf(&text, format+"\n", args...)
		}
	}
	feed, sequenceType := !f.bySnapshots, choose(f.dated, "date", "bigint")
	line(true, "target: dim\nkeys: %s\nscd: %d\ncolumns:\n  id: %s", list(f.keyColumns), choose(f.scd1, 1, 2), choose(f.textKey, "text", "int"))
	line(len(f.keyColumns) > 1, "  region: int")
	line(true, "  name: text\n  city: varchar(9)\n  spend: decimal(8,2)\n  weight: double")
	line(f.readsExtra(), "  extra: %s", choose(f.extra == added, "int", "bigint"))
	line(feed, "  seq: %s\n  part: int\n  at: timestamp\n  op: text\nexcept: [seq, part, at, op]\ndelete_when: op = 'D'", sequenceType)
	line(feed, "sequence_by: %s", choose(f.twoParts, "[seq, part]", "seq"))
	line(f.truncates, "truncate_when: op = 'T'")
	line(f.timed, "valid_time: at")
	line(f.lastWins, "on_tie: last")
	line(len(f.ignoreNull) > 0, "ignore_null_updates: %s", list(f.ignoreNull))
	if f.filter != nil {
		line(true, "where: %s", f.filter.text)
	}
	line(true, "source:\n  snapshots: %t", f.bySnapshots)
	line(f.bySnapshots, "  version_type: %s", sequenceType)
	line(f.unavailable, "  unavailable: %s", placeholder)
	line(f.bySnapshots, "on_bad_row: quarantine")
	if !f.scd1 {
		line(true, "track: %s", list(choose(f.readsExtra(), append(slices.Clone(f.track), "extra"), f.track)))
		line(true, "output:\n  start: %s\n  end: %s", f.start, f.end)
		line(f.farEnd, "  open_end: %q", f.intervalText(openEnd))
		line(f.flag, "  current: is_current")
		line(f.surrogate, "  surrogate_key: version_id")
	}
	line(f.aggregates, "aggregates:\n  by_city:\n    group_by: city\n    measures: &all %s\n  totals:\n    where: spend > 0\n    measures: *all", allMeasures)
	line(f.aggregates, "  by_pair:\n    group_by: [city, name]\n    measures: %s", cheapMeasures)
	return text.String()
}

func (f *flow) model() model.Flow {
	m := model.Flow{
		SCD1: f.scd1, Stored: append(slices.Clone(valueColumns), "extra"), Tracked: append(slices.Clone(f.track), "extra"),
		IgnoreNull: f.ignoreNull, Unavailable: choose(f.unavailable, placeholder, ""), Timed: f.timed, LastWins: f.lastWins,
	}
	if f.filter != nil {
		m.Where, m.WhereReads = f.filter.holds, []string{"city"}
	}
	return m
}
