// Package commands tests the command line, with scripts and with the examples in the docs.
package commands

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
