package join

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
)

func columnsOf(entries []flow.Derivation) (columns ir.Tuple) {
	for _, d := range entries {
		columns = append(columns, ir.Col(d.Name, d.Expr.Type))
	}
	return columns
}

func (j *Joiner) byKey(name string, order ...ir.Order) *ir.Frame {
	return &ir.Frame{Name: name, Partition: j.w.Keys, Order: order}
}

// versions merges the pieces that follow each other with equal values. The last piece of each version stands for it,
// and finds its start at the piece that follows the version before.
func (j *Joiner) versions(pieces ir.Named) ir.Relation {
	w, selected := j.w, columnsOf(j.spec.Select)
	byTime := j.byKey("by_time", ir.Order{By: j.start})
	ahead := func(of ir.Expr) ir.Expr { return byTime.Apply(ir.OpLead, of) }
	keyStart, isLast := w.WorkColumn("key_start", j.start.Type), w.WorkColumn("is_last", ir.Boolean)
	ends := ir.Or(j.end.IsNull(), ir.Test(ir.OpDiffers, j.end, ahead(j.start)),
		ir.Or(selected.Each(ir.OpDiffers, selected.Map(ahead))...))
	marked := byTime.Over(pieces, slices.Concat(w.Keys, ir.Tuple{j.start, j.end}, selected).Outputs(),
		ir.Set(j.next, ahead(j.start)), ir.Set(keyStart, byTime.Apply(ir.OpFirst, j.start)), ir.Set(isLast, ends))
	for i, c := range columnsOf(j.spec.First) {
		known := j.byKey("known_"+strconv.Itoa(i+1), ir.Order{By: c.IsNull()}, ir.Order{By: j.start})
		marked.Frames, marked.Outputs = append(marked.Frames, known), append(marked.Outputs, first(known, c))
	}
	backwards := j.byKey("backwards", ir.Order{By: j.start, Descending: true})
	for i, c := range columnsOf(j.spec.Latest) {
		if i == 0 {
			marked.Frames = append(marked.Frames, backwards)
		}
		marked.Outputs = append(marked.Outputs, first(backwards, c))
	}

	// The piece's own start orders them, under another name than the version's.
	last := w.WorkColumn("last", j.start.Type)
	marked.Outputs[len(w.Keys)].Name = last.Name
	inOrder := j.byKey("by_time", ir.Order{By: last})
	versions := inOrder.Over(ir.Where(ir.With("marked", marked), isLast), w.Keys.Outputs(),
		ir.Set(j.start, inOrder.Apply(ir.OpLag, j.next).Else(keyStart)),
		slices.Concat(columnsOf(j.spec.Computed()), ir.Tuple{j.end, j.next}).Outputs())
	if len(j.spec.Previous) == 0 {
		return versions
	}
	return j.withPrevious(versions)
}

func first(frame *ir.Frame, column ir.Expr) ir.Output {
	return frame.Apply(ir.OpFirst, column).As(column.Name)
}

// withPrevious numbers the stretches of versions in which a column stays the same. All of a stretch show the value
// that its first version had behind it.
func (j *Joiner) withPrevious(versions ir.Window) ir.Relation {
	own, byTime := ir.ColumnsOf(versions.Outputs).Outputs(), j.byKey("by_time", ir.Order{By: j.start})
	var behind, numbers []ir.Output
	result := ir.Window{Outputs: own}
	for i, d := range j.spec.Previous {
		n := strconv.Itoa(i + 1)
		value, stretch := ir.Col(d.Name, d.Expr.Type), j.w.WorkColumn("stretch_"+n, ir.BigInt)
		lag := versions.Frames[0].Apply(ir.OpLag, d.Expr)
		changes := byTime.Apply(ir.OpCount, ir.When(ir.Test(ir.OpDiffers, d.Expr, value), ir.Int(1)))
		behind, numbers = append(behind, lag.As(d.Name)), append(numbers, value.As(d.Name), changes.As(stretch.Name))
		frame := &ir.Frame{
			Name: "stretch_" + n, Partition: append(slices.Clone(j.w.Keys), stretch), Order: byTime.Order,
		}
		result.Frames, result.Outputs = append(result.Frames, frame), append(result.Outputs, first(frame, value))
	}
	versions.Outputs = append(versions.Outputs, behind...)
	result.Input = ir.With("numbered", byTime.Over(ir.With("versions", versions), own, numbers))
	return result
}
