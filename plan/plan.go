package plan

import (
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// Plan is the logical plan of one batch of one flow. Package compiler makes it.
// Its fields are for reading: a change to them does not change the SQL.
type Plan struct {
	Title string
	// Engine is the dialect that it was planned for. If that is empty, some strategies are ByEngine.
	Engine string
	Commit Strategy // OneTransaction or Staged
	Locate Strategy // ByKey, ByRowID or ByAddress
	Steps  Strategy // OneStatement; empty if each step is a statement

	SliceRows   int64 // a larger batch is split into slices; 0 if none is, unless run is told to
	DeletesLast bool  // a split snapshot takes each slice twice: all its upserts first, and then its deletes

	Source      Source
	Join        Join // of a joined flow, which has no Source, Reconcile, Tag or MergeAux
	Reconcile   Reconcile
	Tag         Tag
	MergeAux    MergeAux
	MergeTarget MergeTarget
	Log         Stage // empty unless a sink follows the target
	Aggregates  []Aggregate

	lower func(emit.Dialect) ir.Program
}

// Stage is what every phase of a plan has.
type Stage struct {
	Reads, Writes []string // tables; a name in <> is a work table, private to the batch
	Rules         []string // what the spec adds to the phase's strategies, in words
}

// Source is where the batches come from, and how they are read.
type Source struct {
	Rules         []string
	UnderPolicies bool // a source table is read through its row-level security
}

// Reconcile checks the batch, gathers the stored events that it can affect,
// and leaves one event for each key and sequence.
type Reconcile struct {
	Stage
	Input   Strategy // ChangeFeed, Snapshots or SnapshotSets
	Keys    Strategy // AllKeys, ChangedKeys or ChangedRows, for snapshots of one version; otherwise empty
	BadRows Strategy // RefuseBatch or Quarantine
	Filter  Strategy // OnArrival or AfterInheritance; empty without where
	Gather  Strategy // FromAnchor, Around, ByEnd, NarrowScan, OneScan or WholeKeys
	// FirstBatch is NoGather if run spares a flow's first batch the gather, and LongKeys is OneByOne if it
	// gathers some keys apart. Both are otherwise empty.
	FirstBatch, LongKeys Strategy
	InOrder              Strategy // HighWater, with the gather ByEnd; otherwise empty

	Ties Strategy // DeleteWins, UpsertWins or LastWins
	// DeleteTies settles a tie between a delete and an upsert.
	// It differs from Ties only if the spec sets both on_tie and on_delete_tie.
	DeleteTies Strategy
}

// Tag works out where each event belongs: in the target, in aux, or nowhere.
type Tag struct {
	Stage
	Strategy Strategy // Runs or Latest
	Plain    Strategy // Pairs, with the gather Around; otherwise empty
	Windows  Strategy // AcrossKeys, with the gather ByEnd; empty if each key has its own
	Times    Strategy // of Runs: Sequence, Clock, CappedClock or SnapshotClock
}

// Join works out a joined flow's rows from the targets of other flows.
type Join struct {
	Inputs []Input // from, and then each join; empty for any other flow
	// Trace finds the keys that can have changed, Match computes their rows, and Compare keeps those that differ.
	Trace, Match, Compare Stage
	FirstBatch            Strategy // Build, if run writes a flow's first batch without comparing; otherwise empty
	SortsFirstBatch       bool     // by key, for an index
}

// Input is a flow that a joined one reads. That of from has only Flow.
type Input struct {
	Name, Flow string
	Match      Strategy // ThroughTime, AsOf or CurrentRow
	Trace      Strategy // ByColumn, ByScan or Rebuild
	Via        int      // the input in which the rows that lead to a changed key are looked for
	Columns    []string // under ByColumn, by which
	Indexes    []string // those of them that need an index, on an engine that has any
}

// MergeAux stores the events that the target does not show.
type MergeAux struct {
	Stage
	Strategy Strategy // KeepAll or KeepLatest
}

// MergeTarget writes the target's rows that differ, and no others.
type MergeTarget struct {
	Stage
	Strategy Strategy // Versions or CurrentRows
}

// Aggregate keeps one GROUP BY table in step with the target's current rows.
type Aggregate struct {
	Name string
	// Select turns the changes to current rows into additions and removals. Fold applies those to their groups.
	Select, Fold Stage
	Measures     []Measure
}

// Measure is a computed column of an aggregate.
type Measure struct {
	Name     string
	Strategy Strategy // AddAndSubtract, KeepExtreme, CountHolders or Recompute
}

// Bind is for package compiler, which gives a plan the function that lowers it.
func Bind(p Plan, lower func(emit.Dialect) ir.Program) Plan {
	p.lower = lower
	return p
}

// SQL plans the flow for a dialect, and spells that as a script for the engine's own client.
// The same spec always gives the same text.
func (p Plan) SQL(d Dialect) string {
	dialect := emit.Sealed(d).Open()
	return emit.Script(dialect, p.lower(dialect))
}
