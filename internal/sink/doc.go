// Package sink hands a flow's changes on, so that each arrives exactly once.
//
// A Log goes in: the batches of changes that the flow has committed, and each
// sink's place among them. Out come calls on a Writer:
//
//	Open(pid)  Process(0, change)  Process(1, change) ...  Close(err)
//
// A pid names one partition of one batch. Its changes, and the recID of each,
// are the same however often it is replayed. A crash can repeat a pid but never
// lose one, so a Writer that stores the pid atomically with its changes sees
// each change once. Directory and Kafka do that.
//
// A sink's batches go strictly in order. Each is first copied to temporary files,
// one per partition, so that no database is held while a Writer works; then the
// partitions run in parallel. Deliver does this once for one sink. A Courier
// does it in the background for several, and retries.
//
// The package knows no database: it must not import an engine or the runner.
package sink
