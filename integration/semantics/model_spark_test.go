package semantics

import (
	"os"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/integration/internal/scenario"
)

// A scenario takes minutes on Spark, so one that fails is not shrunk.
func TestRandomFlowsOnSpark(t *testing.T) {
	if os.Getenv("SCD2C_TEST_ALL") == "" || !rig.Has(rig.Spark) {
		t.Skip("it needs Spark, and SCD2C_TEST_ALL=1")
	}
	first := setting(t, "SCD2C_TEST_SEED", 1)
	for i := range setting(t, "SCD2C_TEST_CASES", 1) {
		if transcript, failure := play(rig.Spark, scenario.Draw(first+i)); failure != "" {
			t.Errorf("seed %d:\n%s%s", first+i, transcript, failure)
		}
	}
}
