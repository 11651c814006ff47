//go:build !linux

package files

import "io/fs"

// writerCheck cannot see writers on this system, so the settle time alone decides.
type writerCheck struct{}

func (*writerCheck) isOpen(string, fs.FileInfo) bool { return false }
