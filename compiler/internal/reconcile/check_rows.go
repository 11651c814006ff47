package reconcile

import (
	"fmt"
	"slices"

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
	f, defects := w.Flow, []defect{{w.In.Problem.NotNull(), w.In.Problem}}
	add := func(when ir.Expr, format string, args ...any) {
		if !when.Is(ir.False) {
			defects = append(defects, defect{when, ir.Str(fmt.Sprintf(format, args...))})
		}
	}
	addIndexed := func(role, name string, column, isNeeded ir.Expr) {
		add(ir.And(column.IsNull(), isNeeded), "the %s column %q is NULL", role, name)
		add(overlong(w, column), "the %s column %q is longer than the %d characters that this engine can index",
			role, name, w.MaxIndexedChars)
	}
	addOpenEnded := func(what string, time ir.Expr) {
		if end := f.Output.OpenEnd; end != "" {
			add(ir.Holds(time.Ge(w.OpenEnd())), "its %s is not before output.open_end, %s", what, end)
		}
	}
	for _, key := range w.Keys {
		addIndexed("key", key.Name, key, ir.Not(isTruncate(w)))
	}
	for i, column := range f.Sequence {
		addIndexed("sequence", f.SequenceNames()[i], column.Expr, ir.True)
	}
	shown := inputSequence(w)[0]
	if f.VersionFrom != "" {
		add(shown.IsNull(), "the version column %q is NULL", f.VersionFrom)
	}
	if f.Snapshots() && f.Timed() {
		addOpenEnded("version", w.VersionTime(shown))
	}
	if f.Timed() {
		shown = inputTime(w)
		add(shown.IsNull(), "the valid_time %q is NULL", shown.Name)
	}
	addOpenEnded("time", shown)
	meetsGap := w.WhereMeetsGap(func(f schema.Field) ir.Expr { return isGap(w, f) })
	add(ir.And(isUpsert(w), ir.Or(meetsGap, whereLacksUnstored(w))),
		"where reads a value that this row leaves as before, and can inherit it only if all its columns are stored; "+
			"store them, or have the source send that value")
	return slices.Concat(defects, unlistedValues(w), disputedLetters(w))
}

// unlistedValues finds the values that a column's list in the spec lacks, such as a new word for a delete.
func unlistedValues(w *work.Space) (defects []defect) {
	for _, column := range w.In.Values {
		var listed []ir.Expr
		for _, v := range w.Flow.Source.ValuesOf(column.Name) {
			listed = append(listed, column.Eq(ir.Lit(v.Text, column.Type)))
		}
		if listed == nil {
			continue
		}
		const advice = " is not among its values in the spec; add it there, and to delete_when if it marks a delete"
		message := ir.Concat(ir.Str(fmt.Sprintf("column %q: ", column.Name)),
			quoted(w, column.AsText(), "the value"), ir.Str(advice))
		defects = append(defects, defect{ir.Holds(ir.Not(ir.Or(listed...))), message})
	}
	return defects
}

// quoted shows an input's text in a message. A flow with secrets has other words in its place.
func quoted(w *work.Space, text ir.Expr, instead string) ir.Expr {
	if w.Flow.HasSecrets() {
		return ir.Str(instead)
	}
	return ir.Quoted(text)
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

// disputedLetters finds the values whose case engines would change differently.
// Only an upsert meets where and the aggregates.
func disputedLetters(w *work.Space) (defects []defect) {
	add := func(rows ir.Expr, exprs ...ir.Expr) {
		for _, d := range work.Disputes(exprs...) {
			defects = append(defects, defect{ir.And(rows, d.When), ir.Str(d.Message)})
		}
	}
	f := w.Flow
	add(ir.True, append(inputSequence(w), f.SkipWhen.Expr, f.DeleteWhen.Expr, f.TruncateWhen.Expr)...)
	add(isUpsert(w), append(w.AggregateExpressions(), f.Where.Expr)...)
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
	isBad, faults := ir.And(kept(w), bad(w)), defects(w)
	faults[len(faults)-1].when = ir.True // the row is bad
	reason := firstMessage(faults)
	if !quarantines(w) {
		if w.Options.FromTable {
			table := w.Flow.Source.Table.Label() + ": "
			reason = ir.Concat(ir.Str(table), reason, ir.Str(", in the row "), ir.Prefix(record(w), 400))
		}
		hint := "correct the row or the spec, or set on_bad_row: quarantine to apply the other rows"
		return []ir.Step{step(refuseInput(w, isBad, hint, reason), "refuse the batch if a row is bad")}
	}
	place := program.Source
	if !w.Options.FromTable {
		place = w.In.Location.Else(ir.Concat(program.Source, ir.Str(":"), lineOf(w.In.Arrival).AsText()))
	}
	rows, digest := ir.Where(w.In.Table.Rows(), isBad, inFirstSlice(w)), schema.ForgottenKey
	row := slices.Concat(ir.Set(schema.QuarantineArrival, w.In.Arrival), ir.Set(schema.QuarantinePlace, place),
		ir.Set(schema.QuarantineReason, reason), ir.Set(schema.QuarantineRecord, record(w)),
		ir.Set(digest, schema.KeyDigest(w.Keys)))
	if w.Flow.Forgets { // a row that was written and deleted again would be in the engine's files
		all := ir.With("bad_rows", ir.SelectFrom(rows, row))
		joined := ir.LeftJoin(all.As("b"), w.Meta.Forgotten.As("f"), ir.Tuple{digest}.Match("f", "b"))
		rows, row = ir.Where(joined, digest.In("f").IsNull()), ir.ColumnsOf(row).In("b").Outputs()
	}
	setAside := ir.SelectFrom(rows, ir.Set(schema.LedgerBatch, work.Batch), row)
	return []ir.Step{insert(w.Meta.Quarantine, setAside, "set each bad row aside, with its place and reason")}
}

func lineOf(arrival ir.Expr) ir.Expr {
	return ir.Call(ir.OpQuotient, ir.BigInt, arrival, ir.Int(program.MaxRowsInLine))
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
