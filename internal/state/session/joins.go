package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Other reads the state of another flow, on the same connection and without its lock.
// So a migration can move a table just as it is read, and then it looks again.
func (s *Session) Other(ctx context.Context, target flow.TableName) (*Session, error) {
	const tries, pause = 4, 50 * time.Millisecond
	own := s.Spec.Partial()
	var failure error
	for try := 1; ; try++ {
		other := &Session{Config: s.Config, DB: s.DB, Conn: s.Conn, wanted: own.HomeOf(target), isGuest: true}
		other.Spec, other.FollowsState = spec.Bare(target), true
		err := other.loadOwn(ctx)
		if err == nil || retry.Transient(err) {
			return other, err
		}
		failure = cmp.Or(failure, err)
		if try == tries || retry.Sleep(ctx, pause) != nil {
			return other, failure
		}
	}
}

// loadUpstream reads the flows that the spec joins, and those that the stored flow does. It leaves out one that has
// no batch, or is in the middle of a migration.
func (s *Session) loadUpstream(ctx context.Context) error {
	partial := s.Spec.Partial()
	targets := partial.Reads()
	if s.State.Meaning != nil {
		targets = append(targets, s.State.Meaning.Reads()...)
	}
	s.State.Upstream = flow.Upstream{}
	for _, target := range targets {
		if s.State.Upstream[target] != nil {
			continue
		}
		other, err := s.Other(ctx, target)
		if err != nil {
			return err
		} else if other.State.HasBatches() && other.State.Migration == nil {
			s.State.Upstream[target] = other.State.Meaning
		}
	}
	return nil
}

// RequireUpstream refuses to join a flow that cannot be read.
func (s *Session) RequireUpstream(ctx context.Context) error {
	for _, input := range s.Spec.Upstream() {
		if s.State.Upstream[input.Target] != nil {
			continue
		}
		other, err := s.Other(ctx, input.Target)
		if err != nil {
			return err
		} else if other.State.Migration != nil || other.State.HasBatches() { // or it was, when the state was loaded
			return diag.Lock.Errorf("%s reads %s, which is being migrated", s.Spec.Target, input.Target).WithRetry().
				WithHint("wait for that; if it was interrupted, scd2c migrate %s --yes finishes it",
					input.Settings.SpecPath)
		}
		return diag.Schema.Errorf("%s reads %s, which %w in %s yet",
			s.Spec.Target, input.Target, ErrNoFlow, s.DB.Name()).
			WithHint("scd2c run %s comes first; a run of their folder takes both in order", input.Settings.SpecPath)
	}
	return nil
}

// bind types a stored joined flow, unless its inputs no longer give it the columns that it has.
func bind(stored *flow.Meaning, upstream flow.Upstream) (*flow.Join, error) {
	now, err := spec.Bind(stored, upstream)
	if err != nil {
		return nil, err
	}
	for _, c := range now.Columns {
		if was, _ := stored.Column(c.Name); was.Type != c.Type || !was.Stored {
			return nil, fmt.Errorf("its column %q would be another", c.Name)
		}
	}
	if now.SCD != stored.SCD || !now.Join.SameAs(stored.Join) {
		return nil, errors.New("its times or the names that it reads would be others")
	}
	return now.Join, nil
}

// LiveJoin is Live for a command that reads the inputs too, if the flow is joined.
func (s *Session) LiveJoin() (*schema.Layout, error) {
	l, err := s.Live()
	if err != nil || !l.Flow.IsJoined() || l.Flow.Join.IsBound() {
		return l, err
	}
	_, err = bind(s.State.Meaning, s.State.Upstream)
	return nil, diag.Schema.Errorf("the joined flow %s no longer fits its inputs: %v", s.Spec.Target, err).
		WithHint("scd2c run on its spec brings it in line, or says what to change; scd2c reset drops it")
}

// Subscribe has a joined flow's inputs keep what it needs.
func (s *Session) Subscribe(ctx context.Context, l *schema.Layout) error {
	if !l.Flow.IsJoined() {
		return nil
	}
	Making.Lock()
	defer Making.Unlock()
	if err := s.Prepare(ctx, compiler.For(l).Subscribe()); err != nil {
		return diag.Schema.Errorf("making what %s needs beside its inputs: %w", s.Spec.Target, err).
			OrHint("its account must be able to make tables in their schemas, and indexes on their targets")
	}
	path, err := filepath.Abs(s.Spec.Settings.SpecPath)
	for _, target := range l.Flow.Reads() {
		if err == nil && s.Spec.IsJoined() {
			err = store.New(s.Conn, l.InputMeta(target)).SetReaderSpec(ctx, l.Flow.Target, path)
		}
	}
	return err
}

