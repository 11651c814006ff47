// Package plan holds the logical plan of a flow: its phases, what each reads and
// writes, and the strategy chosen for it. The compiler plans for an engine's capabilities,
// and then lowers the plan to relational steps, which a dialect spells as SQL.
//
//	spec ──compiler──▶ plan ──dialect──▶ SQL
//
// A flow keeps every event in one of two tables. The target holds the last event
// of each run of equal upserts, with the run's interval. The aux table holds all
// others: the upserts that changed nothing, and the deletes. One batch is one
// commit of four phases:
//
//	reconcile ──▶ tag ──▶ merge-aux ──▶ merge-target
//
// Take a key whose name was Ann at 5, 10 and 15, and Cy at 20:
//
//	target: Ann [5,20) from event 15;  Cy [20,) from event 20
//	aux:    Ann@5, Ann@10
//
// Now Bo@12 arrives, late.
//
// Reconcile checks the batch and gathers the stored events that it can affect. With
// FromAnchor, the simplest of its strategies, those are all after the key's last target
// row from before 12. There is no such row, so it takes all, and settles any that share a sequence.
//
//	Ann@5 (aux)  Ann@10 (aux)  Bo@12 (new)  Ann@15 (target)  Cy@20 (target)
//
// Tag forms the runs, and keeps the events that are not where they belong.
//
//	Ann@10 → target [5,12)    Bo@12 → target [12,15)    Ann@15 → target [15,20)
//
// Merge-aux removes Ann@10, which is promoted. Merge-target takes out Ann [5,20)
// and writes the three rows. Ann@5 and Cy@20 are not touched.
//
// A flow with aggregates adds the phases select and fold, and one with sinks the
// phase log. All three read only the rows that tag kept.
//
// The package imports no driver and no dialect.
package plan
