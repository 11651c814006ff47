// Package source says what a source of batches is. The sources are the packages below it: files, pipe, table,
// capture, kafka and upstream. Package sources lists them.
//
// A Request goes in: a spec, and the flags of a run. Batches come out, and a Batch gives typed rows.
//
// # Adding a source
//
// Write a package that has these three things, and add one case to sources.For. The runner needs no change.
//
//  1. A Kind, which opens the source and says what can be known before that.
//  2. A Source, with Next, Committed and Close.
//  3. Batches. Each needs a Name, Parts in a format that package format reads, and their Content, which Hash sets.
//     A source that makes rows without a format sets Read, one part that locates them, and a Content of its own.
//     All other fields may stay zero.
//
// Users choose it by a field in flow.Source. Package spec reads that, and says which keys it excludes, in source.go;
// keys.go and flow.schema.json list the key. For init to sample it, add a case to cli/init.go.
//
// For another database's log, implement capture/dblog instead.
//
// # A source that is read on from a position
//
// Have flow.Source.IsStream hold for it, so that the flow gets a table of positions. Give the Kind a PositionName, and
// each batch a Position and an ID that is made from it. A position is text that only the source reads:
//
//	Open       gets the last stored position in Request.Position, and starts just after it
//	Next       gives a batch, with the position after it
//	           the runner stores that in the batch's own transaction
//	Committed  hears of the position, if and when that has committed
//
// Until Committed, a source must keep all that it has given. The runner may fail, be a dry run, or withhold a position
// so that the input is read again. A later position stands for all before it. After a crash a position may be stored
// and never heard of, so take Request.Position as committed too. To store a position that no row comes with, give a
// batch with OnlyPosition. Committed is never called while Next runs, but a batch can take long: a source that must
// keep a connection alive does that on a goroutine of its own.
//
// # Files
//
//	source.go        Kind, Request and Source
//	batch.go         Batch: its parts, their digest, and their rows
//	reading.go       how a flow's spec has them decoded, and the columns of a first batch
//	version.go       a snapshot's version
//	version_path.go  how a path tells that version
package source
