package maintain

import (
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Preflight refuses a migration that the stored events rule out. It only reads, and the tables in their old form.
func (m Migration) Preflight(catalog program.Catalog) (steps []ir.Step) {
	if m.Next.Flow.IsJoined() {
		return m.refuseUnjoinable()
	}
	pairs := slices.DeleteFunc(m.Altered(), func(p schema.TablePair) bool { return len(catalog(p.Old)) == 0 })
	for _, pair := range pairs {
		steps = append(steps, m.refuseLostValues(pair)...)
	}
	steps = append(steps, m.refuseLostOrder(pairs)...)
	for _, pair := range pairs {
		steps = append(steps, m.refuseFailedFills(pair)...)
		if pair.Old == m.Old.Target {
			steps = append(steps, m.refuseLossToNewColumns(pair)...)
		}
	}
	return slices.Concat(steps, m.refuseReachedOpenEnd(), m.refuseUnjudgedEvents(), m.refuseUnaskedFilter(pairs))
}

// hintFor adds the way on for a value that only the undo records have. They are checked last.
func (m Migration) hintFor(t *ir.Table, hint string) string {
	if t == m.Old.Undo {
		return hint + "; or migrate with keep_undo: 0, which drops the undo records"
	}
	return hint
}

// refuseAtKey refuses some old rows, with a message that has the key of the first between two texts.
func (m Migration) refuseAtKey(rows ir.Relation, before, after, hint string) ir.MustBeEmpty {
	return ir.Refuse(rows, nil, hint, ir.Concat(ir.Str(before), m.From.DescribedKey(), ir.Str(after)))
}

func (m Migration) refuseLostValues(pair schema.TablePair) (steps []ir.Step) {
	zoned := m.Next.Flow.Source.Zone().String() != "UTC"
	for _, r := range pair.Retypes() {
		v, to := ir.Col(r.Was.Name, r.Was.Type), r.Now.Type
		lost := ir.Not(survives(v, to, zoned))
		if r.Now.Share > 0 && r.Now.Share != r.Was.Share {
			lost = ir.Or(lost, ir.Test(ir.OpOverlong, spelled(v, to), ir.Int(int64(r.Now.Share))))
		}
		if lost.Is(ir.False) {
			continue
		}
		why := fmt.Sprintf(" in the column %q, which would not stay the same as %s", v.Name, to)
		if zoned && to.IsMoment() {
			why += " under source.time_zone"
		}
		message := ir.Concat(ir.Str(fmt.Sprintf("%s has ", pair.Old)), ir.Quoted(v.AsText()), ir.Str(why))
		hint := m.hintFor(pair.Old, "choose a type that holds it, or change the spec back")
		check := ir.Refuse(ir.Where(pair.Old.Rows(), v.NotNull(), lost), nil, hint, message)
		steps = append(steps, ir.Prepare.Step(check, "refuse a value of %s in %s that its new type would change",
			v.Name, pair.Old))
	}
	return steps
}

// refuseLostOrder is for texts that become other values: two keys must not become one, nor two events change places.
func (m Migration) refuseLostOrder(pairs []schema.TablePair) (steps []ir.Step) {
	text := ir.Col("old_text", ir.Text)
	check := func(what string, ordered bool, columns ...ir.Expr) {
		to, names := columns[0].Type, ir.Tuple(columns).Names()
		var texts ir.Union
		for _, pair := range pairs {
			for _, r := range pair.Retypes() {
				leavesText := r.Was.Type.Kind == value.Text && r.Now.Type == to && to.Kind != value.Text
				if leavesText && slices.Contains(names, r.Now.Name) {
					texts.Inputs = append(texts.Inputs,
						ir.SelectFrom(pair.Old.Rows(), ir.Set(text, ir.Col(r.Was.Name, r.Was.Type))))
				}
			}
		}
		if texts.Inputs == nil {
			return
		}
		now, before, nowBefore := ir.Col("new_value", to), ir.Col("text_before", ir.Text), ir.Col("value_before", to)
		all := ir.Where(ir.Named{Name: "texts", Input: texts}, text.NotNull())
		values := ir.With("converted", ir.DistinctFrom(all, ir.Set(text, text), ir.Set(now, converted(text, to))))
		frame := &ir.Frame{Name: "in_order", Order: ir.Tuple{now, text}.Ascending()}
		if !ordered { // so that a cluster can share the values out
			frame.Partition, frame.Order = ir.Tuple{now}, ir.Tuple{text}.Ascending()
		}
		pairsOf := ir.With("neighbours", frame.Over(values, ir.Tuple{text, now}.Outputs(),
			ir.Set(before, frame.Apply(ir.OpLag, text)), ir.Set(nowBefore, frame.Apply(ir.OpLag, now))))
		wrong, outcome := nowBefore.Eq(now), " would be one as "
		if ordered {
			wrong, outcome = ir.Or(wrong, before.Gt(text)), " would not keep their order as "
		}
		message := ir.Concat(ir.Str("the values "), ir.Quoted(before.AsText()), ir.Str(" and "),
			ir.Quoted(text.AsText()), ir.Str(" of "+what+outcome+to.String()))
		refusal := ir.Refuse(ir.Where(pairsOf, wrong), nil,
			"change the spec back, or give it another target and replay the feed", message)
		steps = append(steps, ir.Prepare.Step(refusal, "refuse texts of %s that the new type would confuse", what))
	}
	for _, key := range m.Next.Keys {
		check("the key "+key.Name, false, key)
	}
	for i, column := range m.Next.Stored.Seq {
		columns := ir.Tuple{column, m.Next.Stored.Version}
		if m.Next.History() {
			columns = append(columns, m.Next.Stored.First[i])
		}
		check("the sequence", true, columns...)
	}
	return steps
}

// refuseFailedFills holds the stored rows to what a batch's rows must meet under derive.
func (m Migration) refuseFailedFills(pair schema.TablePair) (steps []ir.Step) {
	rows, hasValues := m.upserts(pair)
	if !hasValues {
		return nil
	}
	for _, fill := range m.Fills {
		if fill.Former.Exists() {
			both := ir.Where(pair.Old.Rows(), overOld(pair, ir.Test(ir.OpNe, fill.Value, fill.Former)))
			what := fmt.Sprintf("%q and %q have different values in %s at ", fill.Former.Name, fill.Name, pair.Old)
			hint := m.hintFor(pair.Old, "leave out --rename")
			check := m.refuseAtKey(both, what, ", so they are not one column", hint)
			steps = append(steps, ir.Prepare.Step(check, "refuse a row of %s that has both names' values", pair.Old))
		}
		for _, d := range work.Uncomputable(overOld(pair, fill.Expr)) {
			what := fmt.Sprintf("derive %q cannot be filled in %s at ", fill.Name, pair.Old)
			hint := m.hintFor(pair.Old, "have the expression pass over such a value")
			check := m.refuseAtKey(ir.Where(pair.Old.Rows(), rows, d.When), what, ": "+d.Message, hint)
			steps = append(steps, ir.Prepare.Step(check,
				"refuse a row of %s for which %s cannot be derived", pair.Old, fill.Name))
		}
	}
	return steps
}

// refuseLossToNewColumns is for a where or a derive that comes to be computed from the stored rows, and reads a
// column that they never had. Its NULL would remove versions, or replace values that nothing can bring back.
func (m Migration) refuseLossToNewColumns(target schema.TablePair) (steps []ir.Step) {
	result := func(e ir.Expr) ir.Expr { return m.asFilled(target, e) }
	refuse := func(e, lost ir.Expr, reader, outcome, hint string) {
		lacking, found := find(m.Next.Fields, func(f schema.Field) bool {
			_, existed := target.Was(f.Name)
			_, isFilled := m.fill(f.Name)
			return !existed && !isFilled && e.Mentions(f.Name)
		})
		if !found {
			return
		}
		why := fmt.Sprintf("%s reads %q, which the stored rows lack, so %s, as for ", reader, lacking.Name, outcome)
		check := ir.Refuse(ir.Where(target.Old.Rows(), m.From.IsVersion(), lost), nil,
			fmt.Sprintf(hint, lacking.Name), ir.Concat(ir.Str(why), m.From.DescribedKey()))
		steps = append(steps, ir.Prepare.Step(check, "refuse a row that %s needs %s for", reader, lacking.Name))
	}
	if filter := m.To.Filter; filter.Exists() {
		lost := result(filter).IsNull()
		if m.Old.Flow.Where.Text == m.Next.Flow.Where.Text {
			lost = ir.Not(ir.Holds(result(filter)))
		}
		refuse(filter, lost, "where", "their versions would go",
			"to keep them, have where also accept %q IS NULL; or give the spec another target and replay the feed")
	}
	formulas := m.Old.Flow.Formulas()
	for _, old := range m.Old.Fields {
		next, _ := m.successor(old)
		if _, recomputable := formulas[old.Name]; recomputable || !next.Formula.Exists() {
			continue
		}
		lost := ir.And(old.Value.NotNull(), ir.Test(ir.OpDiffers, result(next.Value), result(next.Formula)))
		refuse(next.Formula, lost, fmt.Sprintf("derive %q", next.Name), "its values would be lost",
			"give that entry a new name, and the old column keeps them; or leave %q unstored")
	}
	return steps
}

func (m Migration) refuseReachedOpenEnd() (steps []ir.Step) {
	old, next := m.Old, m.Next
	if next.Flow.Output.OpenEnd == "" || next.Flow.Output.OpenEnd == old.Flow.Output.OpenEnd {
		return nil
	}
	for _, t := range schema.Existing(old.Target, old.Aux, old.Truncates, old.Snapshots) {
		at := old.Stored.Seq[0]
		if t == old.Snapshots {
			at = old.Stored.Version
		} else if old.Flow.Timed() {
			at = old.Stored.Time
		}
		late := ir.Where(t.Rows(), ir.Test(ir.OpGe, converted(at, next.Flow.IntervalType()), next.OpenEnd()))
		message := ir.Concat(ir.Str("output.open_end, "+next.Flow.Output.OpenEnd+", is not after the stored event at "),
			at.AsText())
		check := ir.Refuse(late, nil, "choose an open_end that no event will reach", message)
		steps = append(steps, ir.Prepare.Step(check, "refuse an open end that an event in %s has reached", t))
	}
	return steps
}

// refuseUnjudgedEvents is for a where that can no longer be judged from stored rows.
// The upserts that failed it would come alive.
func (m Migration) refuseUnjudgedEvents() []ir.Step {
	if !m.From.FiltersLate() || m.To.FiltersLate() || m.Next.Flow.Where.IsZero() {
		return nil
	}
	failed := ir.Where(m.Old.Aux.Rows(), ir.Not(m.Old.Stored.Deleted), ir.Not(ir.Holds(m.From.Filter)))
	check := m.refuseAtKey(failed,
		"where would read a column that is not stored, so the stored events of ", " could no longer be judged by it",
		"store the columns that where reads, or give the spec another target and replay the feed")
	return []ir.Step{ir.Prepare.Step(check, "refuse events that only the stored columns keep out of the target")}
}

// refuseUnaskedFilter is for a flow that starts to inherit, as by a new column, and so judges its stored rows by where.
// Some may be from before the present where, and nobody has asked for them to go.
func (m Migration) refuseUnaskedFilter(pairs []schema.TablePair) []ir.Step {
	target, exists := find(pairs, func(p schema.TablePair) bool { return p.Old == m.Old.Target })
	if !exists || m.From.FiltersLate() || !m.To.FiltersLate() || m.Old.Flow.Where.Text != m.Next.Flow.Where.Text {
		return nil
	}
	failed := ir.Where(m.Old.Target.Rows(), m.From.IsVersion(), ir.Not(ir.Holds(m.asFilled(target, m.To.Filter))))
	message := ir.Concat(ir.Str("with this change where judges the stored rows too, "+
		"and those from before it would go, as for "), m.From.DescribedKey())
	check := ir.Refuse(failed, nil, "have where accept the rows that are to stay; scd2c migrate "+m.Next.Flow.SpecPath+
		" then counts those that go", message)
	return []ir.Step{ir.Prepare.Step(check, "refuse to remove versions by a where that has not changed")}
}
