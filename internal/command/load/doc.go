// Package load fills a flow's input table with one batch, and keeps track of how far the source has been read.
//
// A source.Batch goes in. Out come its rows in the input table, where the compiler's steps find them, and the
// positions that the batch's transaction must store. It compares no rows with the history.
//
//	load.go       Loader, which lasts for a run, and Input, which is one batch
//	decode.go     parts to rows, bad ones included
//	feed.go       a row's place in its log, and the tombstones of plain rows
//	doubts.go     what a message leaves open, for the plan to settle
//	table.go      a batch that is a table: its checks, and its copy from another database
//	cursor.go     which rows of such a table are new
//	sequence.go   refusing a sequence of text that would not sort as meant
//	positions.go  what is stored of the source, and when
package load
