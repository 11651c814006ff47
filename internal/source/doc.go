// Package source cuts a live source into micro-batches.
//
// A pipe (package pipe) or a Kafka topic (package kafka) goes in. Out come batches of whole,
// undecoded records, bounded by rows, bytes and time, which package format reads
// as it does a file. Every record is in exactly one batch, in the source's order.
// A source that can be read again gives each batch its position; the caller
// stores that in the batch's transaction and passes it back on the next start.
//
// Files are batches already: Match lists them, and a Watcher reports each once
// it is completely written.
//
// The package knows no database: it must not import an engine or the runner.
package source
