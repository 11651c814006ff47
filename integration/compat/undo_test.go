package compat

import (
	"fmt"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// Format 1 kept no undo records, so only the ledger's counts can show that none is needed.
func TestBatchesOfFormat1AreUndoneWhereThatIsExact(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	for name, want := range map[string]struct {
		refused map[string]string // by batch
		undone  string
		rows    string
		knownAt string // a batch after which the target was rows too
	}{
		"last-wins": {map[string]string{"1": "batch 2 had events that repeated", "3": "may have won a tie"}, "4",
			"id,city,__START_AT,__END_AT\n1,Oslo,10,20\n1,Bern,20,40\n1,Oslo,40,\n2,Rome,10,20\n" +
				"2,Graz,20,\n3,Gent,10,\n", "3"},
		"snapshots": {map[string]string{"4": "replaced another snapshot"}, "3",
			"sku,qty,__START_AT,__END_AT\nbolt,1,10,\nnut,1,10,50\nnut,5,50,\npin,1,10,40\npin,5,50,\n", ""},
		"scd1": {refused: map[string]string{"2": "may have superseded", "1": "had events that repeated"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachSavedState(t, "format1/"+name, func(t *testing.T, c *savedCase, state string) {
				c.restore(state)
				tables := c.Tables(t)
				for batch, reason := range want.refused {
					rig.Exits(t, c.Try("undo", "--batch", batch, "--yes"), 1, reason, "format 1")
				}
				if want.knownAt != "" {
					rig.Equal(t, "what was known", c.Do("show", "--known-at", want.knownAt, "--format", "csv"),
						want.rows)
					rig.Exits(t, c.Try("show", "--known-at", "2"), 1, "may have won a tie")
				}
				if want.undone == "" {
					return
				}
				c.Do("undo", "--batch", want.undone)
				rig.EqualLines(t, "the tables after a preview", c.Tables(t), tables)
				c.Do("undo", "--batch", want.undone, "--yes")
				rig.Equal(t, "the target", c.Do("show", "--format", "csv"), want.rows)
				rig.Equal(t, "what was known",
					c.Do("show", "--known-at", fmt.Sprint(len(c.Log())-1), "--format", "csv"), c.files["before.csv"])
				c.Do("verify")
				c.checkSinks()
			})
		})
	}
}
