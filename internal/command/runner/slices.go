package runner

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/state/store"
)

// slicing is how a batch is split: by key into some slices, each a transaction. A plain
// snapshot takes each twice, first for its upserts and then for its deletes.
type slicing struct {
	slices, transactions int64
	name                 string // starts the id of each slice but the last
}

// sliceSuffix is the room that an id leaves for sliceID.
const sliceSuffix = 25

func (a *attempt) slicing() slicing {
	r := a.run
	limit := cmp.Or(r.job.TransactionRows, r.session.Conn.Capabilities().TransactionRows)
	if limit == 0 || a.rows <= limit || r.job.Quarantined || !r.committer.mode().permanent {
		return slicing{1, 1, a.id}
	}
	n := (a.rows + limit - 1) / limit
	if r.flow().DeletesLast() {
		return slicing{n, 2 * n, a.id}
	}
	return slicing{n, n, a.id}
}

// snapshotSlicesName names one try at a split snapshot. Another batch can take the place of what its slices wrote,
// so they count as done only while they are the flow's latest batches. Else a new try starts from the first slice.
func (a *attempt) snapshotSlicesName(ctx context.Context) (string, error) {
	snapshot := a.identity.OwnID() + " after "
	last, err := a.run.store().LastChange(ctx)
	if last == nil {
		return snapshot + "0", err
	}
	if name, _, isSlice := strings.Cut(last.ID, "#"); isSlice && strings.HasPrefix(name, snapshot) &&
		last.LoadContent() == store.Unfinished(a.identity.Content()) {
		return name, nil
	}
	return snapshot + strconv.FormatInt(last.Batch, 10), nil
}

func (s slicing) isLast(slice int64) bool { return slice == s.transactions-1 }

func (a *attempt) sliceID(slice int64, split slicing) string {
	if split.isLast(slice) {
		return a.id
	}
	return store.SliceID(split.name, slice, split.transactions)
}

func (a *attempt) sliceContent(slice int64, split slicing) string {
	content := a.identity.Content()
	if !split.isLast(slice) && content != "" {
		return store.Unfinished(content)
	}
	return content
}

