// Package staged runs steps on an engine that has no transactions, temporary tables,
// variables or locks, and can only change one table atomically.
//
// The steps of any command go in, and steps that need none of those come out:
//
//   - A work table is a list of real tables with unique names. Each is written once, when its
//     rows are first read, so the inserts in between make one statement.
//   - A variable is replaced by its value.
//   - A transaction changes no stored table. Its writes are collected, for each table, as an
//     outcome: the final row of each key that changed. Its own reads see them laid over the table.
//
// A commit then goes as follows. It needs no lock, lease or clock.
//
//  1. Write the outcomes to work tables.
//  2. Claim the commit, by a conditional update of one row. This is the commit point. It fails
//     if anyone has committed since this session first looked, so nothing is built on a stale read.
//  3. Merge each outcome into its table, the ledger last. Outcomes hold final values, so a repeat is harmless.
//  4. Mark the claim as done, and drop the outcomes.
//
// The claim lists the outcomes, so the next writer does 3 and 4 for one that died. A merge
// that outlives its client does no harm: it reads its outcome only while the claim is open, and the engine
// must refuse it if another statement has changed those rows since it began.
//
// session.go sorts the steps, and call.go sends them. work.go has the work tables, outcome.go the outcomes, and
// relations.go the queries that stand in for writes. claim.go reads the claim, and commit.go writes it.
// script.go does all this without an engine.
//
// The package imports only core, and knows no engine.
package staged
