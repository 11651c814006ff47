package emit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
)

const treeLegend = `
operator trees
  Each operator reads those below it, and the lines with | are the columns that it gives.
  A name that starts with _ is a work column.
`

// Trees prints the steps of a batch as trees of operators, in no engine's SQL.
// It leaves out those that only set up or count.
func Trees(program ir.Program) string {
	var t tree
	t.WriteString(treeLegend)
	for _, note := range program.Notes[1:] { // the first is about the script
		t.line(1, "%s", note)
	}
	t.steps(slices.Concat(program.Before, program.Transaction))
	return t.String()
}

func (t *tree) steps(steps []ir.Step) {
	for _, step := range steps {
		if step.Phase == ir.Prepare || step.Phase == ir.Summary {
			continue
		}
		if step.Purpose != "" {
			t.WriteString("\n")
			t.line(1, "%s: %s", step.Phase, step.Purpose)
		}
		t.statement(2, step.Statement)
	}
}

type tree struct{ strings.Builder }

func (t *tree) line(depth int, format string, args ...any) {
	indent := strings.Repeat("  ", depth)
	lines := Wrap(fmt.Sprintf(format, args...), max(112-len(indent), 40))
	t.WriteString(indent + strings.Join(lines, "\n"+indent+"      ") + "\n")
}

// PlanName is a table's name in a plan, where that of a work table stands in <>.
func PlanName(t *ir.Table) string {
	if t.Work {
		return "<" + strings.TrimPrefix(t.Name, "__"+variablePrefix) + ">"
	}
	return t.String()
}

func aliased(name, alias string) string { return name + clause("as", alias) }

func (t *tree) statement(depth int, s ir.Statement) {
	read, written := s.Access()
	switch s := s.(type) {
	case ir.Insert:
		t.line(depth, "insert into %s", PlanName(written))
	case ir.Update:
		t.line(depth, "update %s%s", aliased(PlanName(written), ir.Written), where(s.Where))
		t.outputs(depth+1, s.Set)
	case ir.Delete:
		t.line(depth, "delete from %s%s", aliased(PlanName(written), ir.Written), where(s.Where))
	case ir.Replace:
		t.statement(depth, s.Old)
		t.line(depth, "insert into %s", PlanName(written))
	case ir.Combined:
		t.steps(s.Steps)
		return
	case ir.Let:
		t.line(depth, "let %s", spell(s.Variable))
	case ir.MustBeEmpty:
		t.line(depth, "must be empty")
		read = beneathMessage(read)
	default:
		return
	}
	t.relation(depth+1, read)
}

// beneathMessage skips the operators that only word a refusal.
func beneathMessage(r ir.Relation) ir.Relation {
	switch r := r.(type) {
	case ir.Sort:
		return beneathMessage(r.Input)
	case ir.Project:
		return r.Input
	}
	return r
}

func where(condition ir.Expr) string {
	if !condition.Exists() || condition.Is(ir.True) {
		return ""
	}
	return " where " + spell(condition)
}

func (t *tree) relation(depth int, r ir.Relation) {
	switch r := r.(type) {
	case ir.Scan:
		t.line(depth, "scan %s", aliased(PlanName(r.Table), r.Alias))
	case ir.Named:
		if r.Alias == "" {
			t.relation(depth, r.Input)
			return
		}
		t.line(depth, "%s", aliased(r.Name, r.Alias))
	case ir.Filter:
		t.line(depth, "filter %s", spell(r.Where))
	case ir.Join:
		kind, on := "join", " every pair"
		if r.Full {
			kind = "full join"
		} else if r.Outer {
			kind = "left join"
		}
		if r.On.Exists() {
			on = " on " + spell(r.On)
		}
		t.line(depth, "%s%s", kind, on)
	case ir.Project:
		t.line(depth, "project")
	case ir.Aggregate:
		t.line(depth, "aggregate%s%s", clause("by", spellAll(r.Groups)), where(r.Having))
	case ir.Window:
		for _, frame := range r.Frames {
			t.line(depth, "window %s:%s", frame.Name, describeFrame(frame))
		}
	case ir.Union:
		t.line(depth, "union all")
	case ir.Sort:
		t.line(depth, "first %d by %s", r.Limit, describeOrder(r.Order))
	}
	switch r.(type) {
	case ir.Project, ir.Aggregate, ir.Window:
		t.outputs(depth+1, ir.OutputsOf(r))
	}
	for _, input := range ir.InputsOf(r) {
		t.relation(depth+1, input)
	}
}

// outputs lists on one line the columns that pass through, and on its own each that is computed.
func (t *tree) outputs(depth int, outputs []ir.Output) {
	var passed, computed []string
	for _, o := range outputs {
		if passesOn(&o) {
			passed = append(passed, readableName(o.Name))
		} else {
			computed = append(computed, readableName(o.Name)+" = "+spell(o.Expr))
		}
	}
	if len(passed) > 0 {
		t.line(depth, "| %s", List(passed))
	}
	for _, output := range computed {
		t.line(depth, "| %s", output)
	}
}

func describeFrame(f *ir.Frame) string {
	rows := cmp.Or(clause("each", spellAll(f.Partition)), " all rows")
	return rows + clause("in order of", describeOrder(f.Order))
}

func describeOrder(order []ir.Order) string { return sortKeys(order, operand, " descending") }
