//go:build cgo

package aggregate_test

import (
	"slices"
	"testing"

	"github.com/scd2c/scd2c/compiler/internal/aggregate"
	"github.com/scd2c/scd2c/compiler/internal/merge"
	"github.com/scd2c/scd2c/compiler/internal/phasetest"
	"github.com/scd2c/scd2c/internal/core/ir"
)

const people = `{target: people, keys: id, sequence_by: seq, columns: {id: int, city: text, spend: int, seq: int},
  aggregates: {cities: {group_by: city, measures: {total: sum(spend), top: max(spend), kinds: count(distinct spend)}}}}`

func TestFoldingAgreesWithRebuilding(t *testing.T) {
	f := phasetest.New(t, ir.Capabilities{}, people)
	apply := func(rows string) {
		f.Exec(`SET VARIABLE scd2c_batch = 1; DELETE FROM __scd2c_tagged; INSERT INTO __scd2c_tagged
			(id, _seq, _origin, _arrival, _deleted, city, spend, _old_first, _first, _end, _goes_to, _replaced)
			VALUES ` + rows)
		f.Must(f.Run(slices.Concat(merge.Steps(f.Space), aggregate.Select(f.Space, "cities"),
			aggregate.Fold(f.Space, "cities"))))
	}
	const groups = "SELECT city, total, top, kinds FROM cities"
	apply(`(1, 1, 'new', 1, false, 'Oslo', 9, NULL, 1, NULL, 'target', false),
		(2, 1, 'new', 2, false, 'Oslo', 4, NULL, 1, NULL, 'target', false),
		(3, 1, 'new', 3, false, 'Oslo', 4, NULL, 1, NULL, 'target', false),
		(4, 1, 'new', 4, false, 'Rome', 5, NULL, 1, NULL, 'target', false)`)
	f.Want(groups, "Oslo 17 9 2", "Rome 5 5 1")

	// Oslo loses its greatest value, and Rome its only row.
	apply(`(1, 1, 'anchor', 1, false, 'Oslo', 9, 1, 1, 2, 'target', true),
		(4, 1, 'anchor', 1, false, 'Rome', 5, 1, 1, 2, 'target', true)`)
	f.Want(groups, "Oslo 8 4 1")
	f.Must(f.Run(aggregate.Rebuild(f.Space, "cities")))
	f.Want(groups, "Oslo 8 4 1")
}
