package plan

// Strategy names the way in which a phase does one of its jobs. Later releases may add strategies.
type Strategy string

// The strategies. Plan.String says in a sentence what each does.
const (
	// ByEngine stands for a choice that is left open, in a plan that was made for no engine.
	ByEngine Strategy = "by engine"

	OneTransaction Strategy = "one transaction"
	Staged         Strategy = "staged"
	ByKey          Strategy = "by key"
	ByRowID        Strategy = "by row id"
	ByAddress      Strategy = "by address"
	OneStatement   Strategy = "one statement"

	ChangeFeed       Strategy = "change feed"
	Snapshots        Strategy = "snapshots"
	SnapshotSets     Strategy = "sets of snapshots"
	AllKeys          Strategy = "all keys"
	ChangedKeys      Strategy = "changed keys"
	ChangedRows      Strategy = "changed rows"
	RefuseBatch      Strategy = "refuse"
	Quarantine       Strategy = "quarantine"
	OnArrival        Strategy = "on arrival"
	AfterInheritance Strategy = "after inheritance"

	FromAnchor Strategy = "from the anchor"
	Around     Strategy = "around"
	ByEnd      Strategy = "by end"
	NarrowScan Strategy = "narrow scan"
	OneScan    Strategy = "one scan"
	WholeKeys  Strategy = "whole keys"
	NoGather   Strategy = "no gather"
	OneByOne   Strategy = "one by one"
	HighWater  Strategy = "high-water mark"

	DeleteWins Strategy = "delete wins"
	UpsertWins Strategy = "upsert wins"
	LastWins   Strategy = "last wins"

	Runs          Strategy = "runs"
	Latest        Strategy = "latest"
	Pairs         Strategy = "pairs"
	AcrossKeys    Strategy = "across keys"
	Sequence      Strategy = "sequence"
	Clock         Strategy = "clock"
	CappedClock   Strategy = "capped clock"
	SnapshotClock Strategy = "snapshot clock"

	ByColumn    Strategy = "by column"
	ByScan      Strategy = "by scan"
	Rebuild     Strategy = "rebuild"
	ThroughTime Strategy = "through time"
	AsOf        Strategy = "as of"
	CurrentRow  Strategy = "current row"
	Build       Strategy = "build"

	KeepAll     Strategy = "keep all"
	KeepLatest  Strategy = "keep latest"
	Versions    Strategy = "versions"
	CurrentRows Strategy = "current rows"

	AddAndSubtract Strategy = "add and subtract"
	KeepExtreme    Strategy = "keep the extreme"
	CountHolders   Strategy = "count the holders"
	Recompute      Strategy = "recompute"
)

var explanations = map[Strategy]string{
	ByEngine: "the plan for a dialect shows which way it takes",

	OneTransaction: "a batch is written whole or not at all",
	Staged: "the engine has no transactions, so a batch is worked out in tables of its own, committed by one " +
		"write, and then merged; the next run finishes one that was cut short",
	ByKey:        "a stored row that changes is found again by its key and sequence",
	ByRowID:      "a stored row that changes is found again by the engine's row id",
	ByAddress:    "a stored row that changes is found again by its place in the table, and not by index",
	OneStatement: "the phases are parts of one WITH, unless the batch is split or is the flow's first",

	ChangeFeed: "each row is an event, which upserts or deletes its key",
	Snapshots:  "each row that differs from the target is an upsert, and each missing key is a delete",
	SnapshotSets: "in one pass over all its snapshots, each row that differs from the one before is an upsert, " +
		"and each missing key an absence",
	AllKeys:          "list the snapshot's keys, to find those that are missing or repeated",
	ChangedKeys:      "find the missing keys by a join with the input, and look for repeats only of those that change",
	ChangedRows:      "run joins a table of the flow's types with the target, and copies only the rows that differ",
	RefuseBatch:      "one bad row stops the batch, and nothing is written",
	Quarantine:       "bad rows are set aside, and the others are applied",
	OnArrival:        "an upsert that fails where is stored as a delete",
	AfterInheritance: "an upsert is judged once it has inherited its values, and is stored whole even if it fails",

	FromAnchor: "read each key's stored events, starting at its last version from before the new ones",
	Around:     "read each key's current row, and for a late event look up the stored events around it by index",
	ByEnd: "read each key's current row, and for a late event the versions that have ended since, " +
		"passing over the blocks of older ones",
	NarrowScan: "read each key's current row; for a late event scan only keys and sequences, the recent blocks " +
		"first, to find the last version before it, and fetch the events from there on by row id",
	OneScan: "scan the target and aux once for the batch's keys, and keep each key's events from its last version " +
		"before the new ones",
	WholeKeys: "read all the stored events of each key in the batch",
	HighWater: "for a batch that comes after all stored events, run reads no closed version and no aux row",
	NoGather:  "run sends a flow's first batch from the input straight to tag",
	OneByOne:  "look up the neighbours in a long history for each such key alone, so that the engine need not walk it",

	DeleteWins: "of events with one key and sequence, a repeat is dropped, a delete beats an upsert, " +
		"and two different upserts stop the batch",
	UpsertWins: "of events with one key and sequence, a repeat is dropped, an upsert beats a delete, " +
		"and two different upserts stop the batch",
	LastWins: "of events with one key and sequence, the last to arrive is kept",

	Runs:       "adjacent upserts of a key with equal tracked values make one version, until the key's next event",
	Latest:     "a key's latest event is its row, unless that is a delete",
	Pairs:      "a key with one new event, after its current row, needs no sort: the two are compared",
	AcrossKeys: "the events of all keys are sorted as one list, which is quicker here than a list for each key",
	Sequence:   "a version starts at the sequence of its first event",
	Clock:      "a version starts at the time of its first event, but never before an earlier event of its key",
	CappedClock: "a version starts at its commit time, but never before an earlier event of its key; " +
		"a row that a connector read again is no later than its key's next change",
	SnapshotClock: "a version starts at its row's time, or at its snapshot's version if that time is no later " +
		"than the key's last change, or far ahead",

	ByColumn:    "look up the rows that had a changed key at a time when it changed",
	ByScan:      "on is an expression, so read all rows of from to find those that had a changed key",
	Rebuild:     "on is an expression over another join, so any change takes all keys",
	ThroughTime: "a row is cut wherever this input changes, and each piece takes the version of its time",
	AsOf:        "a row takes the version that held at its own time",
	CurrentRow:  "a row takes this input's current row",
	Build:       "run writes a flow's first batch straight to the target, in the order of any index on its keys",

	KeepAll:     "store the deletes, and the upserts that are no row of the target: a late event may need them",
	KeepLatest:  "store a delete while it is its key's latest event, and drop all earlier events",
	Versions:    "insert new versions, end the ones before them, and rewrite those that a late event changed",
	CurrentRows: "insert, replace or delete the row of each key whose latest event changed",

	AddAndSubtract: "add what enters a group and subtract what leaves it",
	KeepExtreme:    "compare with what enters a group, and read the group again only if its extreme leaves",
	CountHolders: "keep the number of rows that hold each value, " +
		"and count the values that gain their first or lose their last",
	Recompute: "read each changed group again",
}
