// Package join lowers the phases of a joined flow, which stand where reconcile and tag do in any other.
// The targets of other flows go in. What comes out is Tagged, from which merge writes the target.
//
// The flow is one query, Whole. A batch runs that same query on the keys that can have changed.
//
//	join.go      the query: each key's time is cut wherever an input changes, and each input looked up as of then
//	tiles.go     an input's versions and the gaps between them, so that every time finds exactly one row
//	versions.go  equal neighbours become one version, and get first, latest and previous
//	trace.go     which keys can have changed: from what the inputs have recorded, back along each join
//	compare.go   the rows that differ from the stored ones
//	progress.go  how far each input has been read, and what makes it keep a record
//	explain.go   the versions behind one key's rows
package join

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// Joiner is a joined flow, ready to be lowered.
type Joiner struct {
	w      *work.Space
	spec   *flow.Join
	inputs []*input // from, and then each join

	start, end, next ir.Expr   // of a piece of a key's time, and the start of the piece after it
	keys, rows       *ir.Table // the keys that are joined again, and the rows that they should have
}

// input is a flow that is read. All expressions here read it under its alias in the SQL.
type input struct {
	flow.Input
	plan   plan.Input
	layout *schema.Layout
	alias  string
	number string

	on       ir.Tuple
	at       ir.Expr
	read     ir.Tuple // its columns that any expression has
	key      ir.Tuple // its key, as work tables name it
	from, to ir.Expr  // a span of its time in a work table; NULL is no bound

	tiles, changed *ir.Table
}

// New lays out the work tables.
func New(w *work.Space) *Joiner {
	j := &Joiner{w: w, spec: w.Flow.Join, start: w.Stored.Start, end: w.Event.End}
	if w.History() {
		j.start, j.next = w.Event.First[0], w.WorkColumn("next", j.spec.Time)
	}
	for i, in := range j.spec.Inputs {
		j.inputs = append(j.inputs, &input{Input: in, plan: w.Plan.Join.Inputs[i], number: strconv.Itoa(i),
			layout: schema.New(&flow.Flow{Meaning: *in.Flow}), alias: "j" + strconv.Itoa(i)})
	}
	j.inputs[0].alias = "f"
	for _, in := range j.inputs {
		j.describe(in)
	}
	j.keys = schema.WorkTable("keys", "the keys whose rows can have changed", w.Keys.Names(), w.Indexed(w.Keys))
	j.rows = schema.WorkTable("joined", "the rows that those keys should have", ir.Names(w.Keys, w.Event.First),
		w.Indexed(w.Keys, w.Event.First), ir.Optional(w.Values...), w.Bounds(ir.Present(j.end, j.next)))
	return j
}

func (j *Joiner) describe(in *input) {
	for _, on := range in.On {
		in.on = append(in.on, j.aliased(on.Expr))
	}
	in.at = j.aliased(in.At.Expr)
	for _, e := range j.spec.Exprs() {
		e.Walk(func(c ir.Expr) {
			if c.Op == ir.OpColumn && c.Of == in.Alias && !slices.Contains(in.read.Names(), c.Name) {
				in.read = append(in.read, c.In(""))
			}
		})
	}
	for i, key := range in.layout.Keys {
		in.key = append(in.key, j.w.WorkColumn("key_"+strconv.Itoa(i+1), key.Type))
	}
	if start := in.layout.Stored.Start; start.Exists() {
		t := start.Type
		if t.IsMoment() && (in.Alias == "" || in.plan.Match == plan.ThroughTime) {
			t = j.spec.Time
		}
		in.from, in.to = j.w.WorkColumn("from", t), j.w.WorkColumn("to", t)
	}
	in.changed = schema.WorkTable("changed_"+in.number, "the keys of "+in.name()+" that have changed, and when",
		in.key.Names(), in.layout.Indexed(in.key), in.layout.Bounds(ir.Present(in.from, in.to)))
	j.layOutTiles(in)
}

func (in *input) name() string { return cmp.Or(in.Alias, in.Target.String()) }

// timed gives one of the input's stored times the type in which it is joined.
func (in *input) timed(e ir.Expr) ir.Expr {
	if !in.from.Type.IsMoment() {
		return e
	}
	return ir.Widened(e, in.from.Type)
}

