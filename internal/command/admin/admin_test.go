package admin

import (
	"maps"
	"testing"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

func TestHorizonsCompareByTheirTypesAndThenTheirLength(t *testing.T) {
	types := []value.Type{ir.BigInt, ir.Text}
	for _, c := range [][2][]string{{{"9"}, {"10"}}, {{"9"}, {"9", "a"}}, {{"9", "10"}, {"9", "9"}}, {nil, {"0"}}} {
		if compareHorizons(c[0], c[1], types) >= 0 || compareHorizons(c[1], c[0], types) <= 0 {
			t.Errorf("%q is not before %q", c[0], c[1])
		}
	}
}

func TestARenameThatIsDoneIsLeftOut(t *testing.T) {
	stored := &flow.Meaning{Columns: []flow.Column{
		{Column: value.Column{Name: "city"}, Stored: true}, {Column: value.Column{Name: "nick"}, Stored: true},
	}}
	got := pendingRenames(stored, map[string]string{"town": "city", "nick": "name", "typo": "other"})
	if want := map[string]string{"nick": "name", "typo": "other"}; !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
