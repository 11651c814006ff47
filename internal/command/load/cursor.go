package load

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// RestartCursor has a table read from its start if the spec now names another table, database or cursor.
func RestartCursor(ctx context.Context, s *session.Session, l *schema.Layout) error {
	if l.Seen == nil {
		return nil
	}
	table, err := s.SourceName()
	if err != nil {
		return err
	}
	column, _ := l.Flow.Column(l.Flow.Source.Cursor)
	cursor := fmt.Sprintf("%s by %s %s", table, column.Name, column.Type)
	stored, err := s.Store().Position(ctx, store.Cursor)
	if err != nil || stored == cursor {
		return err
	}
	if stored != "" {
		s.Notef("the cursor was on %s and is now on %s, so the table is read from its start", stored, cursor)
		if err := s.Conn.Exec(ctx, ir.Drop{Table: l.Seen}, ir.Create{Table: l.Seen}); err != nil {
			return err
		}
	}
	return s.Conn.Transaction(ctx, func() error { return s.Store().SetPosition(ctx, store.Cursor, cursor) })
}

// cursorProgress is what a run knows of its reads by cursor.
type cursorProgress struct {
	rewound  bool          // --from-start has had its effect
	reached  string        // where the last read stopped short, if it did
	batch    *source.Batch // of that read
	lastFull time.Time     // when a read last began at the cursor
}

// findCursor sets the variables of a read by cursor, and refuses a table that the cursor cannot follow.
func (l *Loader) findCursor(ctx context.Context, b *source.Batch, c *program.Cursor) error {
	conn := l.Session.Conn
	if l.FromStart && !l.cursor.rewound {
		rewind := func() error { return conn.Exec(ctx, ir.DeleteWhere(l.Layout.Seen, ir.True)) }
		if err := l.Commit(ctx, rewind); err != nil {
			return err
		}
		l.cursor.rewound = l.Permanent
	}
	if err := conn.Run(ctx, c.Find, nil); err != nil {
		return err
	}
	if err := l.holdCursor(ctx, b, c); err != nil {
		return err
	}
	for _, step := range c.Survey {
		if err := l.runAcross(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

// holdCursor keeps the cursor where it is if this read may lack a row that it would pass.
func (l *Loader) holdCursor(ctx context.Context, b *source.Batch, c *program.Cursor) error {
	conn, stay := l.Session.Conn, ir.Assign(c.Next, c.Settled)
	// A backlog is read on from where it stopped, since to start each batch at the cursor would be quadratic.
	reached, isRetry := l.cursor.reached, l.cursor.batch == b
	l.cursor.reached, l.cursor.batch = "", b
	if reached != "" && !isRetry && time.Since(l.cursor.lastFull) < l.flow().Source.Overlap {
		return conn.Exec(ctx, stay, ir.Assign(c.Start, ir.Lit(reached, c.Start.Type)))
	}
	l.cursor.lastFull = time.Now()
	var moves, open bool
	if _, err := conn.Find(ctx, nil, engine.Bool(ir.Test(ir.OpDiffers, c.Next, c.Settled), &moves)); err != nil {
		return err
	}
	if !moves || !l.Permanent {
		return nil
	}
	err := l.askSource(ctx, c.Passing, func(at *engine.Conn, passing ir.Relation) (err error) {
		open, err = at.MayGainRows(ctx, passing)
		return err
	})
	if err != nil || !open {
		return err
	}
	return conn.Exec(ctx, stay)
}

// readByCursor fills the input table with the rows that are new, up to the limit of a batch.
func (l *Loader) readByCursor(ctx context.Context, b *source.Batch, steps *program.Batch) error {
	if err := l.findCursor(ctx, b, steps.Cursor); err != nil {
		return err
	}
	conn, limit := l.Session.Conn, int64(l.Options.BatchRows)
	if limit == 0 {
		_, err := l.readInput(ctx, steps, 0)
		return err
	}
	remembered, err := conn.Count(ctx, steps.Cursor.Reread)
	if err != nil {
		return err
	}
	input := l.input.Table
	// Identical rows are remembered once, so a copy can end before it has a batch of new ones.
	for most := remembered + limit + program.CursorMargin; ; most *= 2 {
		copied, err := l.readInput(ctx, steps, most)
		if err != nil {
			return err
		}
		var rows int64
		var greatest string
		err = conn.Totals(ctx, input.Rows(), engine.Int(ir.Count(), &rows),
			engine.Text(ir.Max(steps.Cursor.Column), &greatest))
		if rows >= limit {
			l.cursor.reached = greatest
		}
		if err != nil || rows >= limit || copied < most {
			return err
		}
		if err := conn.Exec(ctx, ir.Create{Table: input}); err != nil {
			return err
		}
	}
}

// runAcross runs a step. If that sets a variable from a table in another database, it asks there.
func (l *Loader) runAcross(ctx context.Context, step ir.Step) error {
	conn := l.Session.Conn
	let, isLet := step.Statement.(ir.Let)
	readsSource := slices.ContainsFunc(ir.TablesOf(step.Statement), func(t *ir.Table) bool { return t.Foreign })
	if !isLet || !readsSource || !l.Options.Apart {
		return conn.Run(ctx, []ir.Step{step}, nil)
	}
	result := ir.Null(let.Variable.Type)
	err := l.askSource(ctx, let.Value, func(at *engine.Conn, rows ir.Relation) error {
		return at.Query(ctx, ir.Query{Rows: rows}, func(row []value.Value) error {
			result.Value = row[0]
			return nil
		})
	})
	if err != nil {
		return err
	}
	return conn.Exec(ctx, ir.Assign(let.Variable, result))
}
