package semantics

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

const stockSnapshots = `
target: stock
keys: id
columns: {id: bigint, v: int}
on_bad_row: quarantine
source: {snapshots: true}
`

// Each key is one way to be absent, 1, 2 or bad in each of five snapshots, of which the third replaces the second.
// The history must be the one that the snapshots left standing describe, whatever the order.
func TestReplaceASnapshotWithBadRows(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	cells, versions := []string{"", "1", "2", "bad"}, []int{1, 3, 3, 2, 4}
	const replaced, keys = 1, 1024
	cell := func(id, snapshot int) string { return cells[id>>(2*snapshot)&3] }
	var want []string
	for id := range keys {
		v, start := "", 0
		for _, snapshot := range []int{0, 3, 2, 4} {
			if now := cell(id, snapshot); now != "bad" && now != v {
				if v != "" {
					want = append(want, fmt.Sprintf("%d,%s,%d,%d", id, v, start, versions[snapshot]))
				}
				v, start = now, versions[snapshot]
			}
		}
		if v != "" {
			want = append(want, fmt.Sprintf("%d,%s,%d,", id, v, start))
		}
	}
	apply := func(f *rig.Flow, order []int, flags ...string) []string {
		for _, snapshot := range order {
			text := "id,v\n"
			for id := range keys {
				if v := cell(id, snapshot); v != "" {
					text += fmt.Sprintf("%d,%s\n", id, v)
				}
			}
			f.Do("run", append([]string{
				f.Write("stock.csv", text), "--replace", "--at", strconv.Itoa(versions[snapshot]),
			}, flags...)...)
		}
		f.Do("verify")
		return f.CSVRows()
	}
	rig.Each(t, func(t *testing.T, on string) {
		t.Parallel()
		for i, order := range [][]int{{0, 1, 4, 2, 3}, {0, 3, 1, 2, 4}, {4, 1, 3, 2, 0}} {
			got := apply(rig.NewFlow(t, on, stockSnapshots), order, "--transaction-rows", strconv.Itoa(i/2*500))
			if !slices.Equal(got, want) {
				t.Errorf("in the order %v, these rows are wrong: %v", order, missingFrom(want, got))
			}
		}

		// scd 1 no longer has the row from before, so the replaced one stays where no later snapshot says otherwise.
		got := apply(rig.NewFlow(t, on, stockSnapshots+"scd: 1\n"), []int{0, replaced, 4, 2, 3})
		for id := range keys {
			if last := cell(id, 4); last != "bad" &&
				slices.Contains(got, fmt.Sprintf("%d,%s", id, last)) != (last != "") {
				t.Errorf("under scd 1, key %d is not %q as in the last snapshot", id, last)
			}
		}
	})
}

func missingFrom(want, got []string) []string {
	return slices.DeleteFunc(slices.Clone(got), func(row string) bool { return slices.Contains(want, row) })
}
