package admin

import (
	"maps"
	"testing"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
)

func TestARenameThatIsDoneIsLeftOut(t *testing.T) {
	stored := &flow.Meaning{Columns: []flow.Column{
		{Column: value.Column{Name: "city"}, Stored: true}, {Column: value.Column{Name: "nick"}, Stored: true},
	}}
	got := pendingRenames(stored, map[string]string{"town": "city", "nick": "name", "typo": "other"})
	if want := map[string]string{"nick": "name", "typo": "other"}; !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
