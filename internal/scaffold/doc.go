// Package scaffold writes a first spec from a sample of a file or a table.
//
// Columns with their types and some rows go in. Names and values then suggest
// the keys, the sequence and how deletes are marked, and commented YAML comes
// out. Every guess says in its comment that it is one. Names from the sample
// are always quoted as YAML needs, and never become anything but names.
//
// The package imports input, flow and value, and no database driver.
package scaffold
