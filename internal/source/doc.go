// Package source is where batches come from.
//
// A Source gives batches, and a Batch gives typed rows. If the source can be read
// again from a position, the batch has that too: the caller stores it in the batch's
// transaction, and passes it back on the next start. The sources are in the
// packages below: files, table, and the streams pipe and kafka.
//
// These packages must not import an engine or the runner.
package source
