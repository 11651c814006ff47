// Package diag describes mistakes in a file that a person wrote.
//
// Errors go into a List, each with a location, a stable code and a hint. Out comes
// a report of them all, in the order of the file:
//
//	orders.yaml:7:12: unknown column "updatd_at" in the sequence (unknown-column)
//	hint: did you mean "updated_at"?
//
// The package imports nothing else of the project.
package diag
