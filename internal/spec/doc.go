// Package spec reads a YAML flow spec, and returns a checked flow.Flow.
//
// It works in two steps, because a spec need not list its columns. Parse reads the
// text, and checks all that it can without a database or an input. Resolve takes
// the columns that were stored or inferred, and checks the rest. Each reports every
// mistake at once, as a diag.List in source order.
//
// Both steps run the same checks. While some columns are unknown, an unknown name
// is not an error yet. A check is also skipped if it depends on something that was
// already reported, so one mistake gives one error.
//
// In the resulting flow, every name is spelled as its column is, every expression
// is typed, and every default is filled in. Restore gives the same guarantees for a
// flow.Meaning that was stored as JSON.
//
// folder.go finds specs, and load.go reads one. Its text becomes a tree of located values in yaml.go, tree.go and
// node.go, and vars.go and substitute.go put the variables in. keys.go lists the keys of each section, and values.go
// reads one value. check.go goes through the spec from top to bottom, with a file for each section. A new key goes into
// keys.go, the file of its section, flow.schema.json and docs/spec.md; a test holds them together. upstream.go finds
// the flows that join.go joins.
//
// The package opens no file but specs, and imports no driver or dialect.
package spec
