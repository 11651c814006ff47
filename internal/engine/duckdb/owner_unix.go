//go:build cgo && unix

package duckdb

import (
	"os"
	"syscall"
)

// keepOwner gives a file the group of another, and its owner too where this account may.
func keepOwner(path string, like os.FileInfo) error {
	ids := like.Sys().(*syscall.Stat_t)
	if os.Chown(path, int(ids.Uid), int(ids.Gid)) == nil {
		return nil
	}
	return os.Chown(path, -1, int(ids.Gid))
}
