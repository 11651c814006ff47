package rig

import (
	"os"
	"strconv"
)

// Setting reads a whole number from the environment.
func Setting(t T, name string, otherwise uint64) uint64 {
	if os.Getenv(name) == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(os.Getenv(name), 10, 64)
	Must(t, err)
	return n
}
