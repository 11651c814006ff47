package join

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/compiler/internal/setup"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// rebuilds counts the inputs' batches of which no record says what they touched.
var rebuilds = ir.Var("rebuilds", ir.BigInt)

// flows lists the inputs, once for each flow.
func (j *Joiner) flows() (flows []*input) {
	for _, target := range j.w.Flow.Reads() {
		flows = append(flows, j.inputs[slices.IndexFunc(j.inputs, func(in *input) bool { return in.Target == target })])
	}
	return flows
}

// span gives the variables for the last batch of a flow that the target shows, or 0, and for the last that it has.
func (j *Joiner) span(target flow.TableName) (shown, last ir.Expr) {
	n := strconv.Itoa(slices.Index(j.w.Flow.Reads(), target) + 1)
	return ir.Var("shown_"+n, ir.BigInt), ir.Var("last_"+n, ir.BigInt)
}

// isPending holds for the batches of an input that the target does not show yet.
func (j *Joiner) isPending(in *input, batch ir.Expr) ir.Expr {
	shown, last := j.span(in.Target)
	return ir.And(batch.Gt(shown), batch.Le(last))
}

func (in *input) isNamed() ir.Expr { return schema.FlowName.Eq(ir.Str(in.Target.String())) }

// Look sets the variables of each input's Span.
func (j *Joiner) Look() (steps []ir.Step, spans []program.JoinInput) {
	batch, place := schema.LedgerBatch, ir.Tuple{schema.LedgerBatch, schema.LedgerToken}
	for _, in := range j.flows() {
		shown, last := j.span(in.Target)
		ledger := in.layout.Meta.Ledger
		// After a reset, the batch of that number has another token.
		known := ir.Where(ir.InnerJoin(j.w.Inputs.As("i"), ledger.As("l"), place.Match("l", "i")), in.isNamed())
		changes := ir.SelectFrom(ir.Where(ledger.Rows(), schema.ChangesRows), ir.Tuple{batch}.Outputs())
		latest := ir.Sort{Input: changes, Order: ir.Tuple{batch}.Descending(), Limit: 1}
		steps = append(steps,
			ir.Trace.Step(ir.AssignTotal(shown, known, ir.Max(batch.In("l")).Else(ir.Int(0))),
				"the last batch of %s that the target shows, and the last that it has", in.Target),
			ir.Trace.Step(ir.Let{Variable: last, Value: latest}, ""))
		spans = append(spans, program.JoinInput{Target: in.Target, Shown: shown, Last: last})
	}
	return steps, spans
}

// pending is the inputs' batches that the target does not show, for which a condition holds.
func (j *Joiner) pending(wanted func(in *input, rows ir.Relation) (ir.Relation, ir.Expr)) ir.Relation {
	var all ir.Union
	batch := schema.LedgerBatch.In("l")
	for _, in := range j.flows() {
		rows, condition := wanted(in, in.layout.Meta.Ledger.As("l"))
		rows = ir.Where(rows, j.isPending(in, batch), schema.ChangesRows.In("l"), condition)
		all.Inputs = append(all.Inputs, ir.SelectFrom(rows, ir.Tuple{batch}.Outputs()))
	}
	return ir.With("pending", all)
}

// Untraced is the pending batches whose changes cannot be followed to the flow's keys.
func (j *Joiner) Untraced() ir.Relation {
	return j.pending(func(in *input, rows ir.Relation) (ir.Relation, ir.Expr) {
		isUntraceable := func(o *input) bool { return o.Target == in.Target && o.plan.Trace == plan.Rebuild }
		if slices.ContainsFunc(j.inputs, isUntraceable) {
			return rows, ir.True
		}
		shown, _ := j.span(in.Target)
		mark := ir.Tuple{schema.Batch, schema.TouchedRow}.In("r")
		isMark := mark.Eq(ir.Tuple{schema.LedgerBatch.In("l"), ir.Int(0)})
		recorded := ir.LeftJoin(rows, in.layout.Touched.As("r"), isMark)
		return recorded, ir.Or(mark[0].IsNull(), shown.Eq(ir.Int(0)))
	})
}

// Erasures is the pending batches that have erased keys.
func (j *Joiner) Erasures() ir.Relation {
	return j.pending(func(_ *input, rows ir.Relation) (ir.Relation, ir.Expr) {
		return rows, ir.OneOf(schema.LedgerKind.In("l"), string(schema.Forget))
	})
}

