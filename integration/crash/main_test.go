// Package crash tests that a failure at any moment leaves a whole history, and that the next run finishes the work.
package crash

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
