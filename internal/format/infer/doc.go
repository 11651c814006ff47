// Package infer chooses column types for a spec that lists none.
//
// Sample inputs go in, and out come their columns, each with a type that holds all
// of its values exactly. A type from the input's own schema is used as it is.
// Otherwise classify says what each cell looks like, and evidence adds that up for the column.
package infer