// commit applies the rows in the input table. A batch that is split is first checked whole,
// so that a bad one writes nothing; after a crash, the ledger tells which slices are left.
func (a *attempt) commit(ctx context.Context) error {
	split := a.slicing()
	steps, err := a.run.tables.batch(split.slices > 1)
	if err != nil {
		return err
	}
	if split.slices > 1 && a.run.flow().Snapshots() {
		split.name, err = a.snapshotSlicesName(ctx)
		if err != nil {
			return err
		}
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
	if split.slices > 1 {
		if err := a.checkSlices(ctx, steps, left, split); err != nil {
			return err
		}
	}
	var deleted deletions
	for _, slice := range left {
		if err := a.commitSlice(ctx, steps, slice, split, &deleted); err != nil {
			return err
		}
	}
	if len(left) == int(split.transactions) {
		a.warnOfDeletes(deleted)
	}
	a.committed()
	return nil
}

// checkSlices tries the checks of the slices that are left. Those that only delete have none but source.max_deletes, which a load that has begun has passed.
func (a *attempt) checkSlices(ctx context.Context, steps *program.Batch, left []int64, split slicing) error {
	judges := len(left) == int(split.transactions) && (a.limitsDeletes() || a.run.flow().SeveralSnapshots())
	var deleted deletions
	for _, slice := range left {
		if slice >= split.slices && !judges {
			break
		}
		a.run.progress(a.batch, "checking", slice, split.transactions)
		if err := a.setUp(ctx, steps, slice, split); err != nil {
			return err
		}
		err := a.run.session.Rehearse(ctx, ir.Program{Transaction: steps.Check}, nil, func() error {
			if !judges {
				return nil
			}
			return deleted.add(ctx, a, steps)
		})
		if err != nil {
			return err
		}
	}
	return a.judge(deleted)
}

// sliceEntry is the ledger row of a slice that is in already. The last never is, or the batch would have been skipped.
func (a *attempt) sliceEntry(ctx context.Context, slice int64, split slicing) (*store.Entry, error) {
	if split.isLast(slice) {
		return nil, nil
	}
	entry, err := a.run.store().FindBatch(ctx, a.sliceID(slice, split))
	if entry != nil && entry.Content != a.sliceContent(slice, split) {
		return nil, a.idTaken(*entry)
	}
	return entry, err
}

// setUp makes the work tables afresh, and sets the variables.
func (a *attempt) setUp(ctx context.Context, steps *program.Batch, slice int64, split slicing) error {
	r, f := a.run, a.run.flow()
	variables := []ir.Statement{
		ir.Assign(program.BatchID, ir.Str(a.sliceID(slice, split))),
		ir.Assign(program.Content, ir.Str(a.sliceContent(slice, split))),
		ir.Assign(program.Source, ir.Str(a.sourceName())),
	}
	if f.Snapshots() {
		variables = append(variables, ir.Assign(program.AllowEmpty, ir.Lit(strconv.FormatBool(r.job.AllowEmpty || r.job.Quarantined), ir.Boolean)))
	}
	if a.summary.Version != "" {
		variables = append(variables, ir.Assign(program.Version(f), ir.Lit(a.summary.Version, f.Version)))
	}
	if f.SeveralSnapshots() {
		variables = append(variables, ir.Assign(program.Replace, ir.Lit(strconv.FormatBool(r.job.Replace), ir.Boolean)))
	}
	if r.job.Quarantined {
		variables = append(variables, ir.Assign(program.RetryFirst, ir.Int(a.batch.Retried.First)), ir.Assign(program.RetryLast, ir.Int(a.batch.Retried.Last)))
	}
	if split.slices > 1 {
		first := ir.Null(ir.BigInt)
		if entry, err := a.sliceEntry(ctx, 0, split); err != nil {
			return err
		} else if entry != nil {
			first = ir.Int(entry.Batch)
		}
		variables = append(variables, ir.Assign(program.Slice, ir.Int(slice)), ir.Assign(program.Slices, ir.Int(split.slices)), ir.Assign(program.FirstBatch, first))
	}
	if err := a.makeWorkTables(ctx, steps.Work); err != nil {
		return err
	}
	return r.session.Conn.Exec(ctx, variables...)
}

// mostRowsInMemory is the largest batch whose work tables are tried in memory.
const mostRowsInMemory = 100_000

// inMemory holds only for a committer that can start a batch again.
func (a *attempt) inMemory() bool {
	return a.rows <= mostRowsInMemory && !a.onDisk && a.run.committer.mode().permanent
}

func (a *attempt) makeWorkTables(ctx context.Context, steps []ir.Step) error {
	if a.inMemory() {
		return a.run.session.Conn.RunInMemory(ctx, steps)
	}
	return a.run.session.Conn.Run(ctx, steps, nil)
}

func (a *attempt) commitSlice(ctx context.Context, batch *program.Batch, slice int64, split slicing, deleted *deletions) error {
	if err := a.setUp(ctx, batch, slice, split); err != nil {
		return err
	}
	r, steps := a.run, slices.Concat(batch.Check, batch.Write)
	if split.isLast(slice) {
		steps = append(steps, batch.Advance...)
	}
	if r.committer.mode().permanent {
		steps = append(steps, batch.Release...)
	}
	var entry *store.Entry
	var redated int64
	err := r.committer.commit(ctx, r, func() (err error) {
		pass := r.session.Conn.NewPass(batch.Work)
		for i, step := range steps {
			r.progress(a.batch, string(step.Phase), slice*int64(len(steps))+int64(i), split.transactions*int64(len(steps)))
			if i == len(batch.Check) {
				err = deleted.add(ctx, a, batch)
				if err == nil && split.slices == 1 {
					err = a.judge(*deleted)
				}
			}
			if err == nil {
				err = pass.Run(ctx, step)
			}
			if err != nil {
				return err
			}
		}
		if batch.Redated != nil {
			redated, err = r.session.Conn.Count(ctx, batch.Redated)
			if err != nil {
				return err
			}
		}
		if a.viewed {
			if err := a.batch.CheckUnchanged(); err != nil {
				return err
			}
		}
		if split.isLast(slice) {
			if err := a.movePositions(ctx); err != nil {
				return err
			}
		}
		entry, err = r.store().FindBatch(ctx, a.sliceID(slice, split))
		if err == nil && entry.Quarantined > 0 && !r.job.Quarantined && r.committer.mode().permanent {
			err = a.contexts.Save(ctx, r.store(), entry.Batch)
		}
		a.sent = split.isLast(slice) && err == nil
		return err
	})
	if err == nil {
		a.summary.add(entry)
		a.summary.Redated += redated
	}
	return err
}
