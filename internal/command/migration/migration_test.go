package migration

import (
	"slices"
	"testing"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

func TestAViewIsInTheWayOnlyOfColumnsThatGoOrChangeType(t *testing.T) {
	var flows []*flow.Flow
	for _, rest := range []string{"b: int, c: int}", "b: bigint, c: int, d: int}\nexcept: [c]"} {
		s, err := spec.Parse("flow.yaml", []byte("target: t\nkeys: a\nsequence_by: s\ncolumns: {a: int, s: int, "+rest))
		if err != nil {
			t.Fatal(err)
		}
		f, err := s.Resolve(spec.Known{})
		if err != nil {
			t.Fatal(err)
		}
		flows = append(flows, f)
	}
	m := Migration{Migration: schema.NewMigration(flows[0], flows[1], nil)}
	if got := m.changedColumns()[0]; got.Table.Name != "t" || !slices.Equal(got.Columns, []string{"c", "b"}) {
		t.Errorf("got %s %q", got.Table, got.Columns)
	}
}

func TestTheCausesHintIsKept(t *testing.T) {
	cause := diag.Connection.Errorf("denied").WithHint("grant it")
	got := diag.From(addHint(diag.Schema.Errorf("migrating t: %w", cause), "run it again"))
	if got.Message != "migrating t: denied" || got.Hint != "grant it; run it again" {
		t.Errorf("got %q", got)
	}
}
