// Package joiner brings a joined flow up to date. A session and the flow's tables go in, and one batch comes out, or
// none if no input has changed. It picks among the compiler's steps, and reads no row of any target.
package joiner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// mostRounds ends a batch whose inputs never stand still for as long as it takes to read their last changes.
const mostRounds = 30

// ErrMoving says that a batch has given up, and that another may do better.
var ErrMoving = errors.New("changes too quickly to be read at one moment")

// Pending is the batches of an input that the flow does not show.
type Pending struct {
	Target      flow.TableName
	Shown, Last int64
}

func (p Pending) String() string { return fmt.Sprintf("%s up to batch %d", p.Target, p.Last) }

// Behind lists the inputs that have such batches. It writes nothing.
func Behind(ctx context.Context, s *session.Session, l *schema.Layout) ([]Pending, error) {
	steps, inputs := compiler.For(l).Look()
	return look(ctx, s.Conn, steps, inputs)
}

func look(ctx context.Context, c *engine.Conn, steps []ir.Step, inputs []program.JoinInput) ([]Pending, error) {
	if err := c.RunEach(ctx, steps); err != nil {
		return nil, err
	}
	all := make([]Pending, len(inputs))
	var spans []engine.Binding
	for i, in := range inputs {
		all[i].Target = in.Target
		spans = append(spans, engine.Int(in.Shown, &all[i].Shown), engine.Int(in.Last, &all[i].Last))
	}
	_, err := c.Find(ctx, nil, spans...)
	var behind []Pending
	for _, p := range all {
		if p.Shown != p.Last {
			behind = append(behind, p)
		}
	}
	return behind, err
}

// Joiner refreshes one flow, time after time.
type Joiner struct {
	Session *session.Session
	Layout  *schema.Layout
	// DryRun is set if the caller has begun a transaction that it never commits. The inputs need keep no record then.
	DryRun bool

	steps        map[bool]*program.Refresh // by whether the batch is the first
	acknowledged bool
	indexed      bool
}

// Refresh returns the entry of its batch, or nil if there was nothing to do.
func (j *Joiner) Refresh(ctx context.Context) (entry *store.Entry, err error) {
	s := j.Session
	books := store.New(s.Conn, j.Layout.Meta)
	last, err := books.LastBatch(ctx)
	if err != nil {
		return nil, err
	}
	b := batch{Joiner: j, conn: s.Conn, first: last == 0, read: map[flow.TableName]Pending{}}
	if j.steps[b.first] == nil {
		steps, err := compiler.For(j.Layout).Refresh(s.Conn.Capabilities(), b.first)
		if err != nil {
			return nil, err
		}
		j.steps = map[bool]*program.Refresh{b.first: &steps}
	}
	b.Refresh = j.steps[b.first]

	behind, err := look(ctx, b.conn, b.Look, b.Inputs)
	if err == nil && len(behind) > 0 {
		j.acknowledged = false
		err = b.apply(ctx)
	}
	if err == nil && len(behind) > 0 {
		entry, err = books.Batch(ctx, last+1)
	}
	if err == nil && !j.acknowledged && !j.DryRun { // also for a run that was killed just before this
		err = b.conn.RunEach(ctx, b.Acknowledge)
		j.acknowledged = err == nil
	}
	if err == nil && !j.indexed && !j.DryRun {
		err = b.conn.RunEach(ctx, b.Index)
		j.indexed = err == nil
	}
	return entry, err
}

// batch is one Refresh under way.
type batch struct {
	*Joiner
	*program.Refresh
	conn   *engine.Conn
	first  bool
	erases bool
	read   map[flow.TableName]Pending
}

func (b *batch) apply(ctx context.Context) error {
	if !b.DryRun && !b.first {
		// What leaves no record may have dropped the record's table too, or an index.
		if untraced, err := b.has(ctx, b.Untraced); err != nil || untraced {
			if err := b.Session.Subscribe(ctx, b.Layout); err != nil {
				return err
			}
		}
	}
	if err := b.conn.MakeEmpty(ctx, engine.Room{}, b.Work...); err != nil {
		return err
	}
	if b.DryRun {
		return b.transact(ctx)
	}
	return b.conn.Batch(ctx, func() error { return b.transact(ctx) })
}

