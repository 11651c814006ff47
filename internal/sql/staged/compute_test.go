package staged

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// recorder notes each statement with the tables that it reads. No query has a row.
type recorder struct {
	lines   []string
	written int64
	failure error // of each write
}

func (r *recorder) note(what string, rows ir.Relation) {
	var names []string
	for _, t := range scannedWithSubqueries(rows) {
		if strings.Contains(t.Name, "_work_") {
			names = append(names, "~")
		} else {
			names = append(names, t.Name)
		}
	}
	r.lines = append(r.lines, fmt.Sprint(what, " ", names))
}

func (r *recorder) Exec(_ context.Context, step ir.Step) (int64, error) {
	rows, _ := step.Statement.Access()
	r.note(strings.TrimPrefix(fmt.Sprintf("%T", step.Statement), "ir."), rows)
	return r.written, r.failure
}

func (r *recorder) Query(_ context.Context, rows ir.Relation, _ func([]value.Value) error) error {
	r.note("Query", rows)
	return nil
}

func (*recorder) Tables(context.Context, *ir.Table, string) ([]string, error) { return nil, nil }

var found = &ir.Table{Name: "__scd2c_found", Columns: people.Columns, Work: true}

// begin opens a transaction in which found has the rows of a table.
func begin(t *testing.T, db *recorder, from *ir.Table) *Session {
	s := New(db, ir.Capabilities{})
	s.Beside(people)
	run(t, s, ir.Create{Table: found})
	s.Begin()
	run(t, s, ir.InsertInto(found, from.Rows(), from.All().Outputs()))
	return s
}

func run(t *testing.T, s *Session, statements ...ir.Statement) {
	t.Helper()
	for _, statement := range statements {
		step := ir.Tag.Step(statement, "")
		var err error
		if _, isCheck := statement.(ir.MustBeEmpty); isCheck {
			err = s.Check(t.Context(), step, unheard)
		} else {
			err = s.Exec(t.Context(), step)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

var (
	refuseFound = ir.Refuse(found.Rows(), ir.Tuple{id}, "", name)
	enterFound  = ir.InsertInto(ledger, found.Rows(), found.All().Outputs())
)

func TestAStoredTableIsScannedOnlyOnce(t *testing.T) {
	for checks, want := range [][]string{
		{"CreateAs [people]"},
		{"CreateAs [people]", "Insert [~]", "Query [~]"},
		{"CreateAs [people]", "Insert [~]", "Query [~ ~]"},
	} {
		db := recorder{written: 1}
		s := begin(t, &db, people)
		for range checks {
			run(t, s, refuseFound)
		}
		run(t, s, enterFound)
		s.EndWork()
		if err := s.Commit(t.Context()); err != nil {
			t.Fatal(err)
		}
		expect(t, db.lines, append(want, "Create []", "Merge []", "Update []",
			"Merge [~ people__scd2c_claims]", "Update []", "Drop []")...)
	}
}

func TestAnEmptyResultSparesWhatNeedsIt(t *testing.T) {
	var db recorder
	s := begin(t, &db, people)
	run(t, s, refuseFound, enterFound)
	if err := s.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	expect(t, db.lines, "CreateAs [people]")
}

func TestAWorkTableOutlastsACommitAsItWas(t *testing.T) {
	db := recorder{written: 1}
	s := begin(t, &db, people)
	run(t, s, ir.InsertInto(people, nil, ir.Tuple{ir.Int(1), ir.Str("Ann")}.As(people.All())))
	if err := errors.Join(s.Commit(t.Context()), s.Close(t.Context())); err != nil {
		t.Fatal(err)
	}
	expect(t, db.lines[:2], "CreateAs [people]", "CreateAs []")
	expect(t, db.lines[len(db.lines)-2:], "Drop []", "Drop []")
}

func TestAnothersTableIsReadBeforeTheNextQuery(t *testing.T) {
	db := recorder{written: 1}
	s := begin(t, &db, &ir.Table{Name: "orders", Columns: people.Columns})
	if err := s.Query(t.Context(), ir.SelectFrom(ledger.Rows(), ledger.All().Outputs()), unheard); err != nil {
		t.Fatal(err)
	}
	expect(t, db.lines, "CreateAs [orders]", "Query [people__scd2c_ledger]")
}

// A bad row can make a later step fail, and its check has the better message.
func TestAFailureComesAfterTheChecksBeforeIt(t *testing.T) {
	db := recorder{failure: errCut}
	s := begin(t, &db, ledger)
	run(t, s, refuseFound, ir.InsertInto(people, found.Rows(), found.All().Outputs()))
	s.EndWork()
	if err := s.Commit(t.Context()); !errors.Is(err, errCut) {
		t.Fatal(err)
	}
	expect(t, db.lines[1:], "Query [people__scd2c_ledger]")
}

func TestColumnsAreSharedOnlyWithinAType(t *testing.T) {
	s, all := New(nil, ir.Capabilities{}), newSheet(true)
	all.place(s.define(people))
	other := &ir.Table{Columns: ir.Optional(ir.Col("ID", ir.BigInt), ir.Col("name", ir.Boolean))}
	expect(t, all.place(s.define(other)), "id", "name__scd2c_")
}

func TestAForeseenValueRidesInAQueryAndLastsUntilTheCommit(t *testing.T) {
	db, last := recorder{written: 1}, ir.Var("last", ir.BigInt)
	s, setLast := New(&db, ir.Capabilities{}), ir.AssignTotal(last, ledger.Rows(), ir.Max(id))
	s.Beside(people)
	s.Foresee(setLast)
	inOrder := ir.Sort{Input: ir.SelectFrom(people.Rows(), people.All().Outputs()), Order: ir.Tuple{id}.Ascending()}
	if err := s.Query(t.Context(), inOrder, unheard); err != nil {
		t.Fatal(err)
	}
	expect(t, db.lines, "Query [people__scd2c_ledger people]")
	for _, readsAgain := range []bool{false, true} {
		s.Begin()
		run(t, s, setLast, ir.InsertInto(ledger, nil, ir.Set(id, last)))
		if got := s.results[s.variables[last.Name].Name].isPending(); got != readsAgain {
			t.Errorf("the ledger is read again: %v", got)
		}
		if err := s.Commit(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestACheckOutlastsAFailedRound(t *testing.T) {
	db := recorder{failure: errCut}
	s := begin(t, &db, people)
	run(t, s, refuseFound)
	if err := s.Flush(t.Context()); !errors.Is(err, errCut) {
		t.Fatal(err)
	}
	db = recorder{written: 1}
	if err := s.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	expect(t, db.lines, "CreateAs [people]", "Query [~]")
}
