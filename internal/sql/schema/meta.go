package schema

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// MaxBatchID is the most characters in a batch's id.
const MaxBatchID = 255

// MetaTables are scd2c's own bookkeeping: the stored tables whose layout is the same for every flow.
type MetaTables struct {
	place

	Flow       *ir.Table
	Ledger     *ir.Table
	Quarantine *ir.Table
	Released   *ir.Table
	Limits     *ir.Table
	Forgotten  *ir.Table
	Sinks      *ir.Table
	Positions  *ir.Table
	Folds      *ir.Table
	Failure    *ir.Table
	Readers    *ir.Table
	Captures   *ir.Table // one for all the flows of a schema
}

// The columns of the MetaTables, each named after its table.
var (
	FlowFormat      = ir.Col("format_version", ir.BigInt)
	FlowFingerprint = ir.Col("fingerprint", ir.Digest)
	FlowMeaning     = ir.Col("meaning", ir.Text)
	FlowMigration   = ir.Col("migration", ir.Text)

	LedgerBatch   = ir.Col("batch", ir.BigInt)
	LedgerID      = ir.Col("batch_id", value.Varchar(MaxBatchID))
	LedgerKind    = ir.Col("kind", ir.Word)
	LedgerContent = ir.Col("content", ir.Digest)
	LedgerToken   = ir.Col("token", ir.Digest)
	LedgerSource  = ir.Col("source", ir.Text)
	LedgerOnlyFor = ir.Col("only_for_sink", ir.Digest)
	LedgerTime    = ir.Col("applied_at", ir.Instant)

	QuarantineArrival = ir.Col("arrival", ir.BigInt)
	QuarantinePlace   = ir.Col("place", ir.Text)
	QuarantineReason  = ir.Col("reason", ir.Text)
	QuarantineRecord  = ir.Col("record", ir.Text)
	ForgottenKey      = ir.Col("key_digest", ir.Digest) // in the quarantine too

	SinkName           = ir.Col("name", ir.Digest) // in the folds too
	SinkAggregate      = ir.Col("aggregate", ir.Digest)
	SinkDestination    = ir.Col("destination", ir.Text)
	SinkLastSent       = ir.Col("last_sent_batch", ir.BigInt)
	SinkDoneThrough    = ir.Col("done_through", ir.BigInt)
	SinkPinned         = ir.Col("pinned_batch", ir.BigInt)
	SinkPartitions     = ir.Col("partitions", ir.BigInt)
	SinkPartitionsDone = ir.Col("partitions_done", ir.Text)
	SinkFailure        = ir.Col("failure", ir.Text)

	PositionSource = ir.Col("source", ir.Digest)
	PositionText   = ir.Col("position", ir.Text)

	FailureAfter   = ir.Col("after_batch", ir.BigInt)
	FailureTime    = ir.Col("failed_at", ir.Instant)
	FailureMessage = ir.Col("message", ir.Text)

	FoldGroupDigest = ir.Col("group_digest", ir.Digest)
	FoldGroup       = ir.Col("group_name", ir.Text)
	FoldRows        = ir.Col("row_count", ir.BigInt)
	FoldState       = ir.Col("state", ir.Text)
)

// The ledger's columns that count what a batch did.
var (
	CountEvents      = ir.Col("events", ir.BigInt)
	CountSkipped     = ir.Col("skipped", ir.BigInt)
	CountQuarantined = ir.Col("quarantined", ir.BigInt)
	CountTooOld      = ir.Col("too_old", ir.BigInt)
	CountForgotten   = ir.Col("forgotten", ir.BigInt)
	CountRepeated    = ir.Col("repeated", ir.BigInt)
	CountOverruled   = ir.Col("overruled", ir.BigInt)
	CountLate        = ir.Col("late", ir.BigInt)
	CountOpened      = ir.Col("opened", ir.BigInt)
	CountClosed      = ir.Col("closed", ir.BigInt)
	CountCorrected   = ir.Col("corrected", ir.BigInt)
)

// Kind says what made a batch.
type Kind string

// The kinds of batch. Only Events has an id of the caller's choosing.
const (
	Events  Kind = "events"
	Seed    Kind = "seed"
	Emit    Kind = "emit"
	Migrate Kind = "migrate"
	Adopt   Kind = "adopt"
	Forget  Kind = "forget" // also a joined flow's batch that follows one
	Joined  Kind = "join"
	Undo    Kind = "undo" // its source lists the batches that it took back
)

// BringsEvents reports whether batches of the kind can be undone.
func (k Kind) BringsEvents() bool { return k == Events || k == Adopt }

// AdoptionID is the id of the batch that adopt makes.
const AdoptionID = "scd2c adopt 1"

// NewMetaTables lays out the bookkeeping of the flow with the given target.
func NewMetaTables(target flow.TableName, home flow.Home) MetaTables {
	return newMetaTables(place{target: target, Home: home})
}

