package staged

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Commit ends the transaction. After an error it may still have been claimed, and then the next writer finishes it.
func (s *Session) Commit(ctx context.Context) error {
	var listed []listing
	var tables []*ir.Table
	s.tried = ""
	// Whoever finds a batch in the ledger, or a receipt in a mirror, must find the rest.
	var plain, guarded []*outcome
	for _, o := range s.outcomes {
		if o.table.Guarded {
			guarded = append(guarded, o)
		} else {
			plain = append(plain, o)
		}
	}
	for _, o := range append(plain, guarded...) {
		if err := s.settle(ctx, o); err != nil {
			return err
		}
		if o.stored != nil {
			t := o.table
			tables = append(tables, o.stored)
			listed = append(listed, listing{t.Name, o.stored.Name, t.Key, t.All().Names(), o.replaces})
		}
	}
	if s.Rollback(); len(listed) == 0 {
		return nil
	}
	if err := s.flushAll(ctx); err != nil {
		return err
	}
	// Even a claim that fails may go through later, so from here on the outcomes are not this session's to drop.
	s.made = slices.DeleteFunc(s.made, func(t *ir.Table) bool { return slices.Contains(tables, t) })
	if err := s.commit(ctx, listed); err != nil {
		return err
	}
	for _, t := range tables {
		if err := s.drop(ctx, t); err != nil {
			return err
		}
	}
	return s.dropLeftovers(ctx, s.base.number)
}

// MayHaveClaimed reports whether the last Commit can have taken effect, whatever it returned.
func (s *Session) MayHaveClaimed() bool { return s.tried != "" }

// The variables of a script that hold the token of the last commit, and that of its own.
var baseToken, ownToken = ir.Var("last_token", ir.Text), ir.Var("token", ir.Text)

func (s *Session) commit(ctx context.Context, listed []listing) error {
	base, token := s.valueOf(baseToken), s.valueOf(ownToken)
	if !s.script {
		if err := s.lookOnce(ctx); err != nil {
			return err
		}
		s.tried = rand.Text()
		base, token = ir.Str(s.base.token), ir.Str(s.tried)
	}
	if err := s.ensureClaim(ctx); err != nil {
		return err
	}
	if err := s.claim(ctx, listed, base, token); err != nil {
		return err
	}
	if len(listed) > 0 {
		if err := s.apply(ctx, listed, token); err != nil {
			return err
		}
	}
	s.base = claim{exists: true, number: s.base.number + 1, token: s.tried, outcomes: listed}
	s.fenced = len(listed) == 0
	return nil
}

func (s *Session) ensureClaim(ctx context.Context) error {
	if s.base.exists {
		return nil
	}
	if _, err := s.db.Exec(ctx, ir.Prepare.Step(ir.Create{Table: s.table}, "%s", s.table.Purpose)); err != nil {
		return err
	}
	first := ir.Tuple{ir.Str(s.lock), ir.Int(0), ir.Str(""), ir.True, ir.Str("null")}.As(s.table.All())
	_, err := s.db.Exec(ctx, ir.Prepare.Step(ir.Merge{Into: s.table, Rows: ir.SelectFrom(nil, first)}, ""))
	s.base.exists = err == nil
	return err
}

func (s *Session) claim(ctx context.Context, listed []listing, base, token ir.Expr) error {
	text, err := json.Marshal(listed)
	if err != nil {
		return err
	}
	done := ir.Lit(strconv.FormatBool(len(listed) == 0), ir.Boolean)
	next := ir.Tuple{ir.Plus(claimNumber, ir.Int(1)), token, done, ir.Str(string(text))}
	swap := ir.Update{
		Table: s.table, Where: ir.And(s.isLock(), claimToken.Eq(base), claimDone),
		Set: next.As(ir.Tuple{claimNumber, claimToken, claimDone, claimOutcomes}),
	}
	won, err := s.db.Exec(ctx, ir.Commit.Step(swap, "the commit point: claim it, unless another writer has committed "+
		"since the start, and list the outcomes for whoever finishes it"))
	switch {
	case err != nil || won == 1:
		return err
	case won != Unknown:
		s.tried = ""
		return ErrOvertaken
	}
	lost := ir.Refuse(s.claimWhere(ir.Not(claimToken.Eq(token))), nil, "run the script again", ir.Str(overtaken))
	_, err = s.db.Exec(ctx, ir.Commit.Step(lost, ""))
	return err
}

// apply merges the outcomes of a claim into their tables, and marks it as done.
func (s *Session) apply(ctx context.Context, listed []listing, token ir.Expr) error {
	isOpen := ir.And(s.isLock(), claimToken.Eq(token), ir.Not(claimDone))
	open := ir.With("open_claim", ir.SelectFrom(ir.Where(s.table.Rows(), isOpen), ir.Set(matched, ir.True)))
	for _, l := range listed {
		table := &ir.Table{Schema: s.table.Schema, Name: l.Table, Key: l.Key}
		for _, name := range l.Columns {
			table.Columns = append(table.Columns, ir.Column{Column: value.Column{Name: name}})
		}
		outcome := layout(table)
		outcome.Schema, outcome.Name, outcome.Work = table.Schema, l.Outcome, true
		whileOpen := ir.Join{Left: outcome.As("o"), Right: open}
		merge := ir.Merge{Into: table, Rows: ir.SelectFrom(whileOpen, outcome.All().In("o").Outputs())}
		if l.Replaces {
			merge.Gone = gone
		}
		step := ir.Commit.Step(merge, "apply the outcome to %s, while the claim is open", table)
		if _, err := s.db.Exec(ctx, step); err != nil {
			return fmt.Errorf("%s: %w", step.Purpose, err)
		}
	}
	markDone := ir.Update{Table: s.table, Where: isOpen, Set: ir.Set(claimDone, ir.True)}
	_, err := s.db.Exec(ctx, ir.Commit.Step(markDone, "mark the claim as done, and drop the work tables"))
	return err
}

// reshape drops or alters a stored table.
// No commit covers that, so it first makes an empty one, which fails every other writer's.
func (s *Session) reshape(ctx context.Context, step ir.Step) error {
	if err := s.flushAll(ctx); err != nil {
		return err
	}
	if s.table != nil && !s.script && !s.fenced {
		if err := s.commit(ctx, nil); err != nil {
			return err
		}
	}
	if drop, isDrop := step.Statement.(ir.Drop); isDrop && s.table != nil && drop.Table.Name == s.table.Name {
		if err := s.dropLeftovers(ctx, math.MaxInt64); err != nil {
			return err
		}
		s.base = claim{}
	}
	_, err := s.db.Exec(ctx, step)
	return err
}
