package semantics

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// By default InnoDB refuses to make a table of this many text columns, however short their values.
func TestAFlowOfManyTextColumns(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		f := rig.NewFlow(t, engine, "target: wide\nkeys: id\nsequence_by: seq\n")
		header := "id,seq"
		for n := range 250 {
			header += fmt.Sprintf(",c%d", n)
		}
		row := func(seq int, last string) string {
			return fmt.Sprintf("\n1,%d%s,%s", seq, strings.Repeat(",same", 249), last)
		}
		f.Do("run", f.Write("first.csv", header+row(10, "a")+row(30, "a")))
		f.Do("run", f.Write("late.csv", header+row(20, "b")))
		got := strings.Join(f.Query(t, `SELECT c249, "__START_AT", "__END_AT" FROM wide ORDER BY 2`), " ")
		if want := "a|10|20 b|20|30 a|30|NULL"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
