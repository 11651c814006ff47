// Package audit lowers the questions about a flow's past: what the target was after some batch, and what part each event of a key plays.
//
// Each is a query that runs reconcile and tag over the stored events and the undo records. None writes anything.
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
	placed := tag.Placed(w, reconcile.Known(w, q))
	if !w.Stored.Marker.Exists() {
		version := asKnown(w)
		return ir.SelectFrom(ir.Where(placed, version.In), w.Shown(version))
	}
	if len(w.Flow.Horizon) == 0 {
		return withMarkers(w, placed)
	}
	return withSettledMarkers(w, withMarkers(w, placed), q)
}

// asKnown is a placed event as a row of the target.
func asKnown(w *work.Space) work.Version {
	version := w.Entering()
	if old := w.Leaving(); len(old.First) > 0 { // the events of the runs that a compaction has settled are gone
		settled := func(was, now ir.Expr) ir.Expr { return ir.If(w.From(work.Anchor), was, now) }
		version.First = slices.Clone(version.First)
		for i := range version.First {
			version.First[i] = settled(old.First[i], version.First[i])
		}
		version.End = settled(old.End, version.End)
		if w.Clocked() {
			version.Start = settled(old.Start, version.Start)
		}
	}
	return version
}

// withSettledMarkers adds the stored delete markers whose events a compaction has dropped.
func withSettledMarkers(w *work.Space, rows ir.Relation, q program.Question) ir.Relation {
	columns, isStored := ir.ColumnsOf(ir.OutputsOf(rows)), w.WorkColumn("is_stored", ir.Boolean)
	asked := w.Keys[:len(q.Key)].Eq(w.KeyLiteral(q.Key))
	old := ir.Where(w.Target.Rows(), asked, w.Stored.Marker, w.BeforeHorizon(w.Stored.Seq))
	both := ir.Named{Name: "with_old_markers", Input: ir.Union{Inputs: []ir.Relation{
		ir.SelectFrom(ir.Named{Name: "computed", Input: rows}, columns.Outputs(), ir.Set(isStored, ir.False)),
		ir.SelectFrom(old, columns.Outputs(), ir.Set(isStored, ir.True)),
	}}}
	place := slices.Concat(w.Keys, w.Stored.First)
	return w.FirstOfEach("computed_first", both, place, ir.Tuple{isStored}.Ascending(), columns.Outputs())
}

// withMarkers gives each version, and once more as a delete marker if a gap follows it.
func withMarkers(w *work.Space, placed ir.Named) ir.Relation {
	versions, gap := tag.Gaps(w, placed)
	isGap := w.WorkColumn("is_gap", ir.Boolean)
	twice := ir.Named{Name: "twice", Input: ir.Union{Inputs: []ir.Relation{ir.SelectFrom(nil, ir.Set(isGap, ir.False)), ir.SelectFrom(nil, ir.Set(isGap, ir.True))}}}
	row := asKnown(w)
	row.First, row.Marker = slices.Clone(row.First), isGap
	for i := range row.First {
		row.First[i] = ir.If(isGap, gap.First[i], row.First[i])
	}
	row.End = ir.If(isGap, gap.End, row.End)
	if w.Clocked() {
		row.Start = ir.If(isGap, gap.Start, row.Start)
	}
	return ir.SelectFrom(ir.Where(ir.Join{Left: versions, Right: twice}, ir.Or(ir.Not(isGap), gap.In)), w.Shown(row))
}

// Explain lists the events of one key.
func Explain(w *work.Space, q program.Question) program.Explanation {
	e := w.Event
	ranked, counts, rank := reconcile.Received(w, q)
	time := ir.Null(ir.Text)
	if e.Time.Exists() {
		time = e.Time
	}
	details := ir.Tuple{e.Arrival, counts, rank.Eq(ir.Int(1)), e.Deleted, time}
	names := ir.Tuple{e.Arrival, w.WorkColumn("counts", ir.Boolean), w.WorkColumn("wins", ir.Boolean), e.Deleted, w.WorkColumn("time", time.Type)}
	events := ir.SelectFrom(ranked, e.Seq.Outputs(), details.As(names), schema.Readable(w.Fields.Map(schema.Field.Given)).As(w.Values), w.Flags.Outputs())
	x := program.Explanation{
		Events: ir.Query{Rows: ir.Sort{Input: events, Order: append(slices.Clone(e.Seq), e.Arrival, rank).Ascending()}},
		Parts:  ir.Query{Rows: ir.Sort{Input: parts(w, tag.Placed(w, reconcile.Known(w, q))), Order: e.Seq.Ascending()}},
	}
	if w.Undo != nil && !w.Flow.Snapshots() {
		span := append(slices.Clone(w.Stored.Seq), schema.Batch, schema.UndoUntil)
		repeats := ir.Where(w.Undo.Rows(), w.Keys.Eq(w.KeyLiteral(q.Key)), schema.UndoArrival.Eq(schema.IsRepeat))
		x.Repeats.Rows = ir.Sort{Input: ir.SelectFrom(repeats, span.Outputs()), Order: span.Ascending()}
	}
	return x
}

func parts(w *work.Space, placed ir.Relation) ir.Relation {
	e, shown := w.Event, w.GoesTo(work.Target)
	frame := w.ByKey()
	gone, follows, hadRow := w.WorkColumn("gone", ir.Boolean), w.WorkColumn("follows_a_run", ir.Boolean), w.WorkColumn("had_row", ir.Boolean)
	compared := ir.Named{Name: "compared", Input: ir.Window{Input: placed, Frames: []*ir.Frame{frame}, Outputs: slices.Concat(
		append(slices.Clone(e.Seq), e.Origin, e.Arrival, e.GoesTo).Outputs(), ir.Set(gone, w.Gone()),
		ir.Set(follows, frame.Apply(ir.OpLag, shown)), ir.Set(hadRow, frame.Apply(ir.OpLag, ir.Not(w.Gone()))))}}
	upsert := ir.If(shown, ir.Str(program.Current), ir.Str(program.Superseded))
	if w.History() {
		upsert = ir.If(ir.Or(ir.Not(ir.Holds(hadRow)), follows), ir.Str(program.Opened), ir.Str(program.NoChange))
	}
	part := ir.If(w.From(work.Truncate), ir.Str(program.Truncated), ir.If(gone, ir.Str(program.Deleted), upsert))
	return ir.SelectFrom(ir.Where(compared, ir.Or(ir.Not(w.From(work.Truncate)), ir.Holds(hadRow))), e.Seq.Outputs(), ir.Set(w.WorkColumn("part", ir.Text), part), ir.Set(e.Arrival, e.Arrival))
}
