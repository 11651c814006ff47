package runner

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/value"
)

// slicing is how a batch is split: by key into some slices, each a transaction. A
// snapshot takes each twice, first for its upserts and then for its deletes.
type slicing struct{ slices, transactions int64 }

func (a *application) slicing() slicing {
	limit := a.TransactionRows
	if limit == 0 && a.conn.Dialect().Name() == "tidb" {
		limit = tidbTransactionRows
	}
	if limit == 0 || a.rows <= limit || a.DryRun || a.onTrial {
		return slicing{1, 1}
	}
	n := (a.rows + limit - 1) / limit
	if a.flow.Snapshots() {
		return slicing{n, 2 * n}
	}
	return slicing{n, n}
}

// commit applies the rows in the input table. A batch that is split is first checked whole,
// so that a bad one writes nothing; after a crash, the ledger tells which slices are left.
func (a *application) commit(ctx context.Context) error {
	split := a.slicing()
	p, err := a.plansFor(split.slices > 1)
	if err != nil {
		return err
	}
	a.summary = Summary{Version: a.summary.Version}
	var left []int64
	for slice := range split.transactions {
		entry, err := a.sliceEntry(ctx, slice, split)
		if err != nil {
			return err
		} else if entry == nil {
			left = append(left, slice)
		} else {
			a.summary.add(entry)
		}
	}
	for _, slice := range left {
		if split.slices == 1 || slice >= split.slices {
			break
		}
		a.progress(a.batch, "checking", slice, split.slices)
		if err := a.checkSlice(ctx, p, slice, split); err != nil {
			return err
		}
	}
	for _, slice := range left {
		if err := a.commitSlice(ctx, p, slice, split); err != nil {
			return err
		}
	}
	a.committed()
	return nil
}

// sliceEntry is the ledger row of a slice that is in already. The last never is, or the batch would have been skipped.
func (a *application) sliceEntry(ctx context.Context, slice int64, split slicing) ([]value.Value, error) {
	if slice == split.transactions-1 {
		return nil, nil
	}
	entry, err := a.conn.Row(ctx, a.flow.FindBatch(sliceID(a.id, slice, split.transactions)))
	if entry != nil && entry[1].Text != a.sliceContent(slice, split) {
		return nil, a.idTaken(entry)
	}
	return entry, err
}

func (a *application) sliceContent(slice int64, split slicing) string {
	if slice < split.transactions-1 && a.content != "" {
		return unfinished(a.content)
	}
	return a.content
}

func (a *application) setUp(ctx context.Context, p *plans, slice int64, split slicing) error {
	source := a.name
	if len(a.sources) > 0 && a.sources[0].Location == nil {
		source = a.sources[0].Name
	}
	variables := []ir.Statement{
		lower.Assign(lower.VarBatchID, ir.Str(sliceID(a.id, slice, split.transactions))),
		lower.Assign(lower.VarContent, ir.Str(a.sliceContent(slice, split))),
		lower.Assign(lower.VarSource, ir.Str(strings.ToValidUTF8(source, "?"))),
	}
	if a.flow.Snapshots() {
		variables = append(variables,
			lower.Assign(a.flow.VarVersion(), ir.Lit(a.summary.Version, a.flow.Version)),
			lower.Assign(lower.VarAllowEmpty, ir.Lit(strconv.FormatBool(a.AllowEmpty), value.Boolean.Type())))
	}
	if split.slices > 1 {
		first := ir.Null(value.BigInt.Type())
		if entry, err := a.sliceEntry(ctx, 0, split); err != nil {
			return err
		} else if entry != nil {
			first = ir.Int(engine.Integer(entry[0]))
		}
		variables = append(variables, lower.Assign(lower.VarSlice, ir.Int(slice)), lower.Assign(lower.VarSlices, ir.Int(split.slices)), lower.Assign(lower.VarFirstBatch, first))
	}
	if err := a.conn.Run(ctx, p.work, nil); err != nil {
		return err
	}
	return a.conn.Exec(ctx, variables...)
}

func (a *application) checkSlice(ctx context.Context, p *plans, slice int64, split slicing) error {
	if err := a.setUp(ctx, p, slice, split); err != nil {
		return err
	}
	return a.rehearse(ctx, ir.Program{Transaction: p.check}, nil, func() error { return nil })
}

func (a *application) commitSlice(ctx context.Context, p *plans, slice int64, split slicing) error {
	if err := a.setUp(ctx, p, slice, split); err != nil {
		return err
	}
	last := slice == split.transactions-1
	steps := slices.Concat(p.check, p.write)
	if last {
		steps = append(steps, p.advance...)
	}
	var entry []value.Value
	write := func() (err error) {
		for i, step := range steps {
			a.progress(a.batch, string(step.Phase), slice*int64(len(steps))+int64(i), split.transactions*int64(len(steps)))
			if err := a.conn.Run(ctx, steps[i:i+1], nil); err != nil {
				return err
			}
		}
		if last {
			if err := a.storePosition(ctx); err != nil {
				return err
			}
		}
		entry, err = a.conn.Row(ctx, a.flow.FindBatch(sliceID(a.id, slice, split.transactions)))
		a.sent = last && err == nil
		return err
	}
	var err error
	if a.DryRun {
		err = write()
	} else {
		err = a.conn.Transaction(ctx, write)
	}
	if err == nil {
		a.summary.add(entry)
	}
	if err == nil && !a.DryRun {
		a.lastBatch = a.summary.Batch
	}
	return err
}
