package gosink

import (
	"testing"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sink"
)

func TestAFoldTakesOnlyCurrentRowsAndStartsAgainWhenEmpty(t *testing.T) {
	f := folding[string, string]{output: flow.Output{End: "until"}, batch: &sink.Batch{Whole: true}}
	f.groups = map[string]*group[string]{}
	f.newRow = func(_ []value.Column, row []value.Value) string { return row[0].Text }
	f.Group = func(string) (string, bool) { return "all", true }
	f.Add = func(trace, name string) string { return trace + "+" + name }
	f.Remove = func(trace, name string) string { return trace + "-" + name }
	shape := &sink.Shape{Columns: []value.Column{{Name: "name"}, {Name: "until"}}}
	current := func(name string) []value.Value { return []value.Value{value.Of(name), {}} }
	for _, c := range []sink.Change{
		{New: current("a")}, {Old: current("a")}, {New: current("b")}, {New: current("c")},
		{Old: current("c"), New: []value.Value{value.Of("c"), value.Of("5")}},
	} {
		c.Shape = shape
		if err := f.take(t.Context(), c); err != nil {
			t.Fatal(err)
		}
	}
	if got := f.groups["all"].state; got != "+b+c-c" || f.groups["all"].rows != 1 {
		t.Errorf("got %q, of %d rows", got, f.groups["all"].rows)
	}
}
