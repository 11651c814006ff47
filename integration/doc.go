// Package integration tests the whole program on real engines. Each folder has one subject. A test runs unchanged
// on each engine where it can differ, against one expected result. Run them all with scripts/test, which starts the
// servers, or the quick ones with go test -short, which needs none.
package integration