func newMetaTables(at place) MetaTables {
	table := func(role, purpose string, key ir.Tuple, columns ...[]ir.Column) *ir.Table {
		return at.beside(role, purpose, key.Names(), ir.Required(key...), slices.Concat(columns...))
	}
	badRowKey := ir.Tuple{LedgerBatch, QuarantineArrival}
	badRow := ir.Optional(QuarantinePlace, QuarantineReason, QuarantineRecord, ForgottenKey)
	m := MetaTables{
		place: at,
		Flow: table("flow", "the flow's meaning, which later runs must share", ir.Tuple{FlowFormat},
			ir.Required(FlowFingerprint, FlowMeaning), ir.Optional(FlowMigration)),
		Ledger: table("ledger", "one row for each batch applied", ir.Tuple{LedgerBatch},
			ir.Required(LedgerID, LedgerKind, LedgerToken, LedgerTime),
			ir.Optional(LedgerContent, LedgerSource, LedgerOnlyFor),
			ir.Optional(CountEvents, CountSkipped, CountQuarantined, CountTooOld, CountForgotten, CountRepeated,
				CountOverruled, CountLate, CountOpened, CountClosed, CountCorrected)),
		Quarantine: table("quarantine", "the bad rows that batches left out", badRowKey, badRow),
		Released: table("released", "the rows that were let in from the quarantine, for undo", badRowKey,
			badRow, ir.Required(ReleasedBy)),
		Limits: table("undo_limits", "up to which batch there are no undo records, and why", ir.Tuple{LimitReason},
			ir.Required(LedgerBatch)),
		Forgotten: table("forgotten", "digests of the keys that were erased", ir.Tuple{ForgottenKey}),
		Sinks: table("sinks", "how far each sink has come", ir.Tuple{SinkName},
			ir.Required(SinkDoneThrough, SinkDestination),
			ir.Optional(SinkAggregate, SinkLastSent, SinkPinned, SinkPartitions, SinkPartitionsDone, SinkFailure)),
		Positions: table("positions", "how far each source has been read", ir.Tuple{PositionSource},
			ir.Required(PositionText)),
		Folds: table("folds", "the states of the folds that Go programs keep", ir.Tuple{SinkName, FoldGroupDigest},
			ir.Required(FoldGroup, FoldState, FoldRows)),
		Failure: table("failure", "why the last run failed, until one succeeds", ir.Tuple{FailureAfter},
			ir.Required(FailureTime), ir.Optional(LedgerSource, FailureMessage)),
		Readers: table("readers", "the joined flows that read this one, and how far", ir.Tuple{FlowName},
			ir.Required(LedgerBatch), ir.Optional(ReaderSpec)),
		Captures: Captures(at.Schema()),
	}
	m.Ledger.Guarded, m.Ledger.Unique = true, LedgerID.Name
	return m
}

// Captures lays out a schema's list of the flows that follow a log.
func Captures(schema string) *ir.Table {
	return &ir.Table{
		Schema: schema, Name: flow.ReservedPrefix + "captures", Key: []string{FlowName.Name},
		Purpose: "the flows that follow a log, and how far", Columns: ir.Required(FlowName, PositionText),
	}
}

// Usual names the tables that a run of nearly any flow looks for.
func (m MetaTables) Usual() []*ir.Table {
	return append(m.named(m.target.Name, "aux", "touched", "undo", "origins"),
		m.Limits, m.Released, m.WriterLock(), m.Flow, m.Ledger, m.Sinks, m.Positions, m.Failure, m.Readers)
}

// WriterLock names the lock of the flow's writer.
func (m MetaTables) WriterLock() *ir.Table { return m.lock("") }

// SinkLock names the lock of a sink that a Go program delivers.
func (m MetaTables) SinkLock(sink string) *ir.Table { return m.lock(flow.ReservedPrefix + sink) }

func presentFormat() []ir.Output { return ir.Set(FlowFormat, ir.Int(FormatVersion)) }

// Upgrade takes a flow of an earlier format to the present one, which earlier programs refuse.
func (m MetaTables) Upgrade() ir.Step {
	earlier := ir.Test(ir.OpLt, FlowFormat, ir.Int(FormatVersion))
	return ir.Prepare.Step(ir.UpdateWhere(m.Flow, earlier, presentFormat()), "upgrade a flow of an earlier format")
}

// SetMeaning replaces the stored meaning, and upgrades the flow.
func (m MetaTables) SetMeaning(meaning *flow.Meaning) ir.Update {
	return ir.UpdateWhere(m.Flow, ir.True, presentFormat(),
		ir.Set(FlowFingerprint, ir.Str(meaning.Fingerprint())), ir.Set(FlowMeaning, ir.Str(meaning.JSON())))
}

// SetMigration records a migration as under way, or none if it is empty.
func (m MetaTables) SetMigration(migration string) ir.Update {
	return ir.UpdateWhere(m.Flow, ir.True, ir.Set(FlowMigration, ir.StrOrNull(migration)))
}

// resetFingerprint is that of no meaning, so no script that was compiled without the forgotten keys will run.
var resetFingerprint = ir.Str("reset")

// MarkReset notes that only the forgotten keys are left of the flow.
// Its meaning stays, since it says how they were hashed.
func (m MetaTables) MarkReset() ir.Update {
	return ir.UpdateWhere(m.Flow, ir.True, presentFormat(),
		ir.Set(FlowFingerprint, resetFingerprint), ir.Set(FlowMigration, ir.Null(ir.Text)))
}

// Restart gives a flow that MarkReset has marked its new meaning.
func (m MetaTables) Restart(meaning *flow.Meaning) ir.Update {
	update := m.SetMeaning(meaning)
	update.Where = ir.And(FlowFingerprint.Eq(resetFingerprint), FlowFormat.Le(ir.Int(FormatVersion))).In(ir.Written)
	return update
}

// RemoveSink forgets how far a sink has come.
func (m MetaTables) RemoveSink(name string) ir.Delete {
	return ir.DeleteWhere(m.Sinks, SinkName.Eq(ir.Str(name)))
}
