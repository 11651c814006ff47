// Package schema is the stored format: the tables of a flow, their names and
// columns, and the recipes of the digests that they hold.
//
// A checked flow goes in, and a Layout comes out. The compiler writes its steps
// against a Layout, and package store reads and writes scd2c's own tables by it.
// Whatever changes here changes users' databases, and needs a new FormatVersion.
//
// In layout.go are the tables of events, and in columns.go their columns; aggregate.go, undo.go and output.go,
// with the mirrors, and join.go have the tables of those features, and meta.go the bookkeeping. What each can hold
// of a key is in contents.go, and migration.go compares two layouts. home.go gives each its schema and its name.
//
// The package imports no driver and no dialect.
package schema

// FormatVersion numbers the layout of the stored tables and of the stored meaning.
//
// Format 2 only adds tables and fields of the meaning. So a flow of format 1 is read as it is,
// and its upgrade is one statement, which comes before anything that format 1 lacks is written.
const FormatVersion = 3

// CorrectedRules is the first format whose histories are all computed by today's rules.
const CorrectedRules = 3
