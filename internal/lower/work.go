package lower

import (
	"slices"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
)

// Where a gathered event comes from, and where it goes.
const (
	fromBatch    = "new"
	fromAnchor   = "anchor"   // the target row that stands for all before it
	fromTruncate = "truncate" // a delete that a truncate implies; never stored
	fromRestore  = "restored" // what the snapshot after a late one said, which had been left out as no change
	target       = "target"
	aux          = "aux"
	nowhere      = "nowhere"
)

// eventColumns are the columns of the work tables, besides keys, values and flags.
type eventColumns struct {
	seq     ir.Tuple
	origin  ir.Expr
	arrival ir.Expr // a new event's place in the batch, or the batch that brought a stored one
	deleted ir.Expr
	time    ir.Expr

	// What the target held, for a row that comes from it. An open end is NULL.
	oldFirst                   ir.Tuple
	oldStart, oldEnd, oldClock ir.Expr

	// What tag works out.
	first             ir.Tuple
	start, end, clock ir.Expr
	goesTo            ir.Expr
	replaced          ir.Expr // a row with the same primary key is sure to enter the target

	anchor     ir.Tuple // in reach: the anchor's sequence, or NULL
	anchorOpen ir.Expr
}

type workTables struct {
	events, reach, ties, losers, newest, tagged *ir.Table
}

func (l *Flow) workTable(name, purpose string, key []string, columns ...[]ir.Column) *ir.Table {
	return &ir.Table{Name: flow.ReservedPrefix + name, Purpose: purpose, Key: key, Columns: slices.Concat(columns...), Work: true}
}

func (l *Flow) nameEventColumns() {
	e := &l.event
	e.seq, e.anchor = l.sequenceOf("seq", l.workColumn), l.sequenceOf("anchor", l.workColumn)
	e.origin, e.goesTo = l.workColumn("origin", word), l.workColumn("goes_to", word)
	e.arrival, e.deleted = l.workColumn("arrival", bigint), l.workColumn("deleted", boolean)
	e.replaced, e.anchorOpen = l.workColumn("replaced", boolean), l.workColumn("anchor_open", boolean)
	shown := l.IntervalType()
	if l.Timed() {
		e.time = l.workColumn("time", shown)
	}
	if l.history() {
		e.first, e.oldFirst = l.sequenceOf("first", l.workColumn), l.sequenceOf("old_first", l.workColumn)
		e.end, e.oldEnd = l.workColumn("end", shown), l.workColumn("old_end", shown)
	}
	if l.clocked() {
		e.start, e.oldStart = l.workColumn("start", shown), l.workColumn("old_start", shown)
		e.clock, e.oldClock = l.workColumn("clock", shown), l.workColumn("old_clock", shown)
	}
}

// identity is the key of the tables that hold gathered events.
func (l *Flow) identity() ir.Tuple {
	return slices.Concat(l.keys, l.event.seq, ir.Tuple{l.event.origin, l.event.arrival})
}

func (l *Flow) origins() []string {
	origins := []string{fromBatch, fromAnchor, target, aux}
	if l.Snapshots() {
		origins = append(origins, fromRestore)
	}
	if l.truncates() {
		origins = append(origins, fromTruncate)
	}
	return origins
}

// choice declares a column of a few words. Listing them sorted makes it sort as text does.
func choice(column ir.Expr, words ...string) []ir.Column {
	list := required(column)
	list[0].Choices = slices.Sorted(slices.Values(words))
	return list
}

// eventTable lays out a work table of gathered events.
func (l *Flow) eventTable(name, purpose string, more ...[]ir.Column) *ir.Table {
	e := l.event
	was := eachField(l.inheriting(), field.old)
	return l.workTable(name, purpose, l.identity().Names(),
		l.indexed(l.keys, e.seq), choice(e.origin, l.origins()...), required(e.arrival, e.deleted), optional(l.values()...), optional(e.time),
		optional(l.flags()...), optional(was...), l.bounds(e.oldFirst, present(e.oldStart, e.oldEnd, e.oldClock)), slices.Concat(more...))
}

