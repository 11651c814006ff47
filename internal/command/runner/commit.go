package runner

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/state/store"
)

const (
	// sliceSuffix is the room that an id leaves for the number of a slice.
	sliceSuffix = 25
	// mostRowsInMemory is the largest batch whose work tables are tried in memory.
	mostRowsInMemory = 100_000
)

// slicing is how a batch is split: by key into some slices, each a transaction. Most batches have one.
// A plain snapshot takes each twice, first for its upserts and then for its deletes.
type slicing struct {
	*attempt
	steps                *program.Batch
	slices, transactions int64
	name                 string // starts the id of each slice but the last
}

// transactionRows is the most that one transaction should take, or 0.
func (r *run) transactionRows() int64 {
	return cmp.Or(r.job.TransactionRows, r.session.Conn.Capabilities().TransactionRows)
}

func (a *attempt) split(ctx context.Context) (s slicing, err error) {
	s = slicing{attempt: a, slices: 1, transactions: 1, name: a.id}
	// A row whose key has changed may need the events of a key in another slice.
	maySplit := !a.job.Quarantined && a.mode == durable && !slices.Contains(a.loader.Options.Doubts, flow.Moved)
	if most := a.transactionRows(); most > 0 && a.input.Rows > most && maySplit {
		s.slices = (a.input.Rows + most - 1) / most
		s.transactions = s.slices
		if a.flow().DeletesLast() {
			s.transactions *= 2
		}
	}
	a.loader.Options.First, err = s.isFirst(ctx)
	if err != nil {
		return s, err
	}
	s.steps, err = a.loader.Steps(s.slices > 1)
	if err != nil || s.slices == 1 || !a.flow().Snapshots() {
		return s, err
	}
	last, err := a.store().LastChange(ctx)
	s.name = a.identity.SnapshotSlicesName(last)
	return s, err
}

// isFirst asks the ledger, since another writer may have had the lock while this one reconnected.
func (s slicing) isFirst(ctx context.Context) (bool, error) {
	if s.session.State.LastBatch > 0 || s.slices > 1 || s.mode != durable {
		return false, nil
	}
	last, err := s.store().LastBatch(ctx)
	return last == 0, err
}

func (s slicing) isLast(slice int64) bool { return slice == s.transactions-1 }

// ledgerRow gives the id and the content that a slice is entered under.
func (s slicing) ledgerRow(slice int64) (id, content string) {
	if s.isLast(slice) {
		return s.id, s.identity.Content()
	}
	return store.SliceID(s.name, slice, s.transactions), store.Unfinished(s.identity.Content())
}

// find returns the entry of a slice that is in already. The last never is, or the batch would have been skipped.
func (s slicing) find(ctx context.Context, slice int64) (*store.Entry, error) {
	if s.isLast(slice) {
		return nil, nil
	}
	id, content := s.ledgerRow(slice)
	entry, err := s.store().FindBatch(ctx, id)
	if entry != nil && entry.Content != content {
		return nil, s.idTaken(*entry)
	}
	return entry, err
}

// commit applies the rows in the input table. A batch that is split is first checked whole,
// so that a bad one writes nothing; after a crash, the ledger tells which slices are left.
func (a *attempt) commit(ctx context.Context) error {
	s, err := a.split(ctx)
	if err != nil {
		return err
	}
	a.summary = Summary{Version: a.identity.OneVersion()}
	var left []int64
	for slice := range s.transactions {
		switch entry, err := s.find(ctx, slice); {
		case err != nil:
			return err
		case entry == nil:
			left = append(left, slice)
		default:
			a.summary.add(entry)
		}
	}
	if s.slices > 1 {
		if err := s.check(ctx, left); err != nil {
			return err
		}
	}
	var deleted deletions
	for _, slice := range left {
		if err := s.commitSlice(ctx, slice, &deleted); err != nil {
			return err
		}
	}
	if len(left) == int(s.transactions) {
		a.warnOfDeletes(deleted)
	}
	a.committed()
	return nil
}

// check tries the checks of the slices that are left.
// Those that only delete have none but source.max_deletes, which a load that has begun has passed.
func (s slicing) check(ctx context.Context, left []int64) error {
	judges := len(left) == int(s.transactions) && (s.limitsDeletes() || s.flow().SeveralSnapshots())
	var deleted deletions
	for _, slice := range left {
		if slice >= s.slices && !judges {
			break
		}
		s.progress(s.batch, "checking", slice, s.transactions)
		if err := s.setUp(ctx, slice); err != nil {
			return err
		}
		err := s.session.Rehearse(ctx, ir.Program{Transaction: s.steps.Check}, nil, func() error {
			if !judges {
				return nil
			}
			return deleted.add(ctx, s)
		})
		if err != nil {
			return err
		}
	}
	return s.judge(deleted)
}

