// Package logorder keeps what a flow has seen of its source's log, and judges each new message by it.
//
// Decoded change-capture rows go in. Out comes each row's full position, or an error that
// says why the positions cannot be trusted. What has been seen is a few kilobytes of JSON, however
// long the log is, and is stored with each batch. Each kind of evidence has its file:
//
//   - marks: some points of the log, which show that it began again (marks.go, restart.go);
//   - the latest positions with their rows, which show that several statements share one (shared.go);
//   - how far each partition has come, which places a message that has no position by its offset (partitions.go);
//   - what places such a message in a file (files.go);
//   - the transaction under way, whose positions may not order its changes (transaction.go);
//   - a connector's snapshots and dropped tables, which become truncates (truncates.go);
//   - what the order of earlier releases ignores (old.go).
//
// The package never looks at the stored rows, and imports no database driver.
package logorder
