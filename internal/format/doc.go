// Package format turns the bytes of a file or micro-batch into typed rows.
//
//	bytes ─▶ decompress ─▶ UTF-8 ─▶ decoder ─▶ records ─┬▶ Read:  rows of canonical values
//	                                                     └▶ Infer: columns and their types
//
// A decoder (CSV, JSON, Parquet, or a change-capture envelope on top of JSON)
// knows a format's syntax and nothing of the flow: it yields records of named
// cells, each still spelled as it came. Read binds the names to the flow's
// columns and converts each cell; Infer looks at the same cells to choose types.
//
// Three things hold afterwards. A value is exactly what the input said, or its
// row has a Problem. What a value means never depends on the rows around it,
// so the way a feed is cut into batches cannot change it: other rows can at most
// get it refused. And memory is bounded by the largest record, not by the input.
//
// A fault of one row is a Row with a Problem, since the flow may skip or
// quarantine it. A fault of the whole input is an error that names the place.
//
// The package imports only flow and value of the project, and no database driver.
package format
