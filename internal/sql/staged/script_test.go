package staged

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/ir"
)

var (
	id, name = ir.Col("id", ir.BigInt), ir.Col("name", ir.Text)
	people   = &ir.Table{Name: "people", Key: []string{"id"}, Columns: ir.Required(id, name)}
	ledger   = &ir.Table{Name: "people__scd2c_ledger", Key: people.Key, Columns: people.Columns, Guarded: true}
	input    = &ir.Table{Name: "__scd2c_input", Columns: people.Columns, Work: true}
)

func addTo(t *ir.Table, where ...ir.Expr) ir.Insert {
	return ir.InsertInto(t, ir.Where(input.Rows(), where...), input.All().Outputs())
}

// outline stages a transaction, and gives a line for each step that makes or changes something.
func outline(t *testing.T, can ir.Capabilities, statements ...ir.Statement) []string {
	t.Helper()
	var steps []ir.Step
	for _, statement := range statements {
		steps = append(steps, ir.Tag.Step(statement, ""))
	}
	return outlineSteps(t, can, steps)
}

func outlineSteps(t *testing.T, can ir.Capabilities, steps []ir.Step) (lines []string) {
	t.Helper()
	p := ir.Program{Target: people, Before: []ir.Step{ir.Prepare.Step(ir.Create{Table: input}, "")}, Transaction: steps}
	script := Script(p, can)
	if len(script.Transaction)+len(script.After) > 0 {
		t.Errorf("steps are left for a transaction: %v", script.Transaction)
	}
	short := strings.NewReplacer("people__scd2c_script_", "~", "people__scd2c_", "")
	for _, step := range script.Before {
		line := fmt.Sprintf("%T", step.Statement)
		switch s := step.Statement.(type) {
		case ir.Create, ir.Drop, ir.MustBeEmpty:
			continue
		case ir.Let:
			line = "let " + s.Variable.Name
		case ir.CreateAs:
			line = fmt.Sprint("make ", s.Table, " from ", ir.Scanned(s.Rows))
		case ir.Merge:
			line = fmt.Sprint("merge ", s.Into, " from ", scannedWithSubqueries(s.Rows),
				", deletes ", s.Gone.Exists())
		case ir.Update:
			line = fmt.Sprint("update ", s.Table)
		}
		lines = append(lines, short.Replace(line))
	}
	return lines
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestNoTableChangesBeforeTheClaimAndTheLedgerComesLast(t *testing.T) {
	remove := ir.Delete{From: people, Using: input, Where: id.In(ir.Written).Eq(id.In(ir.Given))}
	expect(t, outline(t, ir.Capabilities{}, addTo(ledger), remove, addTo(people)),
		"merge claims from [], deletes false",
		"make ~parts from [claims]",
		"make ~parts_2 from [~input ~input ~input]", // a delete by whole keys does not read its table
		"update claims",
		"merge people from [~parts_2 claims ~parts], deletes true",
		"merge ledger from [~parts_2 claims ~parts], deletes false",
		"update claims")
}

func TestATransactionReadsItsOwnWrites(t *testing.T) {
	copyOver := ir.InsertInto(ledger, people.Rows(), people.All().Outputs())
	expect(t, outline(t, ir.Capabilities{}, addTo(people), copyOver)[2:4],
		"make ~outcome from [~input]",
		"make ~ledger_outcome from [people ~outcome]")
}

// The first insert is computed after the second assignment, and must still see the first.
func TestAnEnginesOwnVariablesAreSetOnlyOnce(t *testing.T) {
	most := ir.Var("most", ir.BigInt)
	set, add := ir.AssignTotal(most, input.Rows(), ir.Max(id)), addTo(people, id.Eq(most))
	expect(t, outline(t, ir.Capabilities{Variables: true}, set, add, set, add)[1:6],
		"let last_token", "let token", "let most", "let most_2", "make ~outcome from [~input ~input]")
}

func TestOnlyADisjointWriteDoesWithoutTheWritesBefore(t *testing.T) {
	rename := ir.UpdateWhere(people, id.Eq(ir.Int(1)), ir.Set(name, ir.Str("Bo")))
	for disjoint, want := range map[bool][]string{
		true:  {"make ~outcome from [~input people]", "update claims"},
		false: {"make ~outcome from [people ~input ~input]", "update claims"},
	} {
		steps := []ir.Step{{Statement: addTo(people)}, {Statement: rename, Disjoint: disjoint}}
		expect(t, outlineSteps(t, ir.Capabilities{}, steps)[2:4], want...)
	}
}

// scannedWithSubqueries also finds the claim, which a merge reads in its condition.
func scannedWithSubqueries(rows ir.Relation) (tables []*ir.Table) {
	rewriter(func(e ir.Expr) ir.Expr { return e }, func(r ir.Relation) ir.Relation {
		if scan, isScan := r.(ir.Scan); isScan {
			tables = append(tables, scan.Table)
		}
		return r
	}).Rows(rows)
	return tables
}
