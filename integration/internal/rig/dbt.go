package rig

import (
	"os"
	"testing"
)

// DBTEnv returns the variables that put the pinned dbt on PATH, with its telemetry off.
// It skips the test if there is none. In CI it fails instead.
func DBTEnv(t *testing.T) []string {
	t.Helper()
	Slow(t)
	programs := os.Getenv("SCD2C_TEST_DBT")
	if programs == "" {
		lacks(t, "dbt")
	}
	return []string{"PATH=" + programs + string(os.PathListSeparator) + os.Getenv("PATH"), "TZ=UTC",
		"DO_NOT_TRACK=1", "DBT_SEND_ANONYMOUS_USAGE_STATS=false", "DBT_USE_COLORS=false"}
}
