// Package staged runs steps on an engine that has no transactions, temporary tables,
// variables or locks, and can only change one table atomically. A statement is slow there, so it sends few.
//
// The steps of any command go in. None is sent at once: each defines a result, which is rows that never change.
//
//   - A write to a work table is a new result, which takes over its name. A variable is a result of one row.
//   - A transaction changes no stored table. Its writes are collected, for each table, as an
//     outcome: the final row of each key that changed. Its own reads see them laid over the table.
//   - A check is a result that must be empty.
//
// A query, a commit or any other change to a stored table then starts a round, which computes what that needs:
//
//   - A result is a WITH inside its reader. It is stored only if it would else be computed twice, and that
//     is costly or could give other rows. If it turns out empty, whatever needs it is left out.
//   - All that a round stores goes into one real table, as its parts, so that there is one to drop.
//   - The checks, and the counts of the outcomes, ride in the next query.
//   - A table that the flow's commits do not cover is read in the first round after its step.
//
// A commit goes as follows. It needs no lock, lease or clock.
//
//  1. Store the outcomes, and make the checks.
//  2. Claim the commit, by a conditional update of one row. This is the commit point. It fails
//     if anyone has committed since this session first looked, so nothing is built on a stale read.
//  3. Merge each outcome into its table, the ledger last. Outcomes hold final values, so a repeat is harmless.
//  4. Mark the claim as done, and drop the outcomes.
//
// The claim lists the outcomes, so the next writer does 3 and 4 for one that died. A merge that outlives its client
// does no harm. If it began before its outcome was applied, the engine must refuse it, since
// another statement has changed its rows. If it began later, it repeats that statement, or finds the claim done.
// No next commit is applied until the outcome's table is dropped, so it cannot be read after that. Nothing stops
// a merge that wakes after its table has been dropped and made again, or a DROP or an ALTER that wakes late.
//
// session.go sorts the steps, and call.go sends them. work.go has the work tables, outcome.go the outcomes, and
// relations.go the queries that stand in for writes. result.go has the results, compute.go the rounds, and sheet.go
// the way in which results share a table. bounds.go lets an engine skip files. claim.go reads the claim, and commit.go
// writes it. script.go does all this without an engine.
//
// The package imports only core, and knows no engine.
package staged
