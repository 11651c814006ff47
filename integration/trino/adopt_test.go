package trino

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// The ids are read by a subquery, which must see what the open transaction has written.
func TestAdoptKeepsIDs(t *testing.T) {
	rig.Need(t, rig.Trino)
	f := rig.NewFlow(t, rig.Trino,
		"{target: dim, keys: k, columns: {k: int}, source: {snapshots: true}, output: {surrogate_key: sk}}")
	f.Exec(t,
		"CREATE TABLE old AS SELECT 1 AS k, 'a' AS sk, DATE '2025-01-01' AS valid_from, CAST(NULL AS DATE) AS valid_to")
	f.Do("adopt", "--table", "old", "--surrogate-key", "sk", "--yes")
	rig.Lists(t, f.Query(t, "SELECT sk FROM dim"), "a")
}
