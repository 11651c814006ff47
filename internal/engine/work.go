package engine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// To make its work tables can cost a small batch more than all its steps, so they are emptied and used again.
// Deleted rows still take room and time, and a prepared plan suits only the sizes that it was made for.
// So once a table is worn, all are made afresh, and the statements prepared anew.
const (
	mostWear  = 10_000 // rows that a work table takes in its life
	leastWear = 20     // that a batch counts as, since even an empty one adds to the ledger
)

// workTable is what a session knows of a table that MakeEmpty has made.
type workTable struct {
	table    *ir.Table
	inMemory bool
	filled   bool // it may have rows
	wear     int64
}

// Room is what a batch needs of its work tables.
type Room struct {
	Rows int64 // of its input, or 0 if that is not known yet
	// InMemory has the tables in memory if the engine can. A later statement may then fail with ErrNoMemory.
	InMemory bool
}

// MakeEmpty has the effect of some steps that make work tables.
func (c *Conn) MakeEmpty(ctx context.Context, room Room, steps ...ir.Step) error {
	if c.staged != nil { // which knows by itself what is empty
		return c.Run(ctx, steps, nil)
	}
	if err := c.resume(ctx); err != nil {
		return err
	}
	for _, kept := range c.work {
		// No deleted row may keep a secret.
		if kept.wear+room.Rows > mostWear || c.db.options.Conceal {
			clear(c.work)
			c.forgetStatements()
		}
	}
	inMemory := room.InMemory && c.Capabilities().WorkInMemory
	var missing []ir.Step
	var deletes []string
	for _, step := range steps {
		t := step.Statement.(ir.Create).Table
		kept := c.work[t.Name]
		if kept == nil || kept.table != t || kept.inMemory != inMemory {
			missing = append(missing, step)
			continue
		}
		if kept.filled {
			deletes = append(deletes, emit.Statement(c.dialect, ir.DeleteWhere(t, ir.True))...)
		}
		kept.filled, kept.wear = false, kept.wear+leastWear
	}
	c.countUse(printed{sql: deletes, mayPrepare: true})
	if err := c.execTogether(ctx, deletes); err != nil {
		clear(c.work)
		return fmt.Errorf("emptying the work tables: %w", err)
	}
	return c.makeWork(ctx, missing, inMemory)
}

func (c *Conn) makeWork(ctx context.Context, steps []ir.Step, inMemory bool) (err error) {
	if inMemory && len(steps) > 0 {
		c.private = true
		if err := c.ExecSQL(ctx, c.db.driver.WorkInMemory(true)); err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, c.ExecSQL(ctx, c.db.driver.WorkInMemory(false))) }()
	}
	if err := c.Run(ctx, steps, nil); err != nil {
		return err
	}
	for _, step := range steps {
		t := step.Statement.(ir.Create).Table
		c.work[t.Name] = &workTable{table: t, inMemory: inMemory}
	}
	return nil
}

// isEmpty reports whether a table is sure to have no row.
func (c *Conn) isEmpty(t *ir.Table) bool {
	kept := c.work[t.Name]
	return t.Work && kept != nil && !kept.filled
}

// noteWrite hears of each write to a table. The rows are exact only for an insert that has succeeded.
func (c *Conn) noteWrite(t *ir.Table, rows int64, isExact bool) {
	if kept := c.work[t.Name]; kept != nil && t.Work {
		kept.filled, kept.wear = kept.filled || rows > 0 || !isExact, kept.wear+rows
	}
}

// countWritten is noteWrite after a statement that does not tell what it wrote to these tables.
// Most often that is nothing, which spares several steps.
func (c *Conn) countWritten(ctx context.Context, tables []*ir.Table) (err error) {
	for _, t := range tables {
		var rows int64
		if err == nil && c.work[t.Name] != nil {
			rows, err = c.Count(ctx, t.Rows())
		}
		c.noteWrite(t, rows, err == nil)
	}
	return err
}

// noteReshape comes before a table is made, altered or dropped.
func (c *Conn) noteReshape(t *ir.Table) {
	delete(c.work, t.Name)
	c.forgetStatements()
	if !t.Work && c.link != nil {
		c.link.surveyed = nil
	}
}

// reshaped is the table that a statement makes, alters or drops, or nil.
func reshaped(s ir.Statement) *ir.Table {
	switch s := s.(type) {
	case ir.Create:
		return s.Table
	case ir.CreateAs:
		return s.Table
	case ir.Alter:
		return s.Table
	case ir.Drop:
		return s.Table
	case ir.Move:
		return s.From
	}
	return nil
}
