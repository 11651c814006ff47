package semantics

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// DuckDB reads these files by itself. Their statistics leave NaN out, or their schema has too few digits.
func TestParquetIsCheckedWhateverItSaysOfItself(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"nan-pyarrow", "nan-polars", "digits-pyarrow"} {
		f := rig.NewFlow(t, rig.DuckDB, "target: t\nkeys: id\nsequence_by: id\n")
		rig.Contains(t, f.Try("run", "testdata/"+file+".parquet").Stderr, `.parquet:2: column "v"`)
	}
}
