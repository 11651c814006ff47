// Package runner is the run command: it takes batches from a source, and has the database apply each with the
// compiler's steps. It decides what runs in which transaction, and when to try again. It compares no rows, and it
// knows a source only as a source.Kind.
//
// One batch goes through the files like this:
//
//	job.go      a Job says what to do, and a Summary what was done
//	run.go      opens the source, and takes the batch from it; follow.go does that for ever
//	attempt.go  leads the batch through all that follows, again after a lost connection (retry.go)
//	open.go     makes the flow's tables, or scratch tables, ready; columns.go adds what the batch brings
//	repeat.go   looks for its store.Identity in the ledger, and skips a batch that was applied before
//	version.go  finds a snapshot's version, and refuses one that would rewrite the past unasked
//	fetch.go    downloads its objects, unless their versions tell that it will be skipped
//	merge.go    takes in the files behind it that hold rows of the same snapshots
//	            package load fills the input table
//	commit.go   runs the steps and stores the source's position, in one transaction or one for each slice
//	deletes.go  refuses a snapshot that deletes too much, before that commits
//	attempt.go  tells the source of the position, if that has committed
//	chores.go   does what is due before the next batch, and delivers to the sinks after the last
//	failure.go  stores why the run failed, for status
//	run_id.go   stores what a run with an id has done, and skips one that has finished
//
// A joined flow's batch goes from run.go to joined.go, and from there to package joiner.
// waiting.go takes the first of these steps without applying anything, also for status.
package runner
