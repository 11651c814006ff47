//go:build !cgo

package duckdb

import (
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/engine"
)

// Open refuses every file.
func Open(path string, _ engine.Options) (engine.Driver, error) {
	return nil, diag.Spec.Errorf("cannot use %s: this build of scd2c lacks DuckDB, since it was made with "+
		"CGO_ENABLED=0", path).
		WithHint("give --db a server's URL, or install scd2c with cgo and a C compiler")
}