// Unsubscribe tells some flows that this one no longer reads them. One that is left without readers loses its indexes.
func (s *Session) Unsubscribe(ctx context.Context, targets []flow.TableName) error {
	for _, target := range targets {
		other, err := s.Other(ctx, target)
		if err != nil {
			return err
		}
		isOwn := func(r store.Reader) bool { return r.Name == s.State.Meaning.Target.String() }
		if !slices.ContainsFunc(other.State.Readers, isOwn) {
			continue
		}
		if len(other.State.Readers) == 1 && other.State.HasBatches() {
			if err := s.Conn.Run(ctx, compiler.For(schema.New(other.StoredFlow())).DropJoinIndexes(), nil); err != nil {
				return err
			}
		}
		if err := other.Store().RemoveReader(ctx, s.State.Meaning.Target); err != nil {
			return err
		}
	}
	return nil
}

// LoadReaders reads State.Readers again.
func (s *Session) LoadReaders(ctx context.Context) error {
	catalog, err := s.Conn.Catalog(ctx, s.Meta.Readers)
	if s.State.Readers = nil; catalog.Has(s.Meta.Readers) {
		s.State.Readers, err = s.Store().Readers(ctx)
	}
	return err
}

// TrimRecord drops the touched keys that no reader needs.
func (s *Session) TrimRecord(ctx context.Context, l *schema.Layout) error {
	if has, err := s.Store().Has(ctx, l.Touched); !has {
		return err
	}
	through := int64(math.MaxInt64)
	for _, r := range s.State.Readers {
		through = min(through, r.Through)
	}
	return s.Store().TrimRecord(ctx, l.Touched, through)
}

// Dependent is a joined flow that reads this one, directly or not.
type Dependent struct {
	store.Reader
	*Session
	Direct bool
}

// Dependents lists those that exist, each after all that it reads.
func (s *Session) Dependents(ctx context.Context) (all []Dependent, err error) {
	var visit func(of *Session, path []string) error
	visit = func(of *Session, path []string) error {
		for _, r := range of.State.Readers {
			if slices.Contains(path, r.Name) { // only left-overs can make a cycle
				continue
			}
			reader, err := s.Other(ctx, flow.ParseTableName(r.Name))
			if err == nil {
				err = reader.refuseUnseen(ctx)
			}
			if err != nil {
				return fmt.Errorf("a joined flow reads %s: %w", of.Spec.Target, err)
			} else if !reader.reads(of.Spec.Target) {
				continue
			}
			d := Dependent{r, reader, of == s}
			if i := slices.IndexFunc(all, func(other Dependent) bool { return other.Name == r.Name }); i >= 0 {
				if all[i].Direct {
					d = all[i]
				}
				all = slices.Delete(all, i, i+1)
			}
			all = append(all, d)
			if err := visit(reader, append(path, r.Name)); err != nil {
				return err
			}
		}
		return nil
	}
	err = visit(s, nil)
	return all, err
}

// refuseUnseen tells a reader that is gone from one that the catalog does not show to this account.
func (s *Session) refuseUnseen(ctx context.Context) error {
	if err := s.RefuseHidden(ctx); err != nil || s.State.Meaning != nil {
		return err
	}
	target := &ir.Table{Schema: s.Spec.Target.Schema, Name: s.Spec.Target.Name}
	_, err := s.Conn.Count(ctx, ir.Where(target.Rows(), ir.False))
	if errors.Is(err, engine.ErrDenied) || retry.Transient(err) {
		return err
	}
	return nil
}

// reads goes by the table's name alone, since a spec may leave the default schema out.
func (s *Session) reads(input flow.TableName) bool {
	isInput := func(t flow.TableName) bool { return strings.EqualFold(t.Name, input.Name) }
	return s.State.Migration != nil || s.State.Meaning != nil && slices.ContainsFunc(s.State.Meaning.Reads(), isInput)
}