func (l *Flow) layOutWork() {
	l.nameEventColumns()
	e, t := l.event, l.tieColumns()
	l.work = workTables{
		events: l.eventTable("events", "the batch's events, and the stored ones that they can affect"),
		reach: l.workTable("reach", "how far back each touched key must be read", l.keys.Names(),
			l.indexed(l.keys), l.bounds(e.anchor), required(e.anchorOpen)),
		ties:   l.workTable("ties", "the keys and sequences that several events share", names(l.keys, e.seq), l.indexed(l.keys, e.seq)),
		losers: l.eventTable("losers", "the events that give way to another", required(t.fate), optional(t.differences, t.rival)),
		newest: l.workTable("newest", "each key's latest stored event, where a new one may be earlier", l.keys.Names(), l.indexed(l.keys, e.seq)),
		tagged: l.eventTable("tagged", "the events that must be written or removed",
			l.bounds(e.first, present(e.start, e.end, e.clock)), choice(e.goesTo, aux, nowhere, target), required(e.replaced)),
	}
}

func (l *Flow) comesFrom(origins ...string) ir.Expr { return oneOf(l.event.origin, origins...) }

func (l *Flow) wasInTarget() ir.Expr { return l.comesFrom(fromAnchor, target) }

func (l *Flow) goesTo(place string) ir.Expr { return oneOf(l.event.goesTo, place) }

// CreateWork makes, afresh, the work tables that the steps use.
func (l *Flow) CreateWork(steps ...[]ir.Step) []ir.Step {
	standIns := l.Owned()
	var made []*ir.Table
	var creates []ir.Step
	for _, s := range slices.Concat(steps...) {
		for _, t := range ir.TablesOf(s.Statement) {
			same := func(other *ir.Table) bool { return other.Name == t.Name }
			if t.Work && !slices.ContainsFunc(made, same) && !slices.ContainsFunc(standIns, same) {
				made = append(made, t)
				creates = append(creates, step(ir.Prepare, ir.Create{Table: t}, "a work table for %s", t.Purpose))
			}
		}
	}
	return creates
}

// extreme gives, for each key, the least or greatest of a sequence, as the
// columns as. Each of also must rise with the sequence, and is taken from the same row.
func (l *Flow) extreme(op ir.Op, rows ir.Relation, keys, seq, as ir.Tuple, also ...ir.Output) ir.Relation {
	if len(seq) == 1 {
		outputs := append(keys.Outputs(), set(as[0], ir.Call(op, seq[0].Type, seq[0]))...)
		for _, o := range also {
			outputs = append(outputs, ir.Call(op, o.Expr.Type, o.Expr).As(o.Name))
		}
		return ir.Aggregate{Input: rows, Groups: keys, Outputs: outputs}
	}
	name, order := "earliest_first", seq.Ascending()
	if op == ir.OpMax {
		name, order = "latest_first", seq.Descending()
	}
	return l.firstOfEach(name, rows, keys, order, slices.Concat(keys.Outputs(), seq.As(as), also))
}

// firstOfEach keeps each key's first row in the given order.
func (l *Flow) firstOfEach(name string, rows ir.Relation, keys ir.Tuple, order []ir.Order, outputs []ir.Output) ir.Relation {
	frame := &ir.Frame{Name: "by_key", Partition: keys, Order: order}
	rank := l.workColumn("rank", bigint)
	ranked := ir.Named{Name: name, Input: ir.Window{
		Input: rows, Frames: []*ir.Frame{frame}, Outputs: slices.Concat(outputs, set(rank, frame.RowNumber())),
	}}
	return project(ir.Where(ranked, rank.Eq(ir.Int(1))), columnsOf(outputs).Outputs())
}

// columnsOf refers to outputs from outside their relation.
func columnsOf(outputs []ir.Output) ir.Tuple {
	columns := make(ir.Tuple, len(outputs))
	for i, o := range outputs {
		columns[i] = ir.Col(o.Name, o.Expr.Type)
	}
	return columns
}
