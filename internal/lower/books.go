package lower

import (
	"slices"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// FormatVersion numbers the layout of the stored tables and of the stored meaning.
const FormatVersion = 1

// MaxBatchID is the most characters in a batch's id.
const MaxBatchID = 255

// Books are the stored tables whose layout is the same for every flow.
type Books struct {
	target flow.TableName

	Record    *ir.Table // the flow's meaning
	Ledger    *ir.Table
	BadRows   *ir.Table
	Forgotten *ir.Table
	Progress  *ir.Table // of the sinks
	Positions *ir.Table
	Folds     *ir.Table
}

var (
	recordFormat      = ir.Col("format_version", bigint)
	recordFingerprint = ir.Col("fingerprint", digest)
	recordMeaning     = ir.Col("meaning", text)
	recordMigration   = ir.Col("migration", text)

	ledgerBatch    = ir.Col("batch", bigint)
	ledgerID       = ir.Col("batch_id", value.Varchar(MaxBatchID))
	ledgerKind     = ir.Col("kind", word)
	ledgerContent  = ir.Col("content", digest)
	ledgerToken    = ir.Col("token", digest)
	ledgerSource   = ir.Col("source", text)
	ledgerAudience = ir.Col("only_for_sink", digest)
	ledgerTime     = ir.Col("applied_at", instant)

	badArrival = ir.Col("arrival", bigint)
	badPlace   = ir.Col("place", text)
	badReason  = ir.Col("reason", text)
	badRecord  = ir.Col("record", text)
	erasedKey  = ir.Col("key_digest", digest)

	sinkName       = ir.Col("name", digest)
	sinkSubject    = ir.Col("aggregate", digest)
	sinkTo         = ir.Col("destination", text)
	sinkSent       = ir.Col("last_sent_batch", bigint)
	sinkDone       = ir.Col("done_through", bigint)
	sinkPinned     = ir.Col("pinned_batch", bigint)
	sinkPartitions = ir.Col("partitions", bigint)
	sinkDelivered  = ir.Col("partitions_done", text)
	sinkFailure    = ir.Col("failure", text)

	positionSource = ir.Col("source", digest)
	positionText   = ir.Col("position", text)

	foldGroupDigest = ir.Col("group_digest", digest)
	foldGroup       = ir.Col("group_name", text)
	foldRows        = ir.Col("row_count", bigint)
	foldState       = ir.Col("state", text)
)

// Counts are the ledger's columns that count what a batch did.
var Counts = []string{"events", "skipped", "quarantined", "too_old", "forgotten", "repeated", "overruled", "late", "opened", "closed", "corrected"}

// NewBooks lays out the books of the flow with the given target.
func NewBooks(target flow.TableName) Books { return newBooks(target, false) }

func newBooks(target flow.TableName, scratch bool) Books {
	table := func(role, purpose string, key ir.Tuple, columns ...[]ir.Column) *ir.Table {
		return place(&ir.Table{
			Name: companion(target.Name, role), Purpose: purpose, Key: key.Names(),
			Columns: slices.Concat(required(key...), slices.Concat(columns...)),
		}, target, scratch)
	}
	counts := make([]ir.Expr, len(Counts))
	for i, name := range Counts {
		counts[i] = ir.Col(name, bigint)
	}
	b := Books{
		target: target,
		Record: table("flow", "the flow's meaning, which later runs must share", ir.Tuple{recordFormat},
			required(recordFingerprint, recordMeaning), optional(recordMigration)),
		Ledger: table("ledger", "one row for each batch applied", ir.Tuple{ledgerBatch},
			required(ledgerID, ledgerKind, ledgerToken, ledgerTime), optional(ledgerContent, ledgerSource, ledgerAudience), optional(counts...)),
		BadRows: table("quarantine", "the bad rows that batches left out", ir.Tuple{ledgerBatch, badArrival},
			optional(badPlace, badReason, badRecord, erasedKey)),
		Forgotten: table("forgotten", "digests of the keys that were erased", ir.Tuple{erasedKey}),
		Progress: table("sinks", "how far each sink has come", ir.Tuple{sinkName},
			required(sinkDone, sinkTo), optional(sinkSubject, sinkSent, sinkPinned, sinkPartitions, sinkDelivered, sinkFailure)),
		Positions: table("positions", "how far each source has been read", ir.Tuple{positionSource}, required(positionText)),
		Folds:     table("folds", "the states of the folds that Go programs keep", ir.Tuple{sinkName, foldGroupDigest}, required(foldGroup, foldState, foldRows)),
	}
	b.Ledger.Guarded, b.Ledger.Unique = true, ledgerID.Name
	return b
}

// The variables that a caller sets for a batch.
var (
	VarBatchID    = ir.Var("batch_id", text)
	VarContent    = ir.Var("content", text)
	VarSource     = ir.Var("source", text)
	VarAllowEmpty = ir.Var("allow_empty", boolean)
	VarSlice      = ir.Var("slice", bigint)
	VarSlices     = ir.Var("slices", bigint)
	VarFirstBatch = ir.Var("first_batch", bigint) // the number of the first slice's batch

	varBatch = ir.Var("batch", bigint)
	varToken = ir.Var("token", text)
)

// VarVersion is the variable that holds a snapshot's version.
func (l *Flow) VarVersion() ir.Expr { return ir.Var("version", l.Version) }

// Kind says what made a batch.
type Kind string

// The kinds of batch. Only Events has an id of the caller's choosing.
const (
	Events    Kind = "events"
	Seeding   Kind = "seed"
	Emission  Kind = "emit"
	Migrating Kind = "migrate"
	Adopting  Kind = "adopt"
	Erasing   Kind = "forget"
)

// enter writes the batch's ledger row. Its key stops a second writer even if the lock is lost.
func (l *Flow) enter(kind Kind, audience string) []ir.Step {
	id, content, source := VarBatchID, VarContent, VarSource
	if kind != Events {
		id, content, source = ir.Concat(ir.Str("scd2c "+string(kind)+" "), varBatch.AsText()), ir.Null(text), ir.Null(text)
	}
	row := slices.Concat(set(ledgerBatch, varBatch), set(ledgerID, id), set(ledgerKind, ir.Str(string(kind))), set(ledgerToken, varToken),
		set(ledgerTime, ir.Call(ir.OpNow, instant)), set(ledgerContent, content), set(ledgerSource, source))
	if audience != "" {
		row = append(row, set(ledgerAudience, ir.Str(audience))...)
	}
	return []ir.Step{
		step(ir.Ledger, let(varBatch, l.Ledger.Rows(), plus(ir.Max(ledgerBatch).Else(ir.Int(0)), ir.Int(1))), "take the next batch number"),
		// The input's digest would not do: the same bytes give other changes when they are read with other settings.
		step(ir.Ledger, Assign(varToken, ir.Call(ir.OpSHA256, text, ir.Call(ir.OpUnique, text))),
			"draw a token, by which sinks tell this batch from one of the same number before a reset"),
		step(ir.Ledger, insert(l.Ledger, nil, row), "enter the batch; the ledger's keys stop a second writer, and a second go at the same batch"),
	}
}

// tally stores counts over some rows in the batch's ledger row.
func (l *Flow) tally(rows ir.Relation, purpose string, counts ...ir.Output) ir.Step {
	columns := make(ir.Tuple, len(counts))
	for i, count := range counts {
		columns[i] = ir.Col(count.Name, bigint)
	}
	return step(ir.Summary, ir.Update{
		Table: l.Ledger,
		From:  ir.Named{Name: "counts", Alias: ir.Given, Input: ir.Aggregate{Input: rows, Outputs: counts}},
		Where: ledgerBatch.In(ir.Written).Eq(varBatch),
		Set:   columns.In(ir.Given).Outputs(),
	}, "count %s", purpose)
}

// LockOf names the lock of the flow's writer, or that of a sink which a Go program delivers.
func (b Books) LockOf(sink string) *ir.Table {
	if sink == "" {
		return &ir.Table{Schema: b.target.Schema, Name: b.target.Name}
	}
	return &ir.Table{Schema: b.target.Schema, Name: b.target.Name + flow.ReservedPrefix + sink}
}
