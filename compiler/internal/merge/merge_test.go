//go:build cgo

package merge_test

import (
	"testing"

	"github.com/scd2c/scd2c/compiler/internal/merge"
	"github.com/scd2c/scd2c/compiler/internal/phasetest"
	"github.com/scd2c/scd2c/internal/core/ir"
)

const (
	people = `{target: people, keys: id, sequence_by: seq, columns: {id: int, name: text, seq: int},
		sinks: {s: {dir: d}}}`
	tagged = `DELETE FROM __scd2c_tagged; INSERT INTO __scd2c_tagged
		(id, _seq, _origin, _arrival, _deleted, name, _old_first, _old_end, _first, _end, _goes_to, _replaced) VALUES `
)

func TestALateEventPromotesAnAuxRowAndRewritesAVersion(t *testing.T) {
	f := phasetest.New(t, ir.Capabilities{}, people)
	f.Exec("SET VARIABLE scd2c_batch = 1;" + tagged + `
		(1, 10, 'new', 1, false, 'Ann', NULL, NULL, NULL, NULL, 'aux', false),
		(1, 15, 'new', 2, false, 'Ann', NULL, NULL, 10, NULL, 'target', false)`)
	f.Must(f.Run(merge.Steps(f.Space)))
	f.Want("SELECT name, __START_AT, __END_AT FROM people", "Ann 10 NULL")
	f.Want("SELECT name FROM people__scd2c_aux", "Ann")

	f.Exec("SET VARIABLE scd2c_batch = 2;" + tagged + `
		(1, 10, 'aux', 1, false, 'Ann', NULL, NULL, 10, 12, 'target', false),
		(1, 12, 'new', 1, false, 'Bo', NULL, NULL, 12, 15, 'target', false),
		(1, 15, 'target', 1, false, 'Ann', 10, NULL, 15, NULL, 'target', false)`)
	f.Must(f.Run(append(merge.Steps(f.Space), merge.LogChanges(f.Space)...)))
	f.Want("SELECT name, __START_AT, __END_AT, __scd2c_batch FROM people", "Ann 10 12 1", "Ann 15 NULL 1", "Bo 12 15 2")
	f.Want("SELECT name FROM people__scd2c_aux")
	f.Want("SELECT __scd2c_entering, name, __START_AT, __END_AT FROM people__scd2c_changes",
		"false Ann 10 NULL", "true Ann 10 12", "true Ann 15 NULL", "true Bo 12 15")
}
