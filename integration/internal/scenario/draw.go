package scenario

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/model"
)

func draw(seed uint64) scenario {
	d := &drawer{Rand: rand.New(rand.NewPCG(seed, 0))}
	d.format = pick(d, plain, plain, plain, plain, plain, plain, snapshots, snapshots, snapshots,
		snapshots, nil, nil, nil, nil, nil)
	if d.format == nil {
		d.format = pick(d, debeziumMySQL, debeziumPostgres, sqlServer, oracle, failover, ticdc, canal, maxwell)
	}
	// Flows with few features get the shortest SQL, so some scenarios keep only some of those drawn.
	keepOneIn := pick(d, 1, 1, 3)
	for _, f := range features {
		if d.oneIn(f.oneIn) && (d.oneIn(keepOneIn) || f.name == varchars || strings.HasPrefix(f.name, tracked)) {
			d.features = append(d.features, f.name)
		}
	}
	// Few keys make groups come and go.
	// More keys, each with as many events, try more histories at nearly the same cost.
	d.changeOneIn = pick(d, 4, 10, 30)
	for range pick(d, 2, 4, 12, 30) {
		d.usual = append(d.usual, d.row(nil))
	}
	d.depth, d.orderlyOneIn = choose(len(d.usual) <= 4 && !d.oneIn(3), 8, 1), pick(d, 2, 2, 4)
	s := scenario{format: d.format, features: d.features}
	add := func(kind *actionKind) {
		a := kind.draw(d)
		a.kind = kind
		s.actions = append(s.actions, a)
	}
	if d.oneIn(choose(d.format == snapshots, 3, 5)) {
		add(adoption)
	}
	var weighted []*actionKind
	for _, kind := range actions {
		weighted = append(weighted, slices.Repeat([]*actionKind{kind}, kind.weight)...)
	}
	add(actions[0])
	for range 8 + d.IntN(8) {
		add(pick(d, weighted...))
	}
	return s
}

// drawer knows what it has drawn, but not what the flow makes of it.
type drawer struct {
	*rand.Rand
	flow
	usual        []model.Row // by key, the row that most of its upserts have, so that long runs form
	changeOneIn  int
	depth        int // multiplies the events and sequences of a batch, to give few keys long histories
	orderlyOneIn int
	latest       int // the highest sequence so far
	runs         []action
	lines        []line
}

func (d *drawer) oneIn(n int) bool { return n > 0 && d.IntN(n) == 0 }

func pick[T any](d *drawer, from ...T) T { return from[d.IntN(len(from))] }

// some keeps each of the options with a chance of one in n.
func (d *drawer) some(n int, options ...string) []string {
	return slices.DeleteFunc(options, func(string) bool { return !d.oneIn(n) })
}

const null = "NULL"

var valuePools = [][]string{
	{"name", "Ann", "Ann ", "", null, placeholder},
	{"city", "a", "a", "a", "A", "b", null, placeholder},
	{"spend", "1.10", "-0.35", "999999.99", null},
	{"weight", "0.25", "-1.5", "1024", null},
	{"extra", "7", null},
}

// row draws a row that differs little from the usual one, or any row if that is nil.
func (d *drawer) row(usual model.Row) model.Row {
	row := model.Row{}
	maps.Copy(row, usual)
	for _, pool := range valuePools {
		column := pool[0]
		if usual == nil || d.oneIn(d.changeOneIn) {
			row[column] = pick(d, pool[1:]...)
		}
		if usual != nil && d.has(absentFields) && d.oneIn(4) {
			row[column] = model.Absent
		}
		if usual != nil && d.has(asBefore+column) && d.oneIn(3) || row[column] == null {
			delete(row, column)
		}
	}
	return row
}

func (d *drawer) upsert(key, sequence int) line {
	values := d.row(d.usual[key])
	if d.oneIn(d.changeOneIn) {
		d.usual[key] = values
	}
	// The clock roughly follows the sequence, and often steps back.
	return line{key: key, sequence: sequence, ordinal: d.IntN(2), time: sequence + d.IntN(7) - 2, values: values}
}

func (d *drawer) run() action {
	if len(d.runs) > 0 && d.oneIn(7) {
		a := pick(d, d.runs...)
		a.options = slices.Concat(a.options, d.some(2, again))
		return a
	}
	a := action{options: slices.Concat(d.some(5, split), d.some(8, dryRunFirst, changeColumn))}
	if d.format == snapshots {
		a.number, a.lines = d.snapshot()
		for d.has(versionFrom) && !d.oneIn(3) {
			_, more := d.snapshot()
			if len(d.runs) > 0 && d.oneIn(2) {
				more = pick(d, d.runs...).lines
			}
			a.lines = append(a.lines, slices.DeleteFunc(slices.Clone(more), func(l line) bool {
				return slices.ContainsFunc(a.lines, func(other line) bool { return other.sequence == l.sequence })
			})...)
		}
	} else {
		for file := range pick(d, 1, 1, 1, 2) {
			for _, l := range d.batch() {
				l.file = file
				a.lines = append(a.lines, l)
			}
		}
	}
	d.runs = append(d.runs, a)
	return a
}

