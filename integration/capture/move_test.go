package capture

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestFlowsShareASlotAcrossStateSchemas(t *testing.T) {
	first := pgCaptured(t, pgStart(t), "", pgPlain, "CREATE TABLE u (id INT PRIMARY KEY)")
	second, twin := first.beside("second", "u"), first.beside("other.second", "u")
	move := func(c *captured, target, schema string) {
		c.SpecPath = c.Write(target+".yaml", captureSpec(target, c.source.Address, c.table, "state_schema: "+schema))
		if c != twin {
			c.Do("migrate", "--yes")
		}
	}
	round := 0
	waitsForLast := func(flows ...*captured) {
		t.Helper()
		round++
		first.source.Exec(t, "INSERT INTO u SELECT count(*) FROM u", "UPDATE t SET v = v || 'x' WHERE id = 1")
		end := first.source.Query(t, "SELECT pg_current_wal_lsn()")[0]
		for _, c := range flows {
			if c.hasReleased(end) {
				t.Fatalf("in round %d the log is released before %s has read it", round, c.SpecPath)
			}
			c.Do("run")
		}
		if !first.hasReleased(end) {
			t.Fatalf("in round %d all flows have read the log, and the server still keeps it", round)
		}
		rig.Lists(t, first.kept(), "slot", "t", "u")
	}
	second.Do("run")
	move(second, "second", "a")
	move(twin, "other.second", "a")
	twin.Do("run")
	waitsForLast(first, second, twin)
	waitsForLast(twin, second, first)

	move(first, "h", "b")
	rig.Lists(t, first.Tables(t), "h", "second")
	waitsForLast(first, twin, second)
	waitsForLast(second, twin, first)
	for _, c := range []*captured{first, second, twin} {
		c.agrees()
		rig.Lists(t, first.kept()[:1], "slot")
		c.Do("reset", "--yes")
	}
	rig.Lists(t, first.kept())
}
