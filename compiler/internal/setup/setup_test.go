//go:build cgo

package setup_test

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/compiler/internal/phasetest"
	"github.com/scd2c/scd2c/compiler/internal/setup"
	"github.com/scd2c/scd2c/internal/core/ir"
)

func TestSetupRunsAgainOnlyOnTheFlowsOwnTables(t *testing.T) {
	const people = `{target: people, keys: id, sequence_by: seq, truncate_when: id = 0, columns: {id: int, seq: int}}`
	for damage, want := range map[string]string{
		"SELECT 1":                           "",
		"DROP TABLE people__scd2c_aux":       "people__scd2c_aux has been dropped",
		"DROP TABLE people__scd2c_truncates": "people__scd2c_truncates has been dropped",

		"CREATE OR REPLACE TABLE people (id INT)":         "people exists and is not this flow's",
		"UPDATE people__scd2c_flow SET fingerprint = 'x'": "is not the one that this SQL was compiled for",
	} {
		f := phasetest.New(t, ir.Capabilities{}, people)
		f.Exec(damage)
		err := f.Run(setup.Tables(f.Space))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("after %s: got %v, want %q", damage, err, want)
		}
	}
}
