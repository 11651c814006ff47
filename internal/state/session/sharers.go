package session

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Sharers is the list of the flows in the target's schema that follow a log.
type Sharers struct{ s *Session }

// Sharers gives that list.
func (s *Session) Sharers() Sharers { return Sharers{s} }

var errNotConnected = errors.New("the connection to the flow's database is lost")

// Read gives the flow's own entry, which is zero if it has none, and those of the others.
func (l Sharers) Read(ctx context.Context) (own store.Sharer, others []store.Sharer, err error) {
	s := l.s
	if s.Conn == nil {
		return own, nil, errNotConnected
	}
	all, err := s.Store().Captures(ctx)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if entry := all[name]; name == s.Spec.Target.Name {
			own = entry
		} else {
			others = append(others, entry)
		}
	}
	return own, others, err
}

// Write sets its own. The zero entry takes it off the list.
func (l Sharers) Write(ctx context.Context, own store.Sharer) error {
	s := l.s
	if s.Conn == nil {
		return errNotConnected
	} else if own.Name == "" {
		return s.Store().SetCapture(ctx, s.Spec.Target, own)
	}
	if err := l.ensureList(ctx); err != nil {
		return err
	}
	return s.Store().SetCapture(ctx, s.Spec.Target, own)
}

// ensureList may come before the flow's own tables, and so before their schema.
func (l Sharers) ensureList(ctx context.Context) error {
	s := l.s
	t := s.Meta.Captures
	if has, err := s.Store().Has(ctx, t); has || err != nil {
		return err
	}
	Making.Lock()
	defer Making.Unlock()
	if t.Schema != "" {
		if err := s.Prepare(ctx, []ir.Step{ir.Prepare.Step(ir.CreateSchema{Name: t.Schema}, "")}); err != nil {
			return err
		}
	}
	return s.Ensure(ctx, t)
}
