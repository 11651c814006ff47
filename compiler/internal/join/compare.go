package join

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/merge"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Computed counts the rows that the steps have worked out, once it is set to 0.
var Computed = ir.Var("computed", ir.BigInt)

// All tags the rows in which the target differs from the whole join.
func (j *Joiner) All() []ir.Step { return j.compare(allKeys, nil) }

// Some does so for the keys that can have changed. With orAll it takes all keys if the records do not tell.
func (j *Joiner) Some(orAll bool) []ir.Step { return j.compare(someKeys, j.trace(orAll)) }

// Again is Some after All or Some in the same transaction, whose findings for those keys it replaces.
func (j *Joiner) Again() (steps []ir.Step) {
	empty := []*ir.Table{j.keys, j.rows}
	for _, in := range j.inputs[1:] {
		empty = append(empty, in.tiles, in.changed)
	}
	found := []*ir.Table{j.w.Tagged}
	if j.w.Stored.Marker.Exists() {
		empty, found = append(empty, merge.AllMarkers(j.w)), append(found, merge.Markers(j.w))
	}
	used := j.w.CreateTables(j.Some(false))
	for _, t := range schema.Existing(empty...) {
		if slices.ContainsFunc(used, func(s ir.Step) bool { return s.Statement.(ir.Create).Table.Name == t.Name }) {
			steps = append(steps, ir.Trace.Step(ir.Delete{From: t}, ""))
		}
	}
	steps = append(steps, j.trace(false)...)
	for _, t := range found {
		stale := ir.Delete{From: t, Using: j.keys, Where: j.w.Keys.Match(ir.Written, ir.Given)}
		steps = append(steps, ir.Trace.Step(stale, "drop what was found for them before"))
	}
	return j.compare(someKeys, steps)
}

// Build writes the whole join to a target that is empty. No sink and no delete marker can follow that.
func (j *Joiner) Build() []ir.Step {
	w := j.w
	rows := ir.InsertInto(w.Target, ir.With("whole", j.query(allKeys)), w.Shown(j.version()),
		ir.Set(schema.Batch, work.Batch), ir.Set(w.Stored.ChangedAt, work.Time))
	if w.Plan.Join.SortsFirstBatch {
		rows.Rows = ir.Sort{Input: rows.Rows, Order: w.Keys.Ascending()}
	}
	return append(j.prepare(allKeys), ir.MergeTarget.Step(rows, "write the whole join"))
}

func (j *Joiner) compare(s scope, steps []ir.Step) []ir.Step {
	w, e := j.w, j.w.Event
	var stored ir.Relation = s.table(w.Target).As("t")
	if s == someKeys {
		stored = ir.InnerJoin(j.keys.As("k"), stored, w.Keys.Match("t", "k"))
	}
	first, end := w.Stored.First.In("t"), w.EndOrNull().In("t")
	same := ir.And(w.Keys.Match("r", "t"), e.First.In("r").Eq(first))
	sameValues := ir.And(w.Values.In("r").Each(ir.OpSame, w.Values.In("t"))...)
	isVersion, isFound := w.IsVersion().In("t"), w.Keys[0].In("r").NotNull()
	stays, onlyEnds := ir.And(isFound, sameValues), ir.False
	if w.History() {
		stays, onlyEnds = ir.And(stays, ir.Test(ir.OpSame, j.end.In("r"), end)), stays
	}
	old := ir.InsertInto(w.Tagged, ir.Where(ir.LeftJoin(stored, j.rows.As("r"), same), isVersion, ir.Not(stays)),
		w.Keys.In("t").Outputs(), first.As(e.First), ir.Set(e.Origin, ir.Str(work.Target)),
		ir.Set(e.Arrival, schema.Batch.In("t")), w.Values.In("t").Outputs(), ir.Set(e.OldEnd, end),
		ir.Set(e.Row, w.RowID("t")), ir.Set(e.End, j.end.In("r")),
		ir.Set(e.GoesTo, ir.If(onlyEnds, ir.Str(work.Target), ir.Str(work.Nowhere))), ir.Set(e.Replaced, isFound))
	unstored := ir.Not(ir.And(w.Keys[0].In("t").NotNull(), sameValues))
	beside := ir.LeftJoin(j.rows.As("r"), s.table(w.Target).As("t"), same, isVersion)
	fresh := ir.InsertInto(w.Tagged, ir.Where(beside, unstored), slices.Concat(w.Keys, e.First).In("r").Outputs(),
		ir.Set(e.Origin, ir.Str(work.New)), ir.Set(e.Arrival, ir.Int(0)), w.Values.In("r").Outputs(),
		ir.Set(e.End, j.end.In("r")), ir.Set(e.GoesTo, ir.Str(work.Target)), ir.Set(e.Replaced, ir.False))

	purpose := "look each join up"
	if w.History() {
		purpose = "cut each key's time wherever an input changes, and merge the neighbours that are equal"
	}
	steps = slices.Concat(steps, j.prepare(s), []ir.Step{
		ir.Match.Step(ir.Insert{Into: j.rows, Rows: j.query(s)}, "%s", purpose),
		ir.Match.Step(ir.AssignTotal(Computed, j.rows.Rows(), ir.Plus(Computed, ir.Count())), ""),
		ir.Compare.Step(old, "tag the stored rows that go, change or only get another end"),
		ir.Compare.Step(fresh, "and the rows that are new or have other values"),
	})
	if !w.Stored.Marker.Exists() {
		return steps
	}
	gap := j.version()
	gap.In, gap.Marker = ir.Test(ir.OpDiffers, j.end, j.next), ir.True
	gap.First, gap.End = ir.Tuple{j.end}, j.next
	return append(steps, merge.CompareMarkers(w, ir.Where(stored, ir.Not(isVersion)), j.rows.Rows(), gap)...)
}
