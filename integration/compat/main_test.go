// Package compat tests what must not change between releases: the stored
// state, the public Go API, the builds, and the direction of imports.
package compat

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestOnTrino(t *testing.T) {
	rig.Need(t, rig.Trino)
	t.Run("saved state", TestSavedStateCarriesOn)
}
