// Package spec reads a YAML flow spec and makes a checked flow.Flow of it.
//
// It works in two steps, because a spec need not list its columns. Parse reads
// the text and judges all that it can without a database or an input. Resolve
// takes the columns that were stored or inferred, and judges the rest. Either
// reports every mistake at once, as a diag.List in source order.
//
// Both run the same checks. While the columns are not all known, a name that is
// not among them is passed over, as is anything that depends on a part already
// reported: one mistake gives one error.
//
// In the flow that comes out, every name is spelled as in its columns, every
// expression is typed, and every default is filled in. Restore gives the same
// guarantee for a meaning that was stored as JSON.
//
// The package opens no file but the spec, and imports no driver or dialect.
package spec
