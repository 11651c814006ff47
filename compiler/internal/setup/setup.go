// Package setup lowers what runs before any batch. It checks that the tables are the flow's own (ownership.go)
// and of its meaning, and makes those that are missing.
package setup

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Tables makes sure that the tables are this flow's, and creates those that are missing.
func Tables(w *work.Space) []ir.Step {
	var steps []ir.Step
	if !w.Scratch {
		steps = append(steps, CheckOwnership(w))
	}
	if name := w.Target.Schema; name != "" {
		steps = append(steps, ir.Prepare.Step(ir.CreateSchema{Name: name}, "the flow's schema"))
	}
	if !w.Scratch {
		steps = slices.Concat(steps, w.MakeHome(), w.CheckHome())
	}
	steps = append(steps, Create(w.Meta.Flow))
	if w.Flow.Forgets && !w.Scratch {
		const purpose = "if a reset left only the forgotten keys, store the new meaning"
		steps = append(steps, ir.Prepare.Step(w.Meta.Restart(&w.Flow.Meaning), purpose))
	}
	if !w.Scratch {
		steps = slices.Concat(steps, checkMeaning(w), CheckIntact(w), upgrade(w))
	}
	for _, t := range w.Needed() {
		steps = append(steps, Create(t))
	}
	if w.View != nil {
		steps = append(steps, Create(w.View))
	}
	if !w.Scratch {
		steps = append(steps, beginUndo(w)...)
	}
	return steps
}

// Added makes the tables that a batch writes and format 1 lacks, for a command that does without Tables.
func Added(w *work.Space) (steps []ir.Step) {
	for _, a := range w.Aggregates {
		if a.Distinct != nil {
			steps = append(steps, Create(a.Distinct))
		}
	}
	if w.Records() {
		steps = append(steps, Create(w.Touched))
	}
	return append(steps, Undo(w)...)
}

// Create makes a stored table unless it exists.
func Create(t *ir.Table) ir.Step { return ir.Prepare.Step(ir.Create{Table: t}, "%s", t.Purpose) }

func checkMeaning(w *work.Space) []ir.Step {
	format, fingerprint := ir.Int(schema.FormatVersion), ir.Str(w.Flow.Fingerprint())
	first := ir.InsertFirst(w.Meta.Flow,
		ir.Set(schema.FlowFormat, format), ir.Set(schema.FlowFingerprint, fingerprint),
		ir.Set(schema.FlowMeaning, ir.Str(w.Flow.JSON())))
	return []ir.Step{ir.Prepare.Step(first, "if the flow is new, store its meaning"), refuseOtherMeaning(w)}
}

// BeforeBatch stands in for Tables where those are known to exist.
func BeforeBatch(w *work.Space) []ir.Step {
	return slices.Concat(w.CheckHome(), []ir.Step{refuseOtherMeaning(w)}, upgrade(w), beginUndo(w))
}

// leavesUpgrade holds for a script that must not upgrade its flow, since a command has to check first
// what the corrected rules change.
func leavesUpgrade(w *work.Space) bool { return w.InScript && w.Flow.HasCorrectedRules() }

func upgrade(w *work.Space) []ir.Step {
	if leavesUpgrade(w) {
		return nil
	}
	return []ir.Step{w.Meta.Upgrade()}
}

func refuseOtherMeaning(w *work.Space) ir.Step {
	wrongFormat := ir.OpGt
	if leavesUpgrade(w) {
		wrongFormat = ir.OpNe
	}
	refuse := otherMeaning(w.Layout, wrongFormat, "run scd2c migrate, then compile again with --db")
	return ir.Prepare.Step(refuse, "refuse a flow whose stored meaning is another")
}

func otherMeaning(l *schema.Layout, wrongFormat ir.Op, hint string) ir.MustBeEmpty {
	other := ir.Or(schema.FlowMigration.NotNull(), differsFrom(&l.Flow.Meaning, wrongFormat))
	message := "the stored meaning of " + l.Flow.Target.String() + " is not the one that this SQL was compiled for"
	return ir.RefuseOne(ir.Where(l.Meta.Flow.Rows(), other), hint, ir.Str(message)).OfSchema()
}

// differsFrom holds for a stored flow of another meaning, or of a format that compares so with this program's.
func differsFrom(m *flow.Meaning, wrongFormat ir.Op) ir.Expr {
	isWrong := ir.Test(wrongFormat, schema.FlowFormat, ir.Int(schema.FormatVersion))
	return ir.Or(isWrong, ir.Not(schema.FlowFingerprint.Eq(ir.Str(m.Fingerprint()))))
}

// ExpectMeaning keeps a script that was saved for review from undoing a later change to the flow.
func ExpectMeaning(w *work.Space, stored *flow.Meaning) ir.Step {
	changed := ir.Where(w.Meta.Flow.Rows(), differsFrom(stored, ir.OpGt))
	message := ir.Str("the flow " + w.Flow.Target.String() + " has changed since this SQL was printed")
	return ir.Prepare.Step(ir.Refuse(changed, nil, "print the SQL again", message).OfSchema(),
		"refuse a flow that has changed since")
}

// ExpectInput keeps a joined flow from reading another as what it no longer is.
func ExpectInput(in *schema.Layout) []ir.Step {
	refuse := otherMeaning(in, ir.OpGt, "run the command again; for a script, compile again with --db")
	return append(in.CheckHome(), ir.Prepare.Step(refuse, "refuse %s if its stored meaning is another", in.Flow.Target))
}

// CheckSource refuses a source table with a column that the flow would pass over. A missing one fails the read.
func CheckSource(w *work.Space) []ir.Step {
	isListed := w.Options.FromTable && !w.Flow.Source.Elsewhere() && w.Flow.Source.Table.Query == ""
	if !isListed || w.Flow.OnNewColumn == flow.IgnoreNewColumns {
		return nil
	}
	known := w.Flow.SourceNames()
	for i, name := range known {
		known[i] = strings.ToLower(name)
	}
	source, name := schema.Foreign(w.Flow.Source.Table), ir.CatalogColumn
	isKnown := ir.OneOf(ir.Call(ir.OpLowerName, ir.Text, name), known...)
	unknown := ir.Where(source.ListedIn().Rows(), source.Listed(), ir.Not(isKnown))
	refuse := ir.Refuse(unknown, ir.Tuple{name}, "add it to columns, or set on_new_column: ignore",
		ir.Concat(ir.Str("table "+source.String()+` has the unknown column "`), name, ir.Str(`"`))).OfSchema()
	return []ir.Step{ir.Prepare.Step(refuse, "refuse a source column that the flow does not know")}
}