// batch draws the lines of one file of a change feed. An orderly one is in order and has no ties.
// Half of those have at most one event for each key, and some of these are spoiled by one more line.
func (d *drawer) batch() (lines []line) {
	first, orderly := d.latest+1, d.oneIn(d.orderlyOneIn)
	single := orderly && d.oneIn(2)
	d.latest += 1 + d.IntN(3*d.depth)
	lateOneIn, deleteOneIn := pick(d, 1, 2, 2, 8), pick(d, 3, 8, 20)
	for range 1 + d.IntN(4*len(d.usual)*d.depth) {
		sequence := first + d.IntN(d.latest+1-first)
		if !orderly && d.oneIn(lateOneIn) {
			sequence = 1 + d.IntN(d.latest)
		}
		l := d.upsert(d.IntN(len(d.usual)), sequence)
		switch {
		case orderly && slices.ContainsFunc(lines, func(other line) bool {
			return other.key == l.key && (single || other.sequence == l.sequence)
		}):
			continue
		case !orderly && len(d.lines) > 0 && d.oneIn(10):
			l = pick(d, d.lines...)
		case d.oneIn(deleteOneIn):
			l.kind = deleteLine
		case d.oneIn(12):
			l.kind = pick(d, skippedLine, keyChangeLine, choose(d.has(quarantine), badLine, upsertLine))
		}
		lines, d.lines = append(lines, l), append(d.lines, l)
	}
	if single && d.oneIn(3) {
		l := pick(d, pick(d, d.lines...), d.upsert(d.IntN(len(d.usual)), 1+d.IntN(d.latest)))
		lines, d.lines = append(lines, l), append(d.lines, l)
	}
	insert := func(l line, kind lineKind) {
		l.kind = kind
		lines = slices.Insert(lines, d.IntN(len(lines)+1), l)
	}
	for !orderly && d.oneIn(3) {
		insert(d.upsert(0, 1+d.IntN(d.latest)), truncateLine)
	}
	// Beside an event that the flow has: a truncate, which compact must respect, and the other half of an update.
	for !orderly && d.oneIn(3) {
		l := pick(d, d.lines...)
		insert(l, pick(d, truncateLine, choose(l.kind == deleteLine, upsertLine, deleteLine)))
	}
	if !single && d.oneIn(8) {
		insert(pick(d, d.lines...), pick(d, conflictLine, conflictLine, badLine))
	}
	return lines
}

// snapshot draws one that is the newest, is late, or replaces another.
func (d *drawer) snapshot() (version int, lines []line) {
	version = 1 + d.IntN(d.latest+1)
	if d.oneIn(2) {
		version = d.latest + 1 + d.IntN(3)
	}
	d.latest = max(d.latest, version)
	absentOneIn, badOneIn, repeatOneIn := pick(d, 1, 2, 5, 5, 5, 20, 20, 20), pick(d, 0, 3, 10), pick(d, 0, 3, 10)
	for _, key := range d.Perm(len(d.usual)) {
		l := d.upsert(key, version)
		if d.oneIn(2) {
			l.values, l.time = d.usual[key], 1+key%3
		}
		if d.oneIn(badOneIn) && (d.has(quarantine) || d.oneIn(10)) {
			l.kind = badLine
		}
		if d.oneIn(absentOneIn) || d.has(scoped) && key%2 == version%3 {
			continue
		}
		lines = append(lines, l)
		for d.oneIn(repeatOneIn) {
			if d.oneIn(2) && (d.has(quarantine) || d.oneIn(20)) {
				l = d.upsert(key, version)
			}
			lines = slices.Insert(lines, d.IntN(len(lines)+1), l)
		}
	}
	return version, lines
}

// migrate draws the features to switch on or off.
func (d *drawer) migrate() (a action) {
	for _, f := range features {
		if f.canChange != nil && d.oneIn(5) {
			a.options = append(a.options, f.name)
		}
	}
	return a
}

func (d *drawer) compact() action { return action{number: 1 + d.IntN(d.latest+1)} }

func (d *drawer) forget() action { return action{number: d.IntN(len(d.usual))} }

func (d *drawer) reset() action { return action{options: d.some(3, resetAll)} }

// adopt draws an old history, as the upserts and deletes that made it. Some of it lies ahead of the input that follows.
func (d *drawer) adopt() (a action) {
	d.latest = 5
	for key := range d.usual {
		for _, sequence := range []int{1, 2, 3, 4, 5, 8, 20} {
			if l := d.upsert(key, sequence); d.oneIn(choose(sequence <= d.latest, 2, 8)) {
				l.kind = choose(d.oneIn(4), deleteLine, upsertLine)
				a.lines = append(a.lines, l)
			}
		}
	}
	return a
}
