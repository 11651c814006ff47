//go:build !linux

package files

// writersOf cannot tell on this system, so settleTime alone decides when a file is complete.
func writersOf(string) writers { return unknownWriters }
