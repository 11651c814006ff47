package reconcile

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// defect is one way in which an input row can be bad.
type defect struct{ when, message ir.Expr }

// kept holds for the input rows that skip_when lets through.
func kept(w *work.Space) ir.Expr {
	if w.Flow.SkipWhen.IsZero() {
		return ir.True
	}
	unsure := ir.Holds(w.In.Unsure)
	for _, d := range work.Disputes(w.Flow.SkipWhen.Expr) {
		unsure = ir.Or(unsure, d.When)
	}
	return ir.Or(ir.Not(ir.Holds(w.Flow.SkipWhen.Expr)), unsure)
}

// usable holds for the input rows that become events. Without quarantine a bad row has ended the batch by then.
func usable(w *work.Space) ir.Expr {
	if quarantines(w) {
		return ir.And(kept(w), ir.Not(bad(w)))
	}
	return kept(w)
}

func bad(w *work.Space) ir.Expr { return anyOf(defects(w)) }

func anyOf(defects []defect) ir.Expr {
	var conditions []ir.Expr
	for _, d := range defects {
		conditions = append(conditions, d.when)
	}
	return ir.Or(conditions...)
}

// firstMessage is that of the first defect that a row has, or NULL.
func firstMessage(defects []defect) ir.Expr {
	message := ir.Null(ir.Text)
	for _, d := range slices.Backward(defects) {
		message = ir.If(d.when, d.message, message)
	}
	return message
}

func defects(w *work.Space) []defect {
	defects := []defect{{w.In.Problem.NotNull(), w.In.Problem}}
	add := func(when ir.Expr, format string, args ...any) {
		if !when.Is(ir.False) {
			defects = append(defects, defect{when, ir.Str(fmt.Sprintf(format, args...))})
		}
	}
	for _, key := range w.Keys {
		add(ir.And(key.IsNull(), ir.Not(isTruncate(w))), "the key column %q is NULL", key.Name)
		add(overlong(w, key), "the key column %q is longer than the %d characters that this engine can index", key.Name, w.MaxIndexedChars)
	}
	for i, part := range w.Flow.Sequence {
		add(part.Expr.IsNull(), "the sequence column %q is NULL", w.Flow.SequenceNames()[i])
		add(overlong(w, part.Expr), "the sequence column %q is longer than the %d characters that this engine can index", w.Flow.SequenceNames()[i], w.MaxIndexedChars)
	}
	shown := inputSequence(w)[0]
	if w.Flow.VersionFrom != "" {
		add(shown.IsNull(), "the version column %q is NULL", w.Flow.VersionFrom)
	}
	if w.Flow.Snapshots() && w.Flow.Timed() && w.Flow.Output.OpenEnd != "" {
		add(ir.Holds(ir.Test(ir.OpGe, w.VersionTime(shown), w.OpenEnd())), "its version is not before output.open_end, %s", w.Flow.Output.OpenEnd)
	}
	if w.Flow.Timed() {
		shown = inputTime(w)
		add(shown.IsNull(), "the valid_time %s is NULL", strconv.Quote(shown.Name))
	}
	if w.Flow.Output.OpenEnd != "" {
		add(ir.Holds(ir.Test(ir.OpGe, shown, w.OpenEnd())), "its time is not before output.open_end, %s", w.Flow.Output.OpenEnd)
	}
	meetsGap := w.WhereMeetsGap(func(f schema.Field) ir.Expr { return isGap(w, f) })
	add(ir.And(ir.Not(isTruncate(w)), ir.Not(saysDelete(w)), ir.Or(meetsGap, whereLacksUnstored(w))),
		"where reads a value that this row leaves as before, and can inherit it only if all its columns are stored; "+
			"store them, or have the source send that value")
	return slices.Concat(defects, unlistedValues(w), disputedLetters(w))
}

// whereLacksUnstored holds for a row whose where needs the earlier value of a column that is not stored.
// A field that is merely absent counts as NULL, unless that would end the row.
func whereLacksUnstored(w *work.Space) ir.Expr {
	var gaps []ir.Expr
	where := w.Flow.Where.Expr
	for _, c := range w.Flow.InputColumns() {
		if _, derived := w.Flow.Derivation(c.Name); !derived && !c.Stored && where.Mentions(c.Name) {
			field := schema.Field{Column: c, Value: ir.Col(c.Name, c.Type)}
			gaps = append(gaps, saysAsBefore(w, field), ir.And(isAbsent(w, c), ir.Not(ir.Holds(where))))
		}
	}
	return ir.Or(gaps...)
}

// disputedLetters finds the values whose case engines would change differently. Only an upsert meets where and the aggregates.
func disputedLetters(w *work.Space) (defects []defect) {
	add := func(rows ir.Expr, exprs ...ir.Expr) {
		for _, d := range work.Disputes(exprs...) {
			defects = append(defects, defect{ir.And(rows, d.When), ir.Str(d.Message)})
		}
	}
	f := w.Flow
	add(ir.True, slices.Concat(inputSequence(w), ir.Tuple{f.SkipWhen.Expr, f.DeleteWhen.Expr, f.TruncateWhen.Expr})...)
	add(ir.And(ir.Not(isTruncate(w)), ir.Not(saysDelete(w))), append(w.AggregateExpressions(), f.Where.Expr)...)
	return defects
}