// interval is that of the input's stored row under an alias. A current row's end is NULL.
func (in *input) interval(alias string) (start, end ir.Expr) {
	return in.timed(in.layout.Stored.Start.In(alias)), in.timed(in.layout.EndOrNull().In(alias))
}

// aliased has one of the spec's expressions read each input under its alias in the SQL.
func (j *Joiner) aliased(e ir.Expr) ir.Expr {
	return e.MapColumns(func(column ir.Expr) ir.Expr {
		i := slices.IndexFunc(j.inputs, func(in *input) bool { return in.Alias == column.Of })
		return column.In(j.inputs[i].alias)
	})
}

// isRow holds for the input's rows that count: no delete marker does, nor a version of no length.
func (in *input) isRow() ir.Expr {
	l := in.layout
	if !l.Clocked() && len(l.Stored.Seq) < 2 {
		return l.IsVersion()
	}
	return ir.And(l.IsVersion(), ir.Or(l.IsCurrent(), l.Stored.Start.Lt(l.Stored.End)))
}

// scope says for which keys the query is built, and how.
type scope int

const (
	oneQuery scope = iota // all keys, without work tables
	allKeys
	someKeys // those in keys
)

// table gives a stored table its key only for some keys. For all, an engine is quicker without look-ups.
func (s scope) table(t *ir.Table) *ir.Table {
	if s == someKeys {
		return t
	}
	whole := *t
	whole.Key = nil
	return &whole
}

// cuts is the rows of from, each beside every row of some joins that it meets in time.
type cuts struct {
	joined       ir.Relation
	conditions   ir.Tuple
	starts, ends ir.Tuple // of each input that is joined through time; NULL is no bound
}

func (c cuts) rows(more ...ir.Expr) ir.Relation {
	return ir.Where(c.joined, slices.Concat(c.conditions, more)...)
}

func (c cuts) start() ir.Expr { return extreme(ir.OpHighest, c.starts...) }
func (c cuts) end() ir.Expr   { return extreme(ir.OpLowest, c.ends...) }

func extreme(op ir.Op, of ...ir.Expr) ir.Expr {
	if len(of) == 1 {
		return of[0]
	}
	return ir.Call(op, of[0].Type, of...)
}

// before holds where a start is before an end, either of which may be no bound.
func before(start, end ir.Expr) ir.Expr { return start.Lt(end).Else(ir.True) }

// within holds where a span has a time.
func within(from, to, at ir.Expr) ir.Expr { return ir.And(from.Le(at).Else(ir.True), before(at, to)) }

// cut joins the first n inputs.
func (j *Joiner) cut(s scope, n int) cuts {
	from := j.inputs[0]
	c := cuts{joined: s.table(from.layout.Target).As(from.alias), conditions: ir.Tuple{from.isRow().In(from.alias)}}
	if s == someKeys {
		c.joined = ir.InnerJoin(j.keys.As("k"), c.joined, j.fromKeys().Eq(j.w.Keys.In("k")))
	}
	if j.w.History() {
		start, end := from.interval(from.alias)
		c.starts, c.ends = ir.Tuple{start}, ir.Tuple{end}
	}
	for _, in := range j.inputs[1:n] {
		if in.tiles == nil {
			l := in.layout
			isCurrent := ir.And(l.IsCurrent(), l.IsVersion()).In(in.alias)
			c.joined = ir.LeftJoin(c.joined, s.table(l.Target).As(in.alias), l.Keys.In(in.alias).Eq(in.on), isCurrent)
			continue
		}
		// A key's tiles cover all time, so the times can be tested after the join. In its condition they
		// would keep some engines from hashing.
		var tiles ir.Relation = in.tiles.As(in.alias)
		if s == oneQuery {
			tiles = ir.With("tiles_"+in.number, j.tiles(s, in)).As(in.alias)
		}
		on, from, to := in.key.In(in.alias).Eq(in.on), in.from.In(in.alias), in.to.In(in.alias)
		switch in.plan.Match {
		case plan.ThroughTime:
			c.conditions = append(c.conditions, before(from, c.end()), before(c.start(), to))
			c.starts, c.ends = append(c.starts, from), append(c.ends, to)
		case plan.AsOf:
			on = ir.And(on, in.at.NotNull())
			c.conditions = append(c.conditions, within(from, to, in.at))
		default:
			c.conditions = append(c.conditions, to.IsNull())
		}
		c.joined = ir.LeftJoin(c.joined, tiles, on)
	}
	return c
}

