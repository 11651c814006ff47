package session

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/source"
)

// Sharers is the list of the flows in the target's schema that follow a log.
func (s *Session) Sharers() source.Sharers { return sharers{s} }

type sharers struct{ *Session }

var errNotConnected = errors.New("the connection to the flow's database is lost")

func (s sharers) Read(ctx context.Context) (own source.Sharer, others []source.Sharer, err error) {
	if s.Conn == nil {
		return own, nil, errNotConnected
	}
	all, err := s.Store().Captures(ctx)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		entry := source.Sharer{}
		if err := json.Unmarshal(all[name], &entry); err != nil {
			return own, nil, err
		} else if name == s.Spec.Target.Name {
			own = entry
		} else {
			others = append(others, entry)
		}
	}
	return own, others, err
}

func (s sharers) Write(ctx context.Context, own source.Sharer) error {
	if s.Conn == nil {
		return errNotConnected
	} else if own.Name == "" {
		return s.Store().SetCapture(ctx, s.Spec.Target, "")
	}
	if err := s.ensureList(ctx); err != nil {
		return err
	}
	text, _ := json.Marshal(own) // of strings
	return s.Store().SetCapture(ctx, s.Spec.Target, string(text))
}

// ensureList may come before the flow's own tables, and so before their schema.
func (s sharers) ensureList(ctx context.Context) error {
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