func overlong(w *work.Space, e ir.Expr) ir.Expr {
	if e.Type.Kind != value.Text || e.Type.Length > 0 && e.Type.Length <= w.MaxIndexedChars {
		return ir.False
	}
	return ir.Holds(ir.Test(ir.OpOverlong, e, ir.Int(int64(w.MaxIndexedChars))))
}

func quarantines(w *work.Space) bool { return w.Plan.Reconcile.BadRows == plan.Quarantine }

// refuseInput fails at the first input row for which a condition holds.
func refuseInput(w *work.Space, condition ir.Expr, hint string, message ir.Expr) ir.MustBeEmpty {
	return ir.Refuse(ir.Where(w.In.Table.Rows(), condition), ir.Tuple{w.In.Arrival}, hint, message, w.In.Arrival)
}

// checkRows refuses a batch with a bad row, or sets such rows aside.
func checkRows(w *work.Space) []ir.Step {
	reason := firstMessage(defects(w))
	badRows := ir.Where(w.In.Table.Rows(), kept(w), bad(w))
	if !quarantines(w) {
		if w.Options.FromTable {
			reason = ir.Concat(ir.Str("table "+w.Flow.Source.Table.String()+": "), reason, ir.Str(", in the row "), ir.Prefix(record(w), 400))
		}
		check := ir.Refuse(badRows, ir.Tuple{w.In.Arrival}, "correct the row or the spec, or set on_bad_row: quarantine to apply the other rows", reason, w.In.Arrival)
		return []ir.Step{ir.Reconcile.Step(check, "refuse the batch if a row is bad")}
	}
	where := program.Source
	if !w.Options.FromTable {
		line := ir.Call(ir.OpQuotient, ir.BigInt, w.In.Arrival, ir.Int(program.MaxRowsInLine))
		where = w.In.Location.Else(ir.Concat(program.Source, ir.Str(":"), line.AsText()))
	}
	wanted := ir.And(kept(w), bad(w), inFirstSlice(w))
	rows := ir.Where(w.In.Table.Rows(), wanted)
	row := slices.Concat(ir.Set(schema.QuarantineArrival, w.In.Arrival), ir.Set(schema.QuarantinePlace, where),
		ir.Set(schema.QuarantineReason, reason), ir.Set(schema.QuarantineRecord, record(w)),
		ir.Set(schema.ForgottenKey, schema.KeyDigest(w.Keys)))
	if w.Flow.Forgets { // a row that was written and deleted again would be in the engine's files
		digest := schema.ForgottenKey
		all := ir.Named{Name: "bad_rows", Alias: "b", Input: ir.SelectFrom(rows, row)}
		joined := ir.Join{Left: all, Right: w.Meta.Forgotten.As("f"), On: ir.Tuple{digest}.Match("f", "b"), Outer: true}
		rows, row = ir.Where(joined, digest.In("f").IsNull()), ir.ColumnsOf(row).In("b").Outputs()
	}
	insert := ir.InsertInto(w.Meta.Quarantine, rows, ir.Set(schema.LedgerBatch, work.Batch), row)
	return []ir.Step{ir.Reconcile.Step(insert, "set each bad row aside, with its place and reason")}
}

// record is a bad row as it came. A flow with secrets keeps only its key, since fields out of
// place can put one in any column.
func record(w *work.Space) ir.Expr {
	if w.Flow.HasSecrets() {
		keys := ir.Concat(ir.Str(program.Withheld+" "), w.DescribedKey())
		if w.Options.FromTable { // whose Record has every column
			return keys
		}
		return w.In.Record.Else(keys)
	}
	var names []string
	var values ir.Tuple
	for _, read := range w.In.AsRead {
		names, values = append(names, read.Name), append(values, read.Expr)
	}
	return w.In.Record.Else(ir.Described(names, values))
}

func inFirstSlice(w *work.Space) ir.Expr {
	if !w.Options.Split {
		return ir.True
	}
	return program.Slice.Eq(ir.Int(0))
}

// inSlice holds for the keys that the given slice of a split batch takes.
func inSlice(w *work.Space, keys ir.Tuple, slice ir.Expr) ir.Expr {
	if !w.Options.Split {
		return ir.True
	}
	// An engine's own hash would be cheaper, but a slice's records must be the same on all, and after an upgrade.
	bucket := ir.Call(ir.OpHexValue, ir.BigInt, ir.Prefix(schema.DigestOf(keys...), 7))
	return ir.Call(ir.OpRemainder, ir.BigInt, bucket, program.Slices).Eq(slice)
}
