package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// Fill gives the spool's work table its rows, and no others.
func (c *Conn) Fill(ctx context.Context, s *Spool) error {
	s.Wait()
	early := s.early
	s.early = nil // another try loads all
	if early != nil && early.err != nil {
		return early.err
	} else if early != nil && early.rows > 0 {
		return c.Load(ctx, s.unsent(early.rows))
	}
	if err := c.MakeEmpty(ctx, Room{Rows: s.Rows}, ir.Prepare.Step(ir.Create{Table: s.Table}, "")); err != nil {
		return err
	}
	return c.Load(ctx, s)
}

// earlyLoad sends a spool's rows to a server while more are being added.
type earlyLoad struct {
	load    func(part *Spool, isFirst bool) error
	rows    int64 // that have been handed to it
	loading sync.WaitGroup
	err     error
}

// StartFill lets a server take each full buffer of a new spool at once, and leaves the rest to Fill.
// Until then, any other use of the connection must follow a call of the spool's Wait.
func (c *Conn) StartFill(ctx context.Context, s *Spool) {
	if c.Embedded() || c.staged != nil {
		return
	}
	s.early = &earlyLoad{load: func(part *Spool, isFirst bool) error {
		if isFirst {
			return c.Fill(ctx, part)
		}
		return c.Load(ctx, part)
	}}
}

// Wait returns once the spool is not using the connection. It stays so until the next Add.
func (s *Spool) Wait() {
	if s.early != nil {
		s.early.loading.Wait()
	}
}

func (s *Spool) loadEarly() {
	s.Wait()
	if e := s.early; e != nil && e.err == nil {
		part, isFirst := s.unsent(e.rows), e.rows == 0
		e.rows = s.Rows
		e.loading.Go(func() { e.err = e.load(part, isFirst) })
	}
}

// unsent is a spool of the rows in the buffer, which follow so many.
func (s *Spool) unsent(sent int64) *Spool {
	part := *s
	part.Rows, part.buffer, part.file, part.early = s.Rows-sent, slices.Clone(s.buffer), nil, nil
	return &part
}
