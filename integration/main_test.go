package integration

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/scd2c/scd2c/internal/cli"
)

// TestMain puts the program on PATH as scd2c, for the tests that need it as a process.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"scd2c": cli.Process}) }