// transact needs only one round where a transaction sees the database at one moment.
func (b *batch) transact(ctx context.Context) error {
	if err := b.conn.RunEach(ctx, b.Begin); err != nil {
		return err
	}
	for round := 0; ; round++ {
		behind, err := b.settledLook(ctx)
		if err != nil {
			return err
		} else if round > 0 && (len(behind) == 0 || b.DryRun) {
			break
		} else if round == mostRounds {
			return diag.Lock.Errorf("%s %w", behind[0].Target, ErrMoving).WithRetry().
				WithHint("give its run a longer --batch-interval")
		}
		if err := b.round(ctx, round, behind); err != nil {
			return err
		}
	}
	var sources []string
	for _, in := range b.Inputs {
		if p, moved := b.read[in.Target]; moved {
			sources = append(sources, p.String())
		}
	}
	if err := b.conn.Assign(ctx, ir.Assign(program.Source, ir.Str(strings.Join(sources, ", ")))); err != nil {
		return err
	}
	if !b.erases {
		return b.conn.RunEach(ctx, b.Expect, b.Write)
	}
	if err := b.conn.RunEach(ctx, b.Expect, b.Erase); err != nil || b.DryRun {
		return err
	}
	// The last failure may quote an erased key. A flow that a script has made has no table for it.
	books := b.Session.Store()
	if has, err := books.Has(ctx, b.Layout.Meta.Failure); !has {
		return err
	}
	return books.ClearFailure(ctx)
}

// settledLook first waits for any commit of an input that is in only some of its tables. Its ledger comes last, so
// what was read before two looks that agree had no part of a later batch.
func (b *batch) settledLook(ctx context.Context) ([]Pending, error) {
	const patience = 2 * time.Minute
	for _, in := range b.Inputs {
		for began := time.Now(); ; {
			unfinished, err := b.conn.UnfinishedOf(ctx, b.Layout.InputMeta(in.Target).WriterLock())
			if err != nil {
				return nil, err
			} else if !unfinished {
				break
			} else if time.Since(began) > patience {
				return nil, diag.Schema.Errorf("the last commit of %s is in only some of its tables", in.Target).
					WithHint("if its writer has died, scd2c run on that flow finishes it")
			}
			if err := retry.Sleep(ctx, time.Second); err != nil {
				return nil, err
			}
		}
	}
	return look(ctx, b.conn, b.Look, b.Inputs)
}

func (b *batch) has(ctx context.Context, rows ir.Relation) (bool, error) {
	n, err := b.conn.Count(ctx, rows)
	return n > 0, err
}

// errUntraced has the batch start again, and take all keys.
var errUntraced = diag.Lock.Errorf("an input %w, since its changes cannot be traced to keys", ErrMoving).WithRetry().
	WithHint("if scd2c plan says rebuild for it, derive the joining column upstream, and join on that")

func (b *batch) round(ctx context.Context, round int, behind []Pending) error {
	for _, p := range behind {
		b.read[p.Target] = p
	}
	if round > 0 || !b.first {
		erases, err := b.has(ctx, b.Erasures)
		if err != nil {
			return err
		}
		b.erases = b.erases || erases
	}
	steps := b.Again
	if round == 0 {
		if b.DryRun || b.first {
			return b.conn.RunEach(ctx, b.All, b.Advance)
		} else if untraced, err := b.has(ctx, b.Untraced); err != nil {
			return err
		} else if untraced {
			return b.conn.RunEach(ctx, b.All, b.Advance)
		}
		steps = b.Some
	}
	if err := b.conn.RunEach(ctx, steps, b.Advance); err != nil {
		return err
	}
	// Only now is it sure that the records were there while they were read.
	if untraced, err := b.has(ctx, b.Untraced); err != nil || !untraced {
		return err
	}
	return errUntraced
}
