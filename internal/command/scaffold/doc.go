// Package scaffold writes a first spec from a sample of a file or a table.
//
// Typed columns and some rows go in. Their names and values suggest the keys, the
// sequence and how deletes are marked. Out comes YAML, in which a comment marks each
// guess. A guess that later input can contradict is written so that a run then refuses it:
// a type is marked, and a column that marks deletes lists its words. Names from the sample are quoted where needed,
// so they cannot inject YAML or SQL.
//
// sample.go fetches the sample, and scaffold.go and survey.go read it into the columns of columns.go. guess.go then
// asks the recipes of known producers (producers.go, connectors.go), and otherwise deletes.go, order.go, keys.go and
// place.go. yaml.go writes the spec, and scaffold.go tries it on the sample.
//
// For dbt, dbt_snapshots.go writes a spec from what dbt_manifest.go reads of a snapshot. dbt_sources.go goes the
// other way, and declares flows to dbt.
package scaffold
