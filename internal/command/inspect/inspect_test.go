package inspect

import (
	"slices"
	"testing"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

func TestProblems(t *testing.T) {
	now := time.Date(2025, 3, 4, 12, 0, 0, 0, time.UTC)
	s := Status{Batches: 1, LastApplied: "2025-03-04T10:00:00Z"}
	s.Sinks = []SinkStatus{{Name: "out", Failure: "full\nhint: make room"}}
	if got := s.Problems(Limits{MaxAge: 3 * time.Hour}, now); got != nil {
		t.Errorf("a sound flow has %q", got)
	}
	s.Sinks[0].LagBatches, s.specRefusal = 1, diag.Spec.Errorf("it changes:\n  keys").WithHint("migrate")
	want := []string{
		"a run would refuse the spec: it changes: keys", "the sink out fails: full",
		"no batch within 1h0m0s: the last was 2h0m0s ago",
	}
	if got := s.Problems(Limits{MaxAge: time.Hour}, now); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAKeyOfOneTextKeepsItsCommas(t *testing.T) {
	name, number := value.Column{Name: "name", Type: ir.Text}, value.Column{Name: "n", Type: ir.BigInt}
	if key, err := ParseKey(
		[]string{"Lee", "Ann"},
		[]value.Column{name},
		true,
	); err != nil ||
		key[0].Text != "Lee,Ann" {
		t.Errorf("got %v, %v", key, err)
	}
	for _, texts := range [][]string{{"Lee"}, {"Lee", "Ann"}, {"Lee", "1", "2"}} {
		if _, err := ParseKey(texts, []value.Column{name, number}, true); diag.ExitCode(err) != diag.Misused {
			t.Errorf("%q: got %v", texts, err)
		}
	}
}

func TestSequencesCompareByTheirTypesAndThenTheirLength(t *testing.T) {
	types := []value.Type{ir.BigInt, ir.Text}
	for _, c := range [][2][]string{{{"9"}, {"10"}}, {{"9"}, {"9", "a"}}, {{"9", "10"}, {"9", "9"}}, {nil, {"0"}}} {
		if CompareSequences(c[0], c[1], types) >= 0 || CompareSequences(c[1], c[0], types) <= 0 {
			t.Errorf("%q is not before %q", c[0], c[1])
		}
	}
}