// setUp empties the work tables, and sets the variables.
func (s slicing) setUp(ctx context.Context, slice int64) error {
	f, conn := s.flow(), s.session.Conn
	var variables []ir.Statement
	set := func(variable, to ir.Expr) { variables = append(variables, ir.Assign(variable, to)) }
	boolean := func(b bool) ir.Expr { return ir.Lit(strconv.FormatBool(b), ir.Boolean) }
	id, content := s.ledgerRow(slice)
	set(program.BatchID, ir.Str(id))
	set(program.Content, ir.Str(content))
	set(program.Source, ir.Str(s.batch.LedgerName()))
	if f.Snapshots() {
		set(program.AllowEmpty, boolean(s.job.AllowEmpty || s.job.Quarantined))
	}
	if version := s.identity.OneVersion(); version != "" {
		set(program.Version(f), ir.Lit(version, f.Version))
	}
	if f.SeveralSnapshots() {
		set(program.Replace, boolean(s.job.Replace))
	}
	if s.job.Quarantined {
		set(program.RetryFirst, ir.Int(s.batch.Retried.First))
		set(program.RetryLast, ir.Int(s.batch.Retried.Last))
	}
	if s.slices > 1 {
		first := ir.Null(ir.BigInt)
		if entry, err := s.find(ctx, 0); err != nil {
			return err
		} else if entry != nil {
			first = ir.Int(entry.Batch)
		}
		set(program.Slice, ir.Int(slice))
		set(program.Slices, ir.Int(s.slices))
		set(program.FirstBatch, first)
	}
	if s.mode == durable {
		batch := s.session.State.LastBatch + 1 + slice
		if err := conn.PaceVacuum(ctx, batch, s.input.Rows, f.Source.IsStream()); err != nil {
			return err
		}
	}
	room := engine.Room{Rows: s.input.Rows, InMemory: s.inMemory()}
	if err := conn.MakeEmpty(ctx, room, s.steps.Work...); err != nil {
		return err
	}
	return conn.Assign(ctx, variables...)
}

// inMemory holds only for a run that can start a batch again.
func (a *attempt) inMemory() bool {
	return a.input.Rows <= mostRowsInMemory && !a.onDisk && a.mode == durable
}

func (s slicing) commitSlice(ctx context.Context, slice int64, deleted *deletions) error {
	if err := s.setUp(ctx, slice); err != nil {
		return err
	}
	var entry *store.Entry
	var redated int64
	err := s.transaction(ctx, func() error {
		err := s.runSteps(ctx, slice, deleted)
		if err == nil && s.steps.Redated != nil {
			redated, err = s.session.Conn.Count(ctx, s.steps.Redated)
		}
		if err == nil && s.input.Viewed {
			err = s.batch.CheckUnchanged()
		}
		if err == nil && s.isLast(slice) {
			err = s.input.Save(ctx)
		}
		if err != nil {
			return err
		}
		if s.isLast(slice) && s.mode == durable {
			s.session.Conn.EndWork()
		}
		entry, err = s.store().BatchUnderWay(ctx)
		if err == nil && entry.Quarantined > 0 && !s.job.Quarantined && s.mode == durable {
			err = s.input.Contexts.Save(ctx, s.session, entry.Batch)
		}
		s.sent = s.isLast(slice) && err == nil
		return err
	})
	if err == nil {
		s.summary.add(entry)
		s.summary.Redated += redated
	}
	return err
}

// runSteps counts what the slice deletes between its checks and its writes.
func (s slicing) runSteps(ctx context.Context, slice int64, deleted *deletions) (err error) {
	var steps []*ir.Step
	add := func(more []ir.Step) {
		for i := range more {
			steps = append(steps, &more[i])
		}
	}
	add(s.steps.Check)
	add(s.steps.Write)
	if s.isLast(slice) {
		add(s.steps.Advance)
	}
	if s.mode == durable {
		add(s.steps.Release)
	}
	count := int64(len(steps))
	gathered := slices.IndexFunc(steps, func(step *ir.Step) bool { return step.Phase == ir.Tag })
	for i, step := range steps {
		s.progress(s.batch, string(step.Phase), slice*count+int64(i), s.transactions*count)
		if i == len(s.steps.Check) {
			err = deleted.add(ctx, s)
			if err == nil && s.slices == 1 {
				err = s.judge(*deleted)
			}
		}
		if err == nil && i == gathered && s.flow().Source.IsStream() { // tag and the writes take the most memory
			err = s.session.Conn.ShedCache(ctx, s.input.Rows)
		}
		if err == nil {
			err = s.session.Conn.RunOne(ctx, step)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
