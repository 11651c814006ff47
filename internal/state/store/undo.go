package store

import (
	"context"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Undo is a batch that took others back.
type Undo struct {
	Batch int64
	Of    program.Batches
}

// Undos are in order.
type Undos []Undo

// Add takes in an entry, if it is an undo.
func (u *Undos) Add(e Entry) error {
	if e.Kind != schema.Undo {
		return nil
	}
	of, err := program.ParseBatches(e.Source)
	if err != nil {
		return diag.Schema.Errorf("the ledger's entry for the undo of batch %d has been edited: %w", e.Batch, err)
	}
	*u = append(*u, Undo{e.Batch, of})
	return nil
}

// Of is the batch that undid another, or 0.
func (u Undos) Of(batch int64) int64 {
	for _, undo := range u {
		if undo.Of.Has(batch) {
			return undo.Batch
		}
	}
	return 0
}

// UpTo is all that had been undone after a batch.
func (u Undos) UpTo(batch int64) (undone program.Batches) {
	for _, undo := range u {
		if undo.Batch <= batch {
			undone = undone.With(undo.Of...)
		}
	}
	return undone
}

// Undos finds them by their ids, which have an index.
func (s Store) Undos(ctx context.Context) (undos Undos, err error) {
	err = s.EachEntry(ctx, like(schema.LedgerID, "scd2c undo %"), undos.Add)
	return undos, err
}

// Limits says up to which batch there are no undo records, for each reason.
func (s Store) Limits(ctx context.Context) (map[schema.Limit]int64, error) {
	limits := map[schema.Limit]int64{}
	var reason string
	var batch int64
	add := func() error { limits[schema.Limit(reason)] = batch; return nil }
	return limits, s.conn.Each(ctx, s.meta.Limits.Rows(), nil, add,
		engine.Text(schema.LimitReason, &reason), engine.Int(schema.LedgerBatch, &batch))
}

// olderThan goes by the database's clock, which also timed the batch.
func olderThan(age time.Duration) ir.Expr {
	return ir.Call(ir.OpMicros, ir.BigInt, schema.LedgerTime).Lt(ir.Minus(ir.NowMicros, ir.Int(age.Microseconds())))
}

// IsOlder reports whether there is such a batch, and it was applied longer ago than age.
func (s Store) IsOlder(ctx context.Context, batch int64, age time.Duration) (bool, error) {
	rows, err := s.conn.Count(ctx, s.ledger(schema.LedgerBatch.Eq(ir.Int(batch)), olderThan(age)))
	return rows > 0, err
}

// LastOlder is the last batch, from after on, that is older than age along with all before it.
func (s Store) LastOlder(ctx context.Context, after int64, age time.Duration) (int64, error) {
	number := schema.LedgerBatch
	newer := ir.Min(ir.When(ir.Not(olderThan(age)), ir.Minus(number, ir.Int(1))))
	return s.total(ctx, s.ledger(number.Gt(ir.Int(after))), newer.Else(ir.Max(number)))
}

// LastBy is the last batch that was applied by a time, or 0.
func (s Store) LastBy(ctx context.Context, instant string) (int64, error) {
	return s.total(ctx, s.ledger(schema.LedgerTime.Le(ir.Lit(instant, ir.Instant))), ir.Max(schema.LedgerBatch))
}

// Snapshots picks some of a flow's. Its zero value picks all.
type Snapshots struct {
	Of    program.Batches // those that these batches brought
	Scope []string        // those of this scope
}

// SnapshotOrigins gives, by batch and SnapshotName, the content of each snapshot that the batch brought.
// Under 0 are those that were stored without such a record.
func (s Store) SnapshotOrigins(
	ctx context.Context, l *schema.Layout, only Snapshots,
) (map[int64]map[string]string, error) {
	table, versionColumn, batchColumn := l.Origins, l.Stored.Seq[0], schema.Batch
	if table == nil {
		table, versionColumn, batchColumn = l.Snapshots, l.Stored.Version, ir.Int(0)
	}
	brought, naming := map[int64]map[string]string{}, append(ir.Tuple{versionColumn}, l.Scope...)
	var batch int64
	var content string
	name := make([]string, len(naming))
	bindings := []engine.Binding{engine.Int(batchColumn, &batch), engine.Text(schema.LedgerContent, &content)}
	for i, column := range naming {
		bindings = append(bindings, engine.Text(column, &name[i]))
	}
	var rows ir.Relation = table.Rows()
	if len(only.Of) > 0 && l.Origins != nil {
		theirs := ir.DistinctFrom(ir.Where(rows, only.Of.Holds(schema.Batch)), naming.Outputs())
		all := ir.InnerJoin(ir.With("theirs", theirs).As("p"), table.As("o"), naming.Match("o", "p"))
		rows = ir.With("origins", ir.SelectFrom(all, table.All().In("o").Outputs()))
	}
	for i, text := range only.Scope {
		rows = ir.Where(rows, l.Scope[i].Eq(ir.Lit(text, l.Scope[i].Type)))
	}
	return brought, s.conn.Each(ctx, rows, nil, func() error {
		if brought[batch] == nil {
			brought[batch] = map[string]string{}
		}
		brought[batch][SnapshotName(name...)] = content
		return nil
	}, bindings...)
}

// SnapshotName joins a snapshot's version and the values of its scope. No text value holds the separator.
func SnapshotName(fields ...string) string { return strings.Join(fields, "\x00") }

// SplitSnapshotName undoes SnapshotName.
func SplitSnapshotName(name string) (version string, scope []string) {
	fields := strings.Split(name, "\x00")
	return fields[0], fields[1:]
}
