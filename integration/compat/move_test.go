package compat

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestSavedStateMovesToAStateSchema(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	for _, glob := range []string{"format1/snapshots", "format2/undo"} {
		eachSavedState(t, glob, func(t *testing.T, c *savedCase, state string) {
			c.restore(state)
			for name, text := range c.files {
				if strings.HasSuffix(name, ".yaml") {
					c.files[name] = c.Localized("state_schema: state\n" + text)
				}
			}
			c.SetSpec(c.expand(c.files["flow.yaml"]))
			rig.Exits(t, c.Try("show"), 2, "scd2c migrate")
			rig.Contains(t, c.Do("migrate", "--yes"), "upgrade the flow", "move ")
			c.carryOn()
			if left := strings.Join(c.Tables(t), " "); strings.Contains(left, "__scd2c_") {
				t.Fatalf("some tables have stayed: %s", left)
			}
		})
	}
}
