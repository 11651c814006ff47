package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/emit"
	"github.com/scd2c/scd2c/internal/ir"
)

// Plan is the work of one batch of one flow. Package compiler makes one.
type Plan ir.Sealed

// SQL spells the plan as a script for the engine's own client. The same spec always gives the same text.
func (p Plan) SQL(d Dialect) string { return emit.Script(emit.Sealed(d).Open(), ir.Sealed(p).Open()) }

var phaseSummaries = map[ir.Phase]string{
	ir.Read:        "take the batch from the source table",
	ir.Ledger:      "make sure that the batch is applied once",
	ir.Reconcile:   "check the batch, gather the stored events that it can affect, and leave one event for each key and sequence",
	ir.Tag:         "work out where each event belongs",
	ir.MergeAux:    "keep the events that the target does not show, for late events to come",
	ir.MergeTarget: "write the rows that differ, and no others",
	ir.Select:      "turn the changes to current rows into signed records",
	ir.Fold:        "apply the records to the stored groups",
	ir.Log:         "keep the changes for the sinks",
}

const legend = `
how to read it
  Each operator reads those below it, and the lines with | are the columns that it gives.
  A name in <> is a work table, private to the batch, and one that starts with _ is a work column.
`

// String describes the plan for people: its tables, then each step with its
// operators. It leaves out the steps that only set up or count.
func (p Plan) String() string {
	program := ir.Sealed(p).Open()
	var t tree
	t.line(0, "%s. Planned by scd2c.", program.Title)
	for _, fact := range program.Facts {
		t.line(1, "%s", fact)
	}
	t.line(0, "\ntables")
	steps := slices.Concat(program.Before, program.Transaction)
	for _, step := range steps {
		if create, ok := step.Statement.(ir.Create); ok {
			t.line(1, "%s: %s", tableName(create.Table), create.Table.Purpose)
		}
	}
	t.WriteString(legend)
	for _, note := range program.Notes[1:] { // the first is about the script
		t.line(1, "%s", note)
	}
	var phase ir.Phase
	for _, step := range steps {
		summary, shown := phaseSummaries[step.Phase]
		if !shown {
			continue
		}
		if step.Phase != phase {
			phase = step.Phase
			t.line(0, "\n%s: %s", phase, summary)
		}
		if phase == ir.Ledger {
			t.line(1, "* %s", step.Purpose)
			continue
		}
		t.line(0, "")
		t.line(1, "* %s", step.Purpose)
		t.statement(2, step.Statement)
	}
	return t.String()
}

type tree struct{ strings.Builder }

const lineWidth = 118

// line writes text at a depth, folded at spaces.
func (t *tree) line(depth int, format string, args ...any) {
	text, indent := fmt.Sprintf(format, args...), strings.Repeat("  ", depth)
	for hanging := indent + "      "; len(indent)+len(text) > lineWidth; indent = hanging {
		cut := strings.LastIndexByte(text[:min(len(text), max(lineWidth-len(indent), 40))], ' ')
		if cut <= 0 {
			break
		}
		t.WriteString(indent + text[:cut] + "\n")
		text = text[cut+1:]
	}
	t.WriteString(indent + text + "\n")
}
