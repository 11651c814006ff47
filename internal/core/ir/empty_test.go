package ir

import (
	"slices"
	"testing"
)

func TestNeedsListsOnlyTablesWithoutWhichNothingHappens(t *testing.T) {
	a, b, into := &Table{Name: "a"}, &Table{Name: "b"}, &Table{Name: "into"}
	key := Tuple{Col("id", BigInt)}
	insert := func(from Relation) Statement { return InsertInto(into, from, key.Outputs()) }
	for name, c := range map[string]struct {
		statement Statement
		want      []*Table
	}{
		"a join":        {insert(Where(Join{Left: a.Rows(), Right: b.Rows()}, key[0].NotNull())), []*Table{a, b}},
		"an outer join": {insert(Join{Left: a.Rows(), Right: b.Rows(), Outer: true}), []*Table{a}},
		"groups":        {insert(Named{Input: Aggregate{Input: a.Rows(), Groups: key}}), []*Table{a}},
		"a total":       {insert(Named{Input: Aggregate{Input: a.Rows()}}), nil},
		"a union": {
			Insert{Into: into, Rows: Union{Inputs: []Relation{SelectFrom(a.Rows()), SelectFrom(b.Rows())}}}, nil,
		},
		"constants":       {insert(nil), nil},
		"a delete":        {Delete{From: a, Using: b}, []*Table{b, a}},
		"a plain update":  {Update{Table: a}, []*Table{a}},
		"a check":         {Refuse(a.Rows(), nil, "", Str("")), []*Table{a}},
		"a variable":      {AssignTotal(key[0], a.Rows(), Count()), nil},
		"a replaced row":  {Replace{Old: Delete{From: a, Using: b}}, nil},
		"a tally of none": {Update{Table: a, From: Named{Input: Aggregate{Input: b.Rows()}}}, []*Table{a}},
	} {
		if got := Needs(c.statement); !slices.Equal(got, c.want) {
			t.Errorf("%s needs %v, want %v", name, got, c.want)
		}
	}
}
