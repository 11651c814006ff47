// Package pipe cuts CSV or JSON Lines from a pipe into micro-batches.
//
// An io.Reader goes in. Out come batches of whole records. Each CSV batch starts with
// a copy of the header, and messages give line numbers from the start of the pipe.
package pipe
