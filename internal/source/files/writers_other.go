//go:build !linux

package files

// isOpenForWriting cannot tell on this system, so settleTime alone decides when a file is complete.
func isOpenForWriting(string) bool { return false }
