// Package streaming tests run --follow, the sinks and the Go API.
package streaming

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
