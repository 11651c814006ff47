// Package connections tests addresses, passwords, privileges, TLS and the settings of servers.
package connections

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
