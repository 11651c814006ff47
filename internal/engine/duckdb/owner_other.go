//go:build cgo && !unix

package duckdb

import "os"

// keepOwner has nothing to do where a new file takes its rights from its folder.
func keepOwner(string, os.FileInfo) error { return nil }
