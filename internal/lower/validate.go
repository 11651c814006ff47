package lower

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// defect is one way in which an input row can be bad.
type defect struct{ when, message ir.Expr }

// kept holds for the input rows that skip_when lets through.
func (l *Flow) kept() ir.Expr {
	if l.SkipWhen.IsZero() {
		return ir.True
	}
	return ir.Or(ir.Not(holds(l.SkipWhen.Expr)), holds(l.in.unsure))
}

// usable holds for the input rows that become events. Without quarantine a bad row has ended the batch by then.
func (l *Flow) usable() ir.Expr {
	if l.Quarantine {
		return ir.And(l.kept(), ir.Not(l.bad()))
	}
	return l.kept()
}

func (l *Flow) bad() ir.Expr {
	var conditions []ir.Expr
	for _, d := range l.defects() {
		conditions = append(conditions, d.when)
	}
	return ir.Or(conditions...)
}

func (l *Flow) defects() []defect {
	defects := []defect{{l.in.problem.NotNull(), l.in.problem}}
	add := func(when ir.Expr, format string, args ...any) {
		if !when.Is(ir.False) {
			defects = append(defects, defect{when, ir.Str(fmt.Sprintf(format, args...))})
		}
	}
	for _, key := range l.keys {
		add(ir.And(key.IsNull(), ir.Not(l.isTruncate())), "the key column %q is NULL", key.Name)
		add(l.overlong(key), "the key column %q is longer than the %d characters that this engine can index", key.Name, l.share)
	}
	for i, part := range l.Sequence {
		add(part.Expr.IsNull(), "the sequence column %q is NULL", l.sequenceNames()[i])
		add(l.overlong(part.Expr), "the sequence column %q is longer than the %d characters that this engine can index", l.sequenceNames()[i], l.share)
	}
	shown := l.inputSequence()[0]
	if l.Timed() {
		shown = l.inputTime()
		add(shown.IsNull(), "the valid_time %s is NULL", strconv.Quote(shown.Name))
	}
	if l.Output.OpenEnd != "" {
		add(holds(ir.Test(ir.OpGe, shown, l.openEnd())), "its time is not before output.open_end, %s", l.Output.OpenEnd)
	}
	if !l.whereCanWait() {
		add(ir.And(ir.Not(l.isTruncate()), ir.Not(l.saysDelete()), l.whereMeetsGap(l.isGap)),
			"where reads a value that this row leaves as before, together with a column that is not stored; store that column")
	}
	return defects
}

func (l *Flow) overlong(e ir.Expr) ir.Expr {
	if e.Type.Kind != value.Text || e.Type.Length > 0 && e.Type.Length <= l.share {
		return ir.False
	}
	return holds(ir.Test(ir.OpOverlong, e, ir.Int(int64(l.share))))
}

// validate refuses a batch with a bad row, or sets such rows aside.
func (l *Flow) validate() []ir.Step {
	reason := ir.Null(text)
	for _, d := range slices.Backward(l.defects()) {
		reason = ir.If(d.when, d.message, reason)
	}
	badRows := ir.Where(l.in.table.Rows(), l.kept(), l.bad())
	record := func() ir.Expr { return l.in.record.Else(described(l.in.values.Names(), l.in.values)) }
	if !l.Quarantine {
		if l.options.FromTable {
			reason = ir.Concat(ir.Str("table "+l.Source.Table.String()+": "), reason, ir.Str(", in the row "), prefixOf(record(), 400))
		}
		check := refuse(badRows, ir.Tuple{l.in.arrival}, "correct the row or the spec, or set on_bad_row: quarantine to apply the other rows", reason, l.in.arrival)
		return []ir.Step{step(ir.Reconcile, check, "refuse the batch if a row is bad")}
	}
	where := VarSource
	if !l.options.FromTable {
		line := ir.Call(ir.OpQuotient, bigint, l.in.arrival, ir.Int(lineStep))
		where = l.in.place.Else(ir.Concat(VarSource, ir.Str(":"), line.AsText()))
	}
	steps := []ir.Step{step(ir.Reconcile, insert(l.BadRows, ir.Where(l.in.table.Rows(), l.kept(), l.bad(), l.inFirstSlice()),
		set(ledgerBatch, varBatch), set(badArrival, l.in.arrival), set(badPlace, where), set(badReason, reason), set(badRecord, record()), set(erasedKey, keyDigest(l.keys)),
	), "set each bad row aside, with its place and reason")}
	if l.Forgets {
		steps = append(steps, step(ir.Reconcile, ir.Delete{From: l.BadRows, Using: l.Forgotten, Where: ir.And(
			ledgerBatch.In(ir.Written).Eq(varBatch), ir.Tuple{erasedKey}.Match(ir.Written, ir.Given))}, "but not those of a forgotten key"))
	}
	return steps
}

func (l *Flow) countInput() ir.Step {
	counts := []ir.Output{ir.Count().As("events")}
	if !l.SkipWhen.IsZero() {
		counts = append(counts, ir.CountIf(ir.Not(l.kept())).As("skipped"))
	}
	if l.Quarantine {
		counts = append(counts, ir.CountIf(ir.And(l.kept(), l.bad())).As("quarantined"))
	}
	return l.tally(ir.Where(l.in.table.Rows(), l.inFirstSlice()), "the rows read", counts...)
}

func (l *Flow) inFirstSlice() ir.Expr {
	if !l.options.Sliced {
		return ir.True
	}
	return VarSlice.Eq(ir.Int(0))
}

// inSlice holds for the keys that the given slice of a split batch takes.
func (l *Flow) inSlice(keys ir.Tuple, slice ir.Expr) ir.Expr {
	if !l.options.Sliced {
		return ir.True
	}
	// An engine's own hash would be cheaper, but a slice's records must be the same on all, and after an upgrade.
	bucket := ir.Call(ir.OpHexValue, bigint, prefixOf(digestOf(keys...), 7))
	return ir.Call(ir.OpRemainder, bigint, bucket, VarSlices).Eq(slice)
}
