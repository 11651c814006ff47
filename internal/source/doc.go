// Package source holds what the live sources share: Limits, Batch and Stream.
//
// A pipe (package pipe) or a Kafka topic (package kafka) goes in. Out come
// micro-batches of whole, undecoded records, which package format reads as it does
// a file. Every record is in exactly one batch, in the source's order. If the source
// can be read again, each batch has a position. The caller stores it in the batch's
// transaction, and passes it back on the next start.
//
// Files (package files) need no cutting: each is a batch already.
//
// These packages must not import an engine or the runner.
package source
