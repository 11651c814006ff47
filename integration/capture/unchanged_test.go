package capture

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

const largeValues = `CREATE TABLE t (id INT PRIMARY KEY, n INT, a TEXT, b TEXT, j JSONB, y BYTEA);
	ALTER TABLE t ALTER a SET STORAGE EXTERNAL, ALTER b SET STORAGE EXTERNAL, ALTER j SET STORAGE EXTERNAL,
		ALTER y SET STORAGE EXTERNAL`

// large is a value that PostgreSQL keeps outside its row.
func large(n int) string { return fmt.Sprintf("repeat('%04d', 700)", n) }

func insertLarge(id, n int) string {
	return fmt.Sprintf("INSERT INTO t VALUES (%d, %d, %[3]s, %[3]s, to_jsonb(%[3]s), %[3]s::BYTEA) "+
		"ON CONFLICT DO NOTHING", id, n, large(n))
}

func randomChange(r *rand.Rand, n int) string {
	id, other := r.IntN(6), r.IntN(6)
	switch r.IntN(10) {
	case 0, 1:
		return insertLarge(id, n)
	case 2:
		return fmt.Sprintf("DELETE FROM t WHERE id = %d", id)
	case 3:
		return fmt.Sprintf("UPDATE t SET %c = %s WHERE id = %d", "ab"[n%2], large(n), id)
	case 4, 5:
		return fmt.Sprintf("UPDATE t SET n = %d WHERE id >= %d", n, id)
	}
	return fmt.Sprintf("UPDATE t SET id = %d WHERE id = %d AND NOT EXISTS (SELECT FROM t WHERE id = %[1]d)", other, id)
}

func TestLargeValuesFollowTheirRowsThroughTransactionsAndKeys(t *testing.T) {
	server := pgStart(t)
	rig.Each(t, func(t *testing.T, engine string) {
		const columns = "id, n, substr(a, 1, 4), substr(b, 1, 4)"
		source := pgDatabase(t, server, largeValues, insertLarge(0, 0), insertLarge(1, 1), insertLarge(2, 2))
		c := &captured{rig.NewFlow(t, engine, captureSpec("h", source.Address, "t")), t, source, "t"}
		c.Do("run")
		want := source.Query(t, "SELECT "+columns+" FROM t")
		r, current := rand.New(rand.NewPCG(27, 1)), slices.Clone(want)
		for i := range 60 {
			var changes []string
			for j := range 1 + r.IntN(8) {
				changes = append(changes, randomChange(r, 10+10*i+j))
			}
			source.Exec(t, strings.Join(changes, "; "))
			now := source.Query(t, "SELECT "+columns+" FROM t")
			for _, row := range now {
				if !slices.Contains(current, row) {
					want = append(want, row)
				}
			}
			if current = now; i%15 == 14 {
				c.Do("run")
			}
		}
		got := c.Query(t, "SELECT "+columns+" FROM h")
		slices.Sort(got)
		slices.Sort(want)
		rig.EqualLines(t, "the versions", got, want)
		c.agrees()
	})
}

func TestALargeValueThatTheFlowLacksIsRefused(t *testing.T) {
	server := pgStart(t)
	for name, change := range map[string]string{"in place": "n = 5", "under a new key": "id = 5"} {
		t.Run(name, func(t *testing.T) {
			const columns = "on_new_column: ignore\ncolumns: {id: int, n: int, a: text"
			c := pgCaptured(t, server, columns+"}", largeValues, insertLarge(1, 1))
			c.SetSpec(captureSpec("h", c.source.Address, "t", columns+", b: text}"))
			c.source.Exec(t, "UPDATE t SET "+change)
			c.recovers("the log leaves out a large value of id = ")
		})
	}
}

func TestTheTextThatStandsForAnUnchangedValueIsABadRow(t *testing.T) {
	c := pgCaptured(t, pgStart(t), "", largeValues, insertLarge(1, 1))
	c.source.Exec(t, "UPDATE t SET a = '__scd2c_unchanged_value_7f3a91c4'")
	c.refuses(`column "a": the value is the text that stands for one that did not change`)
}
