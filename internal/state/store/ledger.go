package store

import (
	"context"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Counts say what a batch did. Their JSON is part of what run --json prints.
type Counts struct {
	Events      int64 `json:"events"`
	Skipped     int64 `json:"skipped"`
	Quarantined int64 `json:"quarantined"`
	TooOld      int64 `json:"too_old"`
	Forgotten   int64 `json:"forgotten"`
	Repeated    int64 `json:"repeated"`
	Overruled   int64 `json:"overruled"`
	Late        int64 `json:"late"`
	Opened      int64 `json:"opened"`
	Closed      int64 `json:"closed"`
	Corrected   int64 `json:"corrected"`
}

type count struct {
	column ir.Expr
	n      *int64
}

func (c *Counts) all() []count {
	return []count{
		{schema.CountEvents, &c.Events}, {schema.CountSkipped, &c.Skipped}, {schema.CountQuarantined, &c.Quarantined},
		{schema.CountTooOld, &c.TooOld}, {schema.CountForgotten, &c.Forgotten}, {schema.CountRepeated, &c.Repeated},
		{schema.CountOverruled, &c.Overruled}, {schema.CountLate, &c.Late}, {schema.CountOpened, &c.Opened},
		{schema.CountClosed, &c.Closed}, {schema.CountCorrected, &c.Corrected},
	}
}

// Add takes in the counts of another batch.
func (c *Counts) Add(other Counts) {
	more := other.all()
	for i, count := range c.all() {
		*count.n += *more[i].n
	}
}

// Entry is a row of the ledger.
type Entry struct {
	Batch   int64
	ID      string
	Content string // the digest of the input
	Token   string // tells the batch from one of the same number before a reset
	OnlyFor string // the one sink that the batch is for, if there is one
	Kind    schema.Kind
	Source  string
	Time    string
	// Recomputed is set if the batch worked out versions. Not every migration does.
	Recomputed bool
	Counts
}

// The source, and the start of the id, of a batch that run --quarantined makes.
const (
	QuarantineSource = "the quarantine"
	QuarantineID     = "quarantined"
)

// RetriedQuarantine reports whether the batch read rows that earlier ones had set aside.
func (e *Entry) RetriedQuarantine() bool {
	return e.Source == QuarantineSource && strings.HasPrefix(e.ID, QuarantineID+" ")
}

func (e *Entry) bindings() []engine.Binding {
	bindings := []engine.Binding{
		engine.Int(schema.LedgerBatch, &e.Batch), engine.Text(schema.LedgerID, &e.ID),
		engine.Text(schema.LedgerContent, &e.Content), engine.Text(schema.LedgerToken, &e.Token),
		engine.Text(schema.LedgerOnlyFor, &e.OnlyFor), engine.Text(schema.LedgerKind, (*string)(&e.Kind)),
		engine.Text(schema.LedgerSource, &e.Source), engine.Text(schema.LedgerTime, &e.Time),
		engine.Bool(schema.CountOpened.NotNull(), &e.Recomputed),
	}
	for _, count := range e.all() {
		bindings = append(bindings, engine.Int(count.column, count.n))
	}
	return bindings
}

func (s Store) entry(ctx context.Context, where ir.Expr) (*Entry, error) {
	var e Entry
	if found, err := s.conn.Find(ctx, s.ledger(where), e.bindings()...); !found || err != nil {
		return nil, err
	}
	return &e, nil
}

// BringsEvents holds for the ledger's rows of such a kind.
var BringsEvents = ir.OneOf(schema.LedgerKind, string(schema.Events), string(schema.Adopt))

// EachEntry passes on the entries for which a condition holds, in order. Each must not use the connection.
func (s Store) EachEntry(ctx context.Context, where ir.Expr, each func(Entry) error) error {
	var e Entry
	order := ir.Tuple{schema.LedgerBatch}
	return s.conn.Each(ctx, s.ledger(where), order, func() error { return each(e) }, e.bindings()...)
}

// FindBatch returns the entry with an id, or nil.
func (s Store) FindBatch(ctx context.Context, id string) (*Entry, error) {
	return s.entry(ctx, schema.LedgerID.Eq(ir.Str(id)))
}

// BatchUnderWay is FindBatch for the id in program.BatchID. Its text is the same for each batch.
func (s Store) BatchUnderWay(ctx context.Context) (*Entry, error) {
	return s.entry(ctx, schema.LedgerID.Eq(program.BatchID))
}

// Batch returns the entry with a number, or nil.
func (s Store) Batch(ctx context.Context, number int64) (*Entry, error) {
	return s.entry(ctx, schema.LedgerBatch.Eq(ir.Int(number)))
}

// Token is that of the batch with a number, or "" if there is none.
func (s Store) Token(ctx context.Context, number int64) (string, error) {
	entry, err := s.Batch(ctx, number)
	if entry == nil {
		return "", err
	}
	return entry.Token, nil
}

// LastChange returns the latest entry that is not only for sinks, or nil.
func (s Store) LastChange(ctx context.Context) (*Entry, error) {
	last, err := s.total(ctx, s.ledger(schema.ChangesRows), ir.Max(schema.LedgerBatch))
	if err != nil {
		return nil, err
	}
	return s.Batch(ctx, last)
}

// LastBatch is the greatest batch number, or 0.
func (s Store) LastBatch(ctx context.Context) (int64, error) {
	return s.total(ctx, s.meta.Ledger.Rows(), ir.Max(schema.LedgerBatch))
}

// HasUnmarkedAdoption reports whether the snapshots without a content are the times of an adopted history.
// That cannot be told once a compiled script has applied one.
func (s Store) HasUnmarkedAdoption(ctx context.Context, l *schema.Layout) (bool, error) {
	var adoptions, scripts int64
	is := func(kind schema.Kind) ir.Expr { return ir.OneOf(schema.LedgerKind, string(kind)) }
	err := s.conn.Totals(ctx, s.ledger(schema.LedgerContent.IsNull()),
		engine.Int(ir.CountIf(is(schema.Adopt)), &adoptions), engine.Int(ir.CountIf(is(schema.Events)), &scripts))
	if err != nil || adoptions == 0 || scripts > 0 {
		return false, err
	}
	unmarked, err := s.conn.Count(ctx, ir.Where(l.Snapshots.Rows(), schema.LedgerContent.IsNull()))
	return unmarked > 0, err
}

// Applied sums up the batches that brought events, or joined rows.
type Applied struct {
	Batches, Events int64
	Last            string // when
}

// Applied reads those totals.
func (s Store) Applied(ctx context.Context) (a Applied, err error) {
	fromSource := ir.Or(BringsEvents, ir.OneOf(schema.LedgerKind, string(schema.Joined)))
	err = s.conn.Totals(ctx, s.ledger(fromSource), engine.Int(ir.Count(), &a.Batches),
		engine.Int(ir.Call(ir.OpSum, ir.BigInt, schema.CountEvents), &a.Events),
		engine.Text(ir.Max(schema.LedgerTime), &a.Last))
	return a, err
}
