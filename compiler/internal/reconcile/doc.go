// Package reconcile lowers the first phase of a batch. The rows of the input table go in. What comes out is the work
// table Events, with one event for each key and sequence: the new ones, beside the stored ones that they can affect.
// The events that gave way are in Losers.
//
// The files are named for the stages that an event passes. Batch, in reconcile.go, puts those in order.
//
//	check_*   refuse or set aside bad rows: rows, derive, snapshots, doubts (of change capture), release
//	admit_*   turn rows into events: feed, truncates, snapshots
//	gather*   add the stored events that the new ones can affect
//	settle_*  leave one event for each key and sequence: ties, inherit, unchanged, snapshots, order; and count them
//	past_*    do the same from the stored events and the undo records: undo, known
//
// # Where a late event meets its neighbours
//
// The function gather, in gather.go, copies them into Events in the way that the plan names. Package tag then sorts
// each key's events, and works out its versions afresh. A key's anchor is its latest target row from before all of
// its new events. It stands for everything earlier, since it holds its run's start, its inherited values and its clock.
//
//	plan.FromAnchor  gather.go         the anchor, and all that is stored after it
//	plan.WholeKeys   gather.go         all that is stored of the key
//	plan.Around      gather_around.go  the current row and, by index, only the neighbours of the late events
//	plan.ByEnd       gather_scan.go    the current row, and the versions that have ended since the late events
//	plan.NarrowScan  gather_scan.go    as FromAnchor, found by a scan of keys and sequences
//	plan.OneScan     gather_scan.go    as FromAnchor, picked from all that is stored of the keys
//	plan.NoGather    gather_first.go   nothing, since the batch is the flow's first
//
// # The ways in
//
//	Batch        a change feed, or a set of snapshots; with Derive before it, and Counts, Deletions and Release after
//	All          every stored event, for verify and migrate
//	Correctable  the stored events that an earlier format may have judged otherwise, for an upgrade
//	Undo         the events that are left when batches are taken back
//	Known        the events that counted after some batch, as one query; Received also has those that gave way
//
// Adopt, compact and forget take single stages: Inherit, ReachAll and GatherStored.
//
// The steps and the query share each rule: precedence settles a tie, chain.carry inherits a value, and impliedDelete
// is what a truncate does to a key.
package reconcile
