// Package engine is the edge to the databases: addresses, connections, locks and bulk loads.
//
// Statements of ir go in and canonical values come out, so no other package sees a driver or its types. The only SQL
// written here is what is outside a flow's meaning: loading rows, and asking an engine about itself.
//
//   - driver.go is what each kind of database implements; address.go and errors.go help it to.
//   - engine.go and conn.go connect, lock.go keeps other writers out, and transaction.go commits.
//   - steps.go runs steps, query.go and row.go read rows, and spool.go and fill.go load them.
//   - work.go keeps work tables from one batch to the next, and prepare.go statements.
//   - catalog.go looks for tables, survey.go remembers what it saw, and upkeep.go tidies their files.
//   - columns.go gives the types of a user's table, and guard.go keeps a user's query from writing.
//   - staged.go joins a connection to package staged, on an engine without transactions.
package engine
