// Package diag describes mistakes in a file that a person wrote.
//
// Each Error has a place, a stable code and a next step. A List holds all that
// one run found, and prints them in the order of the file:
//
//	orders.yaml:7:12: unknown column "updatd_at" in the sequence (unknown-column)
//	hint: did you mean "updated_at"?
//
// The package imports nothing else of the project.
package diag
