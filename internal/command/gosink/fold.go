package gosink

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sink"
	"github.com/scd2c/scd2c/internal/sink/changelog"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Fold is scd2c.Fold, for rows of the type R. It is a sink whose destination is the flow's own database. A batch's new
// states and the sink's new offset are committed together, so each change is folded in exactly once.
type Fold[S, R any] struct {
	Sink        string
	Group       func(row R) (string, bool)
	Initial     func() S
	Add, Remove func(state S, row R) S
}

// Update applies all that is logged for the sink to its stored states, and returns those.
func (f Fold[S, R]) Update(
	ctx context.Context, config session.Config, newRow func([]value.Column, []value.Value) R,
) (map[string]S, error) {
	states := map[string]S{}
	return states, delivering(ctx, config, f.Sink, func(s *session.Session, l *schema.Layout, _ flow.Sink) error {
		if err := s.Ensure(ctx, s.Meta.Folds); err != nil {
			return err
		}
		run := folding[S, R]{Fold: f, newRow: newRow, store: s.Store(), output: l.Flow.Output}
		if err := run.catchUp(ctx, s.Conn, changelog.New(s.DB, l)); err != nil {
			return err
		}
		return s.Store().EachFoldState(ctx, f.Sink, func(stored store.FoldState) (err error) {
			states[stored.Group], err = f.decode(stored.State)
			return err
		})
	})
}

// decode reads a stored state, or starts a new one from "".
func (f Fold[S, R]) decode(stored string) (state S, err error) {
	if stored != "" {
		err = json.Unmarshal([]byte(stored), &state)
	} else if f.Initial != nil {
		state = f.Initial()
	}
	return state, err
}

type group[S any] struct {
	state S
	rows  int64
}

// folding folds batches in, one at a time.
type folding[S, R any] struct {
	Fold[S, R]
	newRow func([]value.Column, []value.Value) R
	store  store.Store
	output flow.Output
	batch  *sink.Batch
	groups map[string]*group[S] // those that the batch touches
}

// catchUp folds in every batch that the log holds for the sink. The caller holds that sink's lock.
func (f *folding[S, R]) catchUp(ctx context.Context, conn *engine.Conn, log sink.Log) error {
	for {
		batch, err := log.Next(ctx, f.Sink, 1)
		if err != nil || batch == nil {
			return err
		}
		f.batch, f.groups = batch, map[string]*group[S]{}
		if err := log.Read(ctx, f.Sink, batch, func(c sink.Change) error { return f.take(ctx, c) }); err != nil {
			return err
		}
		if err := conn.Transaction(ctx, func() error { return f.save(ctx) }); err != nil {
			return err
		}
		if err := log.BatchDone(ctx, f.Sink, batch); err != nil {
			return err
		}
	}
}

func (f *folding[S, R]) take(ctx context.Context, c sink.Change) error {
	if err := f.apply(ctx, c.Shape.Columns, c.Old, f.Remove, -1); err != nil {
		return err
	}
	return f.apply(ctx, c.Shape.Columns, c.New, f.Add, 1)
}

// apply adds a row to its group or removes it, if it is a current one.
func (f *folding[S, R]) apply(
	ctx context.Context, columns []value.Column, row []value.Value, change func(S, R) S, rows int64,
) error {
	end := slices.IndexFunc(columns, func(c value.Column) bool { return c.Name == f.output.End })
	if row == nil || end >= 0 && row[end].Text != f.output.OpenEnd {
		return nil
	}
	name, included := "", true
	if f.Group != nil {
		name, included = f.Group(f.newRow(columns, row))
	}
	if !included {
		return nil
	}
	g, err := f.group(ctx, name)
	if err != nil {
		return diag.Data.Errorf("the fold %s, group %s: %w", f.Sink, diag.Quote(name), err)
	}
	g.state = change(g.state, f.newRow(columns, row))
	g.rows += rows
	if g.rows == 0 { // if it fills again, it starts from the initial state
		g.state, err = f.decode("")
	}
	return err
}

func (f *folding[S, R]) group(ctx context.Context, name string) (g *group[S], err error) {
	if g := f.groups[name]; g != nil {
		return g, nil
	}
	if !utf8.ValidString(name) || strings.Contains(name, "\x00") {
		return nil, diag.Data.Errorf("a group's name must be UTF-8 text without NUL")
	}
	var stored store.FoldState
	if !f.batch.Whole {
		stored, err = f.store.FoldState(ctx, f.Sink, name)
		if err != nil {
			return nil, err
		}
	}
	state, err := f.decode(stored.State)
	f.groups[name] = &group[S]{state, stored.Rows}
	return f.groups[name], err
}

func (f *folding[S, R]) save(ctx context.Context) error {
	if f.batch.Whole {
		if err := f.store.ClearFold(ctx, f.Sink); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.groups)) {
		state, err := json.Marshal(f.groups[name].state)
		if err != nil {
			return diag.Data.Errorf("the fold %s, group %s: %w", f.Sink, diag.Quote(name), err)
		}
		next := store.FoldState{Group: name, State: string(state), Rows: f.groups[name].rows}
		if err := f.store.SetFoldState(ctx, f.Sink, next); err != nil {
			return err
		}
	}
	return f.store.SinkPassed(ctx, f.Sink, f.batch.Number, true)
}
