package semantics

import (
	"os"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/integration/internal/scenario"
	"github.com/scd2c/scd2c/integration/internal/walk"
)

// A scenario takes minutes on Spark, so one that fails is not shrunk.
func TestRandomFlowsOnSpark(t *testing.T) {
	if os.Getenv("SCD2C_TEST_ALL") == "" || !rig.Has(rig.Spark) {
		t.Skip("it needs Spark, and SCD2C_TEST_ALL=1")
	}
	first := rig.Setting(t, "SCD2C_TEST_SEED", 1)
	for i := range rig.Setting(t, "SCD2C_TEST_CASES", 1) {
		stage := walk.Stage{Server: rig.Shared(rig.Spark)}
		if o := walk.Play(stage, first+i, scenario.Story(first+i, false)); o.Failure != "" {
			t.Errorf("seed %d:\n%s%s", first+i, o.Transcript, o.Failure)
		}
	}
}
