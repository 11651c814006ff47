package ir

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/value"
)

// Each case has a statement that breaks one rule, and a nearly equal one that keeps it.
func TestVerify(t *testing.T) {
	var (
		id, name = Col("id", value.BigInt.Type()), Col("name", value.Text.Type())
		unknown  = Col("unknown", value.Boolean.Type())
		columns  = []Column{
			{Column: value.Column{Name: "id", Type: id.Type}, Required: true},
			{Column: value.Column{Name: "name", Type: name.Type}},
		}
		stored  = &Table{Name: "stored", Columns: columns, Key: []string{"id"}}
		work    = &Table{Name: "work", Columns: columns, Key: []string{"id"}, Work: true}
		sameID  = id.In(Written).Eq(id.In(Given))
		hasID   = id.NotNull()
		isFirst = (&Frame{Name: "w"}).RowNumber().Eq(Int(1))
	)
	project := func(from Relation, outputs ...Output) Project { return Project{Input: from, Outputs: outputs} }
	read := func(from Relation) Statement { return Query{project(from, Int(1).As("one"))} }
	compute := func(e Expr) Statement { return Query{project(work.Rows(), e.As("x"))} }
	insert := func(outputs ...Output) Insert { return Insert{stored, project(work.Rows(), outputs...)} }
	update := func(where Expr, set Output) Statement { return Update{stored, work.As(Given), where, []Output{set}} }
	group := func(by, having, output Expr) Statement {
		return Query{Aggregate{work.Rows(), Tuple{by}, []Output{output.As("x")}, having}}
	}
	window := func(partition, order, output Expr) Statement {
		frame := &Frame{"w", []Expr{partition}, []Order{{By: order}}, false}
		return Query{Window{work.Rows(), []*Frame{frame}, []Output{output.As("x")}}}
	}
	union := func(second ...Output) Statement {
		return Query{Union{[]Relation{project(work.Rows(), id.As("id")), project(stored.Rows(), second...)}}}
	}
	replace := func(where, overwritten Expr, inserted, amended Output) Statement {
		return Replace{
			Old:         Delete{stored, work, where},
			New:         insert(inserted),
			Overwritten: overwritten,
			Amendment:   []Output{amended},
		}
	}
	ids, given, rename := project(work.Rows(), id.As("id")), hasID.In(Given), name.In(Given).As("name")
	goodReplace := replace(sameID, given, id.As("id"), rename)

	type testCase struct {
		rule      string
		good, bad Statement
		want      string
	}
	const noColumn = "unknown of type boolean is found 0 times"
	cases := []testCase{
		{"a column exists", compute(id), compute(unknown), noColumn},
		{
			"a column inside an expression exists",
			compute(And(hasID, hasID)),
			compute(And(hasID, Not(unknown))),
			noColumn,
		},
		{
			"a column has its type",
			compute(Col("id", value.Int.Type())),
			compute(Col("id", name.Type)),
			"id of type text is found 0 times",
		},
		{
			"an alias exists",
			Query{project(work.As("a"), id.In("a").As("x"))},
			Query{project(work.As("a"), id.In("b").As("x"))},
			"b.id of type bigint is found 0 times",
		},
		{
			"a column is not ambiguous",
			Query{project(Join{Left: work.As("a"), Right: stored.As("b")}, id.In("b").As("x"))},
			Query{project(Join{Left: work.As("a"), Right: stored.As("b")}, id.As("x"))},
			"is found 2 times",
		},
		{"an expression is present", compute(id), compute(Expr{}), "an expression is missing"},

		{
			"a filter is a condition",
			read(Filter{work.Rows(), hasID}),
			read(Filter{work.Rows(), id}),
			"a condition is of type bigint",
		},
		{"a filter's columns exist", read(Filter{work.Rows(), hasID}), read(Filter{work.Rows(), unknown}), noColumn},
		{
			"a join is on a condition",
			read(Join{Left: work.As(Given), Right: stored.As(Written), On: sameID}),
			read(
				Join{Left: work.As(Given), Right: stored.As(Written), On: id.In(Given)},
			),
			"a condition is of type bigint",
		},
		{
			"a work table is read once",
			read(Join{Left: stored.As("a"), Right: stored.As("b")}),
			read(Join{Left: work.As("a"), Right: work.As("b")}),
			"work table work is used twice",
		},
		{
			"a work table is not read while it is written",
			Insert{stored, ids},
			Insert{work, ids},
			"work table work is used twice",
		},
		{
			"a query is named before it is read",
			read(Named{Name: "q", Input: ids}),
			read(ids),
			"ir.Project must be named",
		},
		{
			"a named query's outputs differ in name",
			read(Named{Name: "q", Input: project(work.Rows(), id.As("a"), id.As("b"))}),
			read(
				Named{Name: "q", Input: project(work.Rows(), id.As("a"), id.As("a"))},
			),
			"q has two outputs of one name",
		},
		{"a named query offers only its outputs", Query{project(Named{Name: "q", Input: ids}, id.As("x"))},
			Query{project(Named{Name: "q", Input: ids}, name.As("x"))}, "name of type text is found 0 times"},
		{"a query has outputs", Query{ids}, Query{work.Rows()}, "ir.Scan has no outputs"},
		{
			"a sorted query has outputs",
			Query{Sort{Input: ids}},
			Query{Sort{Input: work.Rows()}},
			"ir.Scan has no outputs",
		},
		{"a refusal has outputs", MustBeEmpty{Rows: ids}, MustBeEmpty{Rows: work.Rows()}, "ir.Scan has no outputs"},

		{"a group's columns exist", group(id, hasID, id), group(unknown, hasID, id), noColumn},
		{"having is a condition", group(id, hasID, id), group(id, id, id), "a condition is of type bigint"},
		{"an aggregate's columns exist", group(id, hasID, Max(name)), group(id, hasID, Max(unknown)), noColumn},
		{"a partition's columns exist", window(id, id, id), window(unknown, id, id), noColumn},
		{"a window's order exists", window(id, id, id), window(id, unknown, id), noColumn},
		{"a window's outputs exist", window(id, id, id), window(id, id, unknown), noColumn},
		{"a window function is under two levels of logic at most", window(id, id, Or(hasID, And(hasID, isFirst))),
			window(id, id, And(hasID, Or(hasID, And(hasID, isFirst)))), "under two levels of AND and OR"},
		{
			"a window function in a CASE is under one level of logic at most",
			window(id, id, When(hasID, When(And(hasID, isFirst), id))),
			window(id, id, When(Or(hasID, And(hasID, isFirst)), id)),
			"under two levels of AND and OR",
		},

		{"a union's names line up", union(id.As("id")), union(id.As("other")), "do not line up"},
		{"a union's types line up", union(id.As("id")), union(name.As("id")), "do not line up"},
		{"a union's widths line up", union(id.As("id")), union(id.As("id"), name.As("name")), "do not line up"},

		{
			"an inserted column exists",
			insert(id.As("id"), name.As("name")),
			insert(id.As("id"), name.As("other")),
			"stored has no column other",
		},
		{
			"an inserted column has its type",
			insert(id.As("id")),
			insert(name.As("id")),
			"stored has no column id of type text",
		},
		{
			"an insert fills the required columns",
			insert(id.As("id")),
			insert(name.As("name")),
			"no value for stored.id",
		},
		{
			"an updated column has its type",
			update(sameID, rename),
			update(sameID, id.In(Given).As("name")),
			"stored has no column name of type bigint",
		},
		{
			"an update's values exist",
			update(sameID, rename),
			update(sameID, name.In("other").As("name")),
			"other.name of type text is found 0 times",
		},
		{
			"an update has a condition",
			update(sameID, rename),
			update(id.In(Given), rename),
			"a condition is of type bigint",
		},
		{
			"an update matches the whole key of its source",
			update(sameID, rename),
			update(id.In(Written).Eq(Int(1)), rename),
			"rows of work are not matched on [id]",
		},
		{
			"a delete reads only its own tables",
			Delete{stored, work, sameID},
			Delete{stored, nil, sameID},
			"s.id of type bigint is found 0 times",
		},
		{"a replace's delete is checked", goodReplace, replace(unknown, given, id.As("id"), rename), noColumn},
		{
			"a replace's overwritten rows are checked",
			goodReplace,
			replace(sameID, unknown, id.As("id"), rename),
			noColumn,
		},
		{
			"a replace's insert is checked",
			goodReplace,
			replace(sameID, given, name.As("name"), rename),
			"no value for stored.id",
		},
		{
			"a replace's amendment is checked",
			goodReplace,
			replace(sameID, given, id.As("id"), unknown.As("name")),
			noColumn,
		},
		{
			"a variable has its type",
			Let{Var("v", id.Type), ids},
			Let{Var("v", name.Type), ids},
			"variable v is not given one text",
		},
		{
			"a variable gets one value",
			Let{Var("v", id.Type), ids},
			Let{Var("v", id.Type), project(work.Rows(), id.As("a"), id.As("b"))},
			"variable v is not given one bigint",
		},
	}
	for _, op := range []Op{OpEq, OpNe, OpLt, OpLe, OpGt, OpGe, OpSame, OpDiffers, OpCoalesce} {
		cases = append(cases, testCase{
			"the types of " + string(op) + " agree",
			compute(
				Test(op, id, Lit("1", value.Int.Type())),
			),
			compute(Test(op, id, name)),
			string(op) + " of bigint and text",
		})
	}
	for _, c := range cases {
		t.Run(c.rule, func(t *testing.T) {
			good := Step{Phase: Reconcile, Purpose: "a good step", Statement: c.good}
			if err := Verify([]Step{good, good}); err != nil {
				t.Errorf("the good statement is refused: %v", err)
			}
			err := Verify([]Step{good}, []Step{{Phase: Tag, Purpose: "a bad step", Statement: c.bad}})
			if err == nil || !strings.HasPrefix(err.Error(), "internal error in tag (a bad step): ") ||
				!strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
