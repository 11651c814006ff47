package trino

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// Trino takes a name in ORDER BY for an output before it takes it for a table's alias.
func TestUndoWithColumnsNamedLikeAliases(t *testing.T) {
	rig.Need(t, rig.Trino)
	f := rig.NewFlow(t, rig.Trino,
		"{target: dim, keys: k, sequence_by: s, columns: {k: int, s: int, n: int, t: int, e: int}}")
	f.Do("run", f.Write("a.csv", "k,s,n,t,e\n1,1,1,1,1\n"), f.Write("b.csv", "k,s,n,t,e\n1,2,2,2,2\n"))
	rig.Contains(t, f.Do("undo", "--batch", "1", "--yes"), "- k = 1, s = 1, n = 1")
	rig.Contains(t, f.Do("explain", "--key", "1"), "b.csv")
	rig.EqualLines(t, "the target", f.Query(t, "SELECT n FROM dim"), []string{"2"})
}
