package session

import (
	"context"
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// IsOwn reports whether a flow's table exists, and has the column that marks it as scd2c's if it needs one.
func IsOwn(catalog engine.Catalog, t *ir.Table) bool {
	marker, needed := schema.Marker(t)
	return catalog.Has(t) && (!needed || slices.Contains(catalog.Columns(t), marker))
}

// OwnTables lists those of a flow's tables that exist and are its own.
func (s *Session) OwnTables(ctx context.Context, tables []*ir.Table) ([]*ir.Table, error) {
	catalog, err := s.Conn.Catalog(ctx, tables...)
	if err != nil {
		return nil, err
	}
	var own []*ir.Table
	for _, t := range tables {
		isOwn := IsOwn(catalog, t)
		if isOwn && t.View != nil {
			isOwn, err = s.OwnsView(ctx, t)
		}
		if err != nil {
			return nil, err
		}
		if isOwn && !slices.ContainsFunc(own, func(other *ir.Table) bool { return other.String() == t.String() }) {
			own = append(own, t)
		}
	}
	return own, nil
}

// SpareForgotten takes the record of forgotten keys out of a list of tables to drop, and reports whether there is one.
func (s *Session) SpareForgotten(tables []*ir.Table) (rest []*ir.Table, spared bool) {
	isRecord := func(t *ir.Table) bool { return t.Name == s.Meta.Forgotten.Name }
	if !s.State.Meaning.Forgets || !slices.ContainsFunc(tables, isRecord) {
		return tables, false
	}
	return slices.DeleteFunc(tables, func(t *ir.Table) bool { return isRecord(t) || t.Name == s.Meta.Flow.Name }), true
}

// ClearLeftovers drops the tables of a flow whose first batch never committed.
// Next is the meaning that it is about to get. Where no lock keeps other writers out,
// empty tables of that meaning stay, since one may be using them.
func (s *Session) ClearLeftovers(ctx context.Context, next *flow.Meaning) error {
	if s.State.Meaning == nil || s.State.HasBatches() {
		return nil
	}
	leftover := schema.New(s.StoredFlow())
	tables, err := s.OwnTables(ctx, leftover.Owned())
	if err != nil {
		return err
	}
	if slices.Contains(tables, leftover.Target) {
		if rows, err := s.Conn.Count(ctx, leftover.Target.Rows()); err != nil {
			return err
		} else if rows > 0 {
			return diag.Schema.Errorf("the flow %s has rows but no batch in its ledger %s",
				s.Spec.Target, s.Meta.Ledger).
				WithHint("restore the ledger, or let scd2c reset start the flow again")
		}
	}
	if s.Conn.SharesTables() && next.JSON() == s.State.Meaning.JSON() {
		return nil
	}
	if err := s.Unsubscribe(ctx, s.State.Meaning.Reads()); err != nil {
		return err
	}
	tables, spared := s.SpareForgotten(tables)
	if !spared {
		s.State = State{Home: s.State.Home, Readers: s.State.Readers, Upstream: s.State.Upstream}
	}
	return s.Conn.Run(ctx, compiler.For(leftover).Reset(tables, spared).Before, nil)
}

// Abandon leaves the database as it was before a first batch that failed. What it cannot clear, the next run does.
// Without a lock it clears nothing.
func (s *Session) Abandon(ctx context.Context) {
	ctx = context.WithoutCancel(ctx)
	hasLock := s.Conn != nil && s.Access == Write && s.Conn.Capabilities().Locks
	if !hasLock || s.State.HasBatches() || s.Load(ctx) != nil {
		return
	}
	if s.State.Meaning != nil {
		_ = s.ClearLeftovers(ctx, s.State.Meaning)
	} else if rows, err := s.Conn.Count(ctx, s.Meta.Flow.Rows()); err == nil && rows == 0 {
		_ = s.Conn.Exec(ctx, ir.Drop{Table: s.Meta.Flow}) // it failed before its meaning was stored
	}
}

// Purge takes what has been erased from a flow's tables out of the engine's files. Work tables are lost.
func (s *Session) Purge(ctx context.Context, l *schema.Layout) error {
	tables, err := s.OwnTables(ctx, schema.Tables(l.Contents()))
	if err != nil {
		return err
	}
	return s.Conn.Purge(ctx, tables...)
}

// UnfinishedErasure is the batch of a forget that has left copies of its rows, as when it was killed, or 0.
func (s *Session) UnfinishedErasure(ctx context.Context) (int64, error) {
	if !s.State.HasBatches() || !s.State.Meaning.Forgets && !s.State.Meaning.IsJoined() {
		return 0, nil
	}
	batch, err := s.Position(ctx, schema.UnfinishedErasure)
	if batch == "" {
		return 0, err
	}
	return strconv.ParseInt(batch, 10, 64)
}
