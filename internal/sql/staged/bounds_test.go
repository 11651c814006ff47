package staged

import (
	"context"
	"slices"
	"testing"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// merges keeps the bounds of each table's merge. It answers 7 for whatever an outcome is asked.
type merges struct {
	recorder
	within map[string]ir.Expr
}

func (m *merges) Exec(_ context.Context, step ir.Step) (int64, error) {
	if merge, is := step.Statement.(ir.Merge); is {
		m.within[merge.Into.Name] = merge.Within
	}
	return 1, nil
}

func (*merges) Query(_ context.Context, rows ir.Relation, each func([]value.Value) error) error {
	return each(slices.Repeat([]value.Value{{Text: "7", Valid: true}}, len(ir.OutputsOf(rows))))
}

// An engine's log keeps the condition of a merge, where forget cannot reach it.
func TestNoKeyOfAUserBoundsAMerge(t *testing.T) {
	for table, isBounded := range map[*ir.Table]bool{people: false, ledger: true} {
		db := &merges{within: map[string]ir.Expr{}}
		s := New(db, ir.Capabilities{SkipsFiles: true})
		s.Beside(people)
		s.Begin()
		run(t, s, ir.InsertInto(table, nil, ir.Tuple{ir.Int(7), ir.Str("Ann")}.As(table.All())))
		if err := s.Commit(t.Context()); err != nil {
			t.Fatal(err)
		}
		if within, merged := db.within[table.Name]; !merged || within.Mentions(id.Name) != isBounded {
			t.Errorf("%s is merged (%t) within %+v", table, merged, within)
		}
	}
}
