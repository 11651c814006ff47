// Package format turns the bytes of a file or micro-batch into typed rows.
//
//	bytes ─▶ textio ─▶ csv, json, cdc, parquet or xlsx ─▶ records ─▶ place ─▶ shape ─▶ convert ─▶ rows
//
// A decoder knows one format's syntax, and yields records of named cells that
// are still text; package avro rewrites its records as JSON for json and cdc. The
// placer adds the fields that say where a record was found, and the shaper applies
// each column's from and default. Read matches the names with the
// flow's columns, and converts each cell to its column's type. Package infer reads the
// same records to choose types. To add a format, write a decoder, and name it in
// chooseSyntax and Decode.
//
// Read promises three things. A value is exactly what the input said, or else its
// row has a Problem. A value never depends on the rows around it, so it does not
// matter how a feed is cut into batches; at most, other rows get it refused. And
// memory is bounded by the largest record, not by the size of the input.
//
// A bad row comes out as a Row with a Problem, because the flow may skip or
// quarantine it. A bad input, such as a cut-off gzip, is an error that names the line.
//
// With Config.Secrets, none of those and no warning quotes the input. That holds because each value in a message is
// an argument of type diag.Value, and a library's error goes through record.Cause.
//
// The tests here cover the packages below this one. None of them imports a database driver.
package format