// pieces is the flow's rows, before equal neighbours are merged.
func (j *Joiner) pieces(s scope) ir.Relation {
	c := j.cut(s, len(j.inputs))
	outputs := j.fromKeys().As(j.w.Keys)
	if j.w.History() {
		outputs = append(outputs, c.start().As(j.start.Name), c.end().As(j.end.Name))
	}
	for _, d := range j.spec.Computed() {
		outputs = append(outputs, j.aliased(d.Expr).As(d.Name))
	}
	return ir.SelectFrom(c.rows(j.aliased(j.spec.Where.Expr)), outputs)
}

// query has the columns of rows.
func (j *Joiner) query(s scope) ir.Relation {
	if !j.w.History() {
		return j.pieces(s)
	}
	return j.versions(ir.With("pieces", j.pieces(s)))
}

// Whole is all the flow's versions, as one query. It has their keys, their values, and their shown start and end.
func (j *Joiner) Whole() ir.Relation {
	return ir.SelectFrom(ir.With("whole", j.query(oneQuery)), j.w.Shown(j.version()))
}

// version is a row of the query, as the target would show it.
func (j *Joiner) version() work.Version {
	v := j.w.Entering()
	v.In = ir.True
	return v
}

// Checks refuses the inputs for which Whole would be wrong.
func (j *Joiner) Checks() []ir.Step { return j.prepare(oneQuery) }

// prepare fills the work tables that the query reads, and refuses the values that it cannot compute.
func (j *Joiner) prepare(s scope) (steps []ir.Step) {
	for i, in := range j.inputs[1:] {
		steps = append(steps, j.refuse(j.cut(s, i+1).rows, "join."+in.Alias, in.Exprs()...)...)
		if in.tiles != nil && s != oneQuery {
			fill := ir.Insert{Into: in.tiles, Rows: j.tiles(s, in)}
			steps = append(steps, ir.Match.Step(fill, "%s", in.tiles.Purpose))
		}
	}
	c, where := j.cut(s, len(j.inputs)), j.spec.Where.Expr
	kept := func(more ...ir.Expr) ir.Relation { return c.rows(append(more, j.aliased(where))...) }
	steps = append(steps, j.refuse(c.rows, "where", where)...)
	for _, d := range j.spec.Computed() {
		steps = append(steps, j.refuse(kept, fmt.Sprintf("the column %q", d.Name), d.Expr)...)
	}
	if j.w.Flow.Output.OpenEnd != "" {
		late := c.end().Else(c.start())
		message := ir.Concat(ir.Str("output.open_end is not after "), late.AsText(), ir.Str(", at "), j.describedKey())
		check := ir.Refuse(kept(late.Ge(j.w.OpenEnd())), nil, "choose an open_end that no input will reach", message)
		steps = append(steps, ir.Match.Step(check, "refuse a time that has reached the open end"))
	}
	return steps
}

func (j *Joiner) fromKeys() ir.Tuple { return j.inputs[0].layout.Keys.In(j.inputs[0].alias) }

func (j *Joiner) describedKey() ir.Expr { return ir.DescribedNotNull(j.w.Keys.Names(), j.fromKeys()) }

// refuse holds some rows to what derive asks of a batch's. Its messages quote no value, which a forget could not reach.
func (j *Joiner) refuse(rows func(...ir.Expr) ir.Relation, what string, exprs ...ir.Expr) (steps []ir.Step) {
	for _, d := range work.Uncomputable(ir.Tuple(exprs).Map(j.aliased)...) {
		message := ir.Concat(ir.Str(what+" cannot be computed at "), j.describedKey(), ir.Str(": "+d.Message))
		check := ir.Refuse(rows(d.When), nil,
			"have the expression pass over such a value, or correct it upstream", message)
		steps = append(steps, ir.Match.Step(check, "refuse a row for which %s cannot be computed", what))
	}
	return steps
}
