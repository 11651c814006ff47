// Package scaffold writes a first spec from a sample of a file or a table.
//
// Typed columns and some rows go in. Their names and values suggest the keys, the
// sequence and how deletes are marked. Out comes YAML, in which a comment marks each
// guess. A guess that later input can contradict is written so that a run then refuses it:
// a type is marked, and a column that marks deletes lists its words. Names from the sample are quoted where needed,
// so they cannot inject YAML or SQL.
//
// The package imports format, flow, spec and value, and no database driver.
package scaffold
