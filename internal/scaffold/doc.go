// Package scaffold writes a first spec from a sample of a file or a table.
//
// Typed columns and some rows go in. Their names and values suggest the keys, the
// sequence and how deletes are marked. Out comes YAML, in which a comment marks each
// guess. Names from the sample are quoted where needed, so they cannot inject YAML or SQL.
//
// The package imports format, flow and value, and no database driver.
package scaffold
