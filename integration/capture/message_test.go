package capture

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestAChangeReadsAlikeFromTheLogAndFromTheQuarantine(t *testing.T) {
	columns := func(size string) string {
		return "on_bad_row: quarantine\ncolumns: {id: int, v: varchar(" + size + "), " +
			"op: {type: text, from: $message.op}, was: {type: int, from: $message.old.id, default: 0}}"
	}
	c := pgCaptured(t, pgStart(t), columns("2"), pgPlain)
	c.after(`UPDATE t SET id = 2, v = '"é' WHERE id = 1`, `UPDATE t SET id = 12, v = '"éé' WHERE id = 11`)
	rig.Contains(t, c.Query(t, "SELECT record FROM h__scd2c_quarantine")[0],
		`"op":"upsert","row":{"id":"12","v":"\"éé"},"old":{"id":"11"}}`)
	c.SetSpec(captureSpec("h", c.source.Address, "t", columns("3")))
	c.Do("run", "--quarantined")
	c.has("id, v, op, was", "1|a|upsert|0|closed", `2|"é|upsert|1|open`, "11|b|upsert|0|closed",
		`12|"éé|upsert|11|open`)
}
