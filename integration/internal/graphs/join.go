package graphs

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/model"
)

// join is the rest of a joined flow.
type join struct {
	from    *flow
	lookups []lookup
	where   expression
	entries []entry // one for each of the flow's columns

	aggregates, sinks bool
	// A sink that begins again on an empty table says so only with its next rows. Until then it cannot be replayed.
	restarting bool
}

// lookup is an entry of the section join.
type lookup struct {
	source
	on      []expression
	at      expression
	nearest bool
}

// entry is a column, and the section that makes it.
type entry struct {
	column
	section string
	expression
}

var sections = []string{"select", "first", "latest", "previous"}

func (w *world) newJoined() *flow {
	from := w.input(w.flows)
	f := w.newFlow("joined")
	f.scd1, f.keys, f.join = from.scd1, from.keys, &join{from: from, aggregates: w.oneIn(3), sinks: w.oneIn(2)}
	w.drawLookups(f)
	// Few columns let neighbours merge, and keep a missed change from hiding behind another.
	w.addColumn(f, "select", word)
	for range w.IntN(4) {
		w.addColumn(f, "select", w.anyKind())
	}
	// Each join must show, or a missed change of it would not. An end can change while the rest of a version stays.
	for _, l := range f.join.lookups {
		w.addColumn(f, "select", pick(w.dice, word, moment, moment))
		e := &f.join.entries[len(f.join.entries)-1]
		e.expression = w.read(e.kind, []source{l.source})
	}
	for _, section := range sections[1:] {
		for !f.scd1 && w.oneIn(4) {
			w.addColumn(f, section, w.anyKind())
		}
	}
	return f
}

func (w *world) anyKind() kind {
	return pick(w.dice, word, word, number, number, code, zone, moment, moment, truth)
}

// input picks a flow, and favours the last.
func (w *world) input(flows []*flow) *flow {
	return choose(w.oneIn(5), flows[len(flows)-1], pick(w.dice, flows...))
}

func (j *join) sources() []source {
	all := []source{{"", j.from}}
	for _, l := range j.lookups {
		all = append(all, l.source)
	}
	return all
}

func (j *join) reads(f *flow) bool {
	return slices.ContainsFunc(j.sources(), func(s source) bool { return s.flow == f })
}

func (w *world) drawLookups(f *flow) {
	j := f.join
	j.lookups, j.where = nil, expression{}
	for i := range pick(w.dice, 0, 1, 1, 1, 2, 2, 2, 3, 3) {
		l := lookup{source: source{string(rune('a' + i)), w.input(w.flows[:slices.Index(w.flows, f)])}}
		for _, key := range l.keys {
			l.on = append(l.on, w.expression(key.kind, j.sources()))
		}
		if !l.scd1 && w.oneIn(choose(f.scd1, 2, 3)) {
			l.at = w.expression(moment, j.sources())
		}
		l.nearest = !l.scd1 && w.oneIn(2)
		j.lookups = append(j.lookups, l)
	}
	if w.oneIn(3) {
		j.where = w.condition(j.sources())
	}
}

func (w *world) addColumn(f *flow, section string, k kind) {
	j := f.join
	e := entry{column: column{fmt.Sprint("c", len(j.entries)), k}, section: section}
	if section == "previous" {
		of := pick(w.dice, j.section("select")...)
		e.kind, e.text = of.kind, of.name
	} else {
		e.expression = w.expression(k, j.sources())
	}
	j.entries, f.columns = append(j.entries, e), append(f.columns, e.column)
}

// changeJoin keeps each column and its kind, since another flow may read it.
func (w *world) changeJoin(f *flow) {
	j := f.join
	// The type of time would be narrowed if the last input with a wider one went.
	anew := w.oneIn(2) && (w.clock != "bigint" ||
		!slices.ContainsFunc(w.feeds, func(other *flow) bool { return other.events.narrow }))
	if anew {
		w.drawLookups(f)
	}
	for i, e := range j.entries {
		if e.section != "previous" && (anew || w.oneIn(3)) {
			j.entries[i].expression = w.expression(e.kind, j.sources())
		}
	}
	if w.oneIn(2) {
		w.addColumn(f, choose(f.scd1, "select", pick(w.dice, sections...)), w.anyKind())
	}
}

func (j *join) section(name string) []entry {
	return slices.DeleteFunc(slices.Clone(j.entries), func(e entry) bool { return e.section != name })
}

func (f *flow) writeJoin(l *lines) {
	j := f.join
	l.add(true, "from: %s.yaml", j.from.name)
	l.add(len(j.lookups) > 0, "join:")
	for _, in := range j.lookups {
		var on []string
		for i, key := range in.keys {
			on = append(on, fmt.Sprintf("%s: %q", key.name, in.on[i].text))
		}
		l.add(true, "  %s:\n    flow: %s.yaml\n    on: {%s}", in.alias, in.name, strings.Join(on, ", "))
		l.add(in.at.text != "", "    at: %q", in.at.text)
		l.add(in.nearest, "    missing: nearest")
	}
	l.add(j.where.text != "", "where: %q", j.where.text)
	for _, name := range sections {
		l.add(len(j.section(name)) > 0, "%s:", name)
		for _, e := range j.section(name) {
			l.add(true, "  %s: %q", e.name, e.text)
		}
	}
	l.add(j.aggregates, "aggregates:\n  %s: {group_by: c0, measures: {n: count(*), top: max(c0)}}", f.aggregate())
	l.add(j.sinks, "sinks:\n  rows: {dir: out/%s, partitions: 2}", f.name)
}

func (f *flow) aggregate() string { return f.name + "_groups" }

// joinedHistory is of the inputs as they are, even those that are behind their own.
func (f *flow) joinedHistory() []model.Version {
	j := f.join
	values := func(section string) map[string]model.Expression {
		all := map[string]model.Expression{}
		for _, e := range j.section(section) {
			all[e.name] = e.value
		}
		return all
	}
	m := model.Joined{
		From: j.from.table(), Markers: f.markers, Where: choose(j.where.text != "", j.where.holds, nil),
		Select: values("select"), First: values("first"), Latest: values("latest"), Previous: map[string]string{},
	}
	for _, e := range j.section("previous") {
		m.Previous[e.name] = e.text
	}
	for _, l := range j.lookups {
		at := func(s model.Scope) (int64, bool) {
			text, present := l.at.value(s)
			return f.clock.parse(text), present
		}
		m.Joins = append(m.Joins, model.Join{
			Alias: l.alias, Table: l.table(), On: keyOf(l.on), At: choose(l.at.text != "", at, nil), Nearest: l.nearest,
		})
	}
	return m.History(-jitter, lastTime+jitter)
}

func (f *flow) groups() (rows []model.Row) {
	held := slices.DeleteFunc(slices.Clone(f.versions), func(v model.Version) bool { return v.Marker })
	for _, g := range model.GroupBy(held, nil, "c0") {
		row := model.Row{"n": strconv.Itoa(len(g.Rows))}
		if text, present := g.By["c0"]; present {
			row["c0"], row["top"] = text, text
		}
		rows = append(rows, row)
	}
	return rows
}
