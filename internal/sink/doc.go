// Package sink delivers a flow's changes, so that each arrives exactly once.
//
// A Log goes in: the batches of changes that the flow has committed, and how far
// each sink has come. Out come calls on a Writer:
//
//	Open(pid)  Process(0, change)  Process(1, change) ...  Close(err)
//
// A pid (partition id) names one partition of one batch. Its changes, and the recID
// of each, are the same however often it is replayed. A crash can repeat a pid but
// never lose one. So a Writer that stores the pid atomically with its changes sees
// each change once, as Directory and Kafka do.
//
// A sink gets its batches strictly in order. Each is first copied to a temporary
// file for each partition, so that the database is free while the Writers work in
// parallel. Deliver does this for one sink, and stops at a failure. A Dispatcher
// does it in the background for several sinks, and retries.
//
// The interfaces are in sink.go, the steps that all sinks share in deliver.go, and the pids and records
// in pid.go. Each built-in sink has a file of its name; the one that needs an engine is package mirror.
package sink