// Decide does for a script what run does by looking at Untraced and Erasures.
func (j *Joiner) Decide() []ir.Step {
	const hint = "scd2c run takes the erased values out, and clears their copies"
	shown := ir.InnerJoin(j.Erasures(), j.w.Inputs.Rows())
	return []ir.Step{
		ir.Trace.Step(ir.Refuse(shown, nil, hint, ir.Str("an input has forgotten keys since the last batch")),
			"refuse to follow a forget"),
		ir.Trace.Step(ir.AssignTotal(rebuilds, j.Untraced(), ir.Count()),
			"count the inputs' batches that left no record; if there is one, all keys are taken"),
	}
}

// Advance stores the Last of each input's span as what the target shows.
func (j *Joiner) Advance() []ir.Step {
	var all ir.Union
	for _, in := range j.flows() {
		_, last := j.span(in.Target)
		entry := ir.Where(in.layout.Meta.Ledger.Rows(), schema.LedgerBatch.Eq(last))
		all.Inputs = append(all.Inputs, ir.SelectFrom(entry, ir.Set(schema.FlowName, ir.Str(in.Target.String())),
			ir.Tuple{schema.LedgerBatch, schema.LedgerToken}.Outputs()))
	}
	return []ir.Step{
		ir.Ledger.Step(ir.Delete{From: j.w.Inputs}, "note how far each input has been read"),
		ir.Ledger.Step(ir.InsertInto(j.w.Inputs, ir.With("read", all), j.w.Inputs.All().Outputs()), ""),
	}
}

// ExpectInputs refuses an input that is no longer the flow which the steps were made for.
func (j *Joiner) ExpectInputs() (steps []ir.Step) {
	for _, in := range j.flows() {
		steps = append(steps, setup.ExpectInput(in.layout)...)
	}
	return steps
}

// RefuseMoved is for a script, which cannot go round again. An engine whose transactions see one moment never refuses.
func (j *Joiner) RefuseMoved() ir.Step {
	var all ir.Union
	for _, in := range j.flows() {
		_, last := j.span(in.Target)
		later := ir.Where(in.layout.Meta.Ledger.Rows(), schema.LedgerBatch.Gt(last), schema.ChangesRows)
		all.Inputs = append(all.Inputs, ir.SelectFrom(later, ir.Tuple{schema.LedgerBatch}.Outputs()))
	}
	refuse := ir.Refuse(ir.With("later", all), nil, "run the script again",
		ir.Str("an input has had a batch meanwhile"))
	return ir.Compare.Step(refuse, "refuse inputs that were not all seen at one moment")
}

func (j *Joiner) isReader() ir.Expr { return schema.FlowName.Eq(ir.Str(j.w.Flow.Target.String())) }

// Subscribe has each input keep a record from now on, and makes the indexes by which its changes are followed.
func (j *Joiner) Subscribe() (steps []ir.Step) {
	for _, in := range j.flows() {
		readers, listed := in.layout.Meta.Readers, ir.Col("listed", ir.BigInt)
		known := ir.With("known", ir.GroupBy(ir.Where(readers.Rows(), j.isReader()), nil, ir.Set(listed, ir.Count())))
		enter := ir.InsertInto(readers, ir.Where(known, listed.Eq(ir.Int(0))),
			ir.Set(schema.FlowName, ir.Str(j.w.Flow.Target.String())), ir.Set(schema.LedgerBatch, ir.Int(0)))
		steps = append(steps, setup.Create(readers), ir.Prepare.Step(enter, ""), setup.Create(in.layout.Touched))
	}
	for _, in := range j.inputs[1:] {
		via := j.inputs[in.plan.Via].layout
		for _, column := range in.plan.Indexes {
			steps = append(steps, ir.Prepare.Step(via.JoinIndex(column, in.plan.Columns...),
				"an index on %s of %s, to follow a change of %s", column, via.Target, in.Alias))
		}
	}
	return steps
}

// Acknowledge lets each input drop its records up to the Last of its span. It comes after the commit.
func (j *Joiner) Acknowledge() (steps []ir.Step) {
	for _, in := range j.flows() {
		_, last := j.span(in.Target)
		stale := ir.And(j.isReader(), ir.Not(schema.LedgerBatch.Eq(last)))
		note := ir.UpdateWhere(in.layout.Meta.Readers, stale, ir.Set(schema.LedgerBatch, last))
		steps = append(steps, ir.Ledger.Step(note, "tell %s how far it has been read", in.Target))
	}
	return steps
}
