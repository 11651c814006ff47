// Package capture follows a table in its database's own log. Packages wal and binlog read the logs, through dblog.
//
// A flow's first batch is a copy of the table. Each later one holds whole transactions, in the order of their commits.
// They gather on disk, so that one can be larger than memory, and go to package format/cdc as cells.
//
// Events are not ordered by the server's positions, which a failover changes, but by the number of their copy and then
// of their transaction. All changes of a transaction tie, and the last wins. A copy is a transaction that also has a
// truncate, which ends the keys that it lacks.
//
//	capture.go   the Kind, and the server that a spec names
//	source.go    the batches of one flow, and the checks between them
//	position.go  what is stored with each
//	listener.go  gathers one table's changes into transactions, and those into a batch
//	buffer.go    holds them, in memory and then on disk
//	entries.go   how they are written there, and read back
//	hub.go       one stream for all the flows of a process that share a log
//	sharing.go   how much of that log the server may drop
//	lag.go       how far a flow is behind
package capture
