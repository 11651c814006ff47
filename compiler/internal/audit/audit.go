// Package audit lowers the questions about a flow's past: what the target was after some batch, and what role each
// event of a key plays.
//
// A program.Question goes in. What comes out is queries that run reconcile and tag over the stored events and the undo
// records, and write nothing. Delete markers are those of tag.Gaps, as in a batch.
package audit

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/reconcile"
	"github.com/scd2c/scd2c/compiler/internal/tag"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Target gives the rows that the target had, with the hidden columns that order them.
func Target(w *work.Space, q program.Question) ir.Relation {
	placed, row := tag.Placed(w, reconcile.Known(w, q)), w.Entering()
	if old := w.Leaving(); len(old.First) > 0 { // the events of the runs that a compaction has settled are gone
		row = withInterval(row, w.From(work.Anchor), old)
	}
	if !w.Stored.Marker.Exists() {
		return ir.SelectFrom(ir.Where(placed, row.In), w.Shown(row))
	}

	// Each version comes once as itself, and once more as a delete marker if a gap follows it.
	versions, gap := tag.Gaps(w, placed)
	isGap := w.WorkColumn("is_gap", ir.Boolean)
	twice := ir.With("twice", ir.Union{Inputs: []ir.Relation{
		ir.SelectFrom(nil, ir.Set(isGap, ir.False)), ir.SelectFrom(nil, ir.Set(isGap, ir.True)),
	}})
	row = withInterval(row, isGap, gap)
	row.Marker = isGap
	rows := ir.SelectFrom(ir.Where(ir.Join{Left: versions, Right: twice}, ir.Or(ir.Not(isGap), gap.In)), w.Shown(row))
	if len(w.Flow.Horizon) == 0 {
		return rows
	}
	return withSettledMarkers(w, rows, q)
}

// withInterval gives a row the interval of another where a condition holds.
func withInterval(row work.Version, condition ir.Expr, other work.Version) work.Version {
	row.First = slices.Clone(row.First)
	for i, own := range row.First {
		row.First[i] = ir.If(condition, other.First[i], own)
	}
	if row.Start.Exists() {
		row.Start = ir.If(condition, other.Start, row.Start)
	}
	row.End = ir.If(condition, other.End, row.End)
	return row
}

// withSettledMarkers adds the stored delete markers whose events a compaction has dropped.
func withSettledMarkers(w *work.Space, rows ir.Project, q program.Question) ir.Relation {
	columns, isStored := ir.ColumnsOf(rows.Outputs).Outputs(), w.WorkColumn("is_stored", ir.Boolean)
	old := ir.Where(w.Target.Rows(), reconcile.IsAsked(w, q), w.Stored.Marker, w.BeforeHorizon(w.Stored.Seq))
	both := ir.With("with_old_markers", ir.Union{Inputs: []ir.Relation{
		ir.SelectFrom(ir.With("computed", rows), columns, ir.Set(isStored, ir.False)),
		ir.SelectFrom(old, columns, ir.Set(isStored, ir.True)),
	}})
	place := slices.Concat(w.Keys, w.Stored.First)
	return w.FirstOfEach("computed_first", both, place, ir.Tuple{isStored}.Ascending(), columns)
}

// Explain lists the events of one key.
func Explain(w *work.Space, q program.Question) (x program.Explanation) {
	e := w.Event
	ranked, counts, rank := reconcile.Received(w, q)
	time := ir.Present(e.Time, ir.Null(ir.Text))[0]
	column := func(name string, of ir.Expr) []ir.Output { return ir.Set(w.WorkColumn(name, of.Type), of) }
	events := ir.SelectFrom(ranked, e.Seq.Outputs(), ir.Set(e.Arrival, e.Arrival), column("counts", counts),
		column("wins", rank.Eq(ir.Int(1))), ir.Set(e.Deleted, e.Deleted), column("time", time),
		schema.Readable(w.Fields.Map(schema.Field.Given)).As(w.Values), w.Flags.Outputs())
	x.Events.Rows = ir.Sort{Input: events, Order: append(slices.Clone(e.Seq), e.Arrival, rank).Ascending()}
	x.Roles.Rows = ir.Sort{Input: roles(w, tag.Placed(w, reconcile.Known(w, q))), Order: e.Seq.Ascending()}
	if w.Undo != nil && !w.Flow.Snapshots() {
		span := append(slices.Clone(w.Stored.Seq), schema.Batch, schema.UndoUntil)
		repeats := ir.Where(w.Undo.Rows(), reconcile.IsAsked(w, q), schema.UndoArrival.Eq(schema.IsRepeat))
		x.Repeats.Rows = ir.Sort{Input: ir.SelectFrom(repeats, span.Outputs()), Order: span.Ascending()}
	}
	return x
}

// roles says what each placed event did. A truncate that found no row is left out.
func roles(w *work.Space, placed ir.Relation) ir.Relation {
	e, shown, isTruncate, byKey := w.Event, w.GoesTo(work.Target), w.From(work.Truncate), w.ByKey()
	flag := func(name string) ir.Expr { return w.WorkColumn(name, ir.Boolean) }
	gone, follows, hadRow := flag("gone"), flag("follows_a_run"), flag("had_row")
	compared := ir.With("compared", byKey.Over(placed,
		e.Seq.Outputs(), ir.Tuple{e.Origin, e.Arrival, e.GoesTo}.Outputs(), ir.Set(gone, w.Gone()),
		ir.Set(follows, byKey.Apply(ir.OpLag, shown)), ir.Set(hadRow, byKey.Apply(ir.OpLag, ir.Not(w.Gone())))))
	upsert := ir.If(shown, ir.Str(program.Current), ir.Str(program.Superseded))
	if w.History() {
		upsert = ir.If(ir.Or(ir.Not(ir.Holds(hadRow)), follows), ir.Str(program.Opened), ir.Str(program.NoChange))
	}
	role := ir.If(isTruncate, ir.Str(program.Truncated), ir.If(gone, ir.Str(program.Deleted), upsert))
	return ir.SelectFrom(ir.Where(compared, ir.Or(ir.Not(isTruncate), ir.Holds(hadRow))),
		e.Seq.Outputs(), ir.Set(w.WorkColumn("role", ir.Text), role), ir.Set(e.Arrival, e.Arrival))
}
