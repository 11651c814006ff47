package gosink

import (
	"testing"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sink"
)

// trace is a state that lists what was done to it.
type trace string

func (s *trace) Apply(_ *sink.Shape, row []value.Value, add bool) {
	*s += trace(map[bool]string{true: "+", false: "-"}[add] + row[0].Text)
}

func (s *trace) Encode() (string, error) { return string(*s), nil }

func TestAFoldTakesOnlyCurrentRowsAndStartsAgainWhenEmpty(t *testing.T) {
	f := folding{output: flow.Output{End: "until"}, batch: &sink.Batch{Whole: true}, groups: map[string]*group{}}
	f.Group = func(*sink.Shape, []value.Value) (string, bool) { return "all", true }
	f.Open = func(string) (State, error) { return new(trace), nil }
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
	if got, _ := f.groups["all"].Encode(); got != "+b+c-c" || f.groups["all"].rows != 1 {
		t.Errorf("got %q, of %d rows", got, f.groups["all"].rows)
	}
}
