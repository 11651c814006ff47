//go:build !cgo

package engine

import "github.com/scd2c/scd2c/internal/fault"

func openFile(path string, _ Options) (backend, error) {
	return nil, fault.Usagef("cannot use %s: this build of scd2c lacks DuckDB, since it was made with CGO_ENABLED=0\n"+
		"hint: give --db a mysql:// or tidb:// URL, or install scd2c with cgo and a C compiler", path)
}
