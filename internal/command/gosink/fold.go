package gosink

import (
	"context"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sink"
	"github.com/scd2c/scd2c/internal/sink/changelog"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// A fold is a sink whose destination is the flow's own database. A batch's new states
// and the sink's new offset are committed together, so each change is folded in exactly once.

// Functions are what a program gives a fold.
type Functions struct {
	// Group names the group of a current row, or leaves the row out.
	Group func(shape *sink.Shape, row []value.Value) (name string, included bool)
	// Open decodes a stored state, or starts a new one from "".
	Open func(stored string) (State, error)
}

// State is one group's state while a batch is folded in.
type State interface {
	Apply(shape *sink.Shape, row []value.Value, add bool)
	Encode() (string, error)
}

type group struct {
	State
	rows int64
}

// folding is one batch being folded in. It holds the states of the groups that the batch touches.
type folding struct {
	Functions
	store  store.Store
	output flow.Output
	name   string
	batch  *sink.Batch
	groups map[string]*group
}

// catchUp folds in every batch that the log holds for the named sink. The caller holds that sink's lock.
func catchUp(ctx context.Context, s *session.Session, l *schema.Layout, name string, functions Functions) error {
	log := changelog.New(s.DB, l)
	for {
		batch, err := log.Next(ctx, name, 1)
		if err != nil || batch == nil {
			return err
		}
		f := folding{functions, s.Store(), l.Flow.Output, name, batch, map[string]*group{}}
		if err := log.Read(ctx, name, batch, func(c sink.Change) error { return f.take(ctx, c) }); err != nil {
			return err
		}
		if err := s.Conn.Transaction(ctx, func() error { return f.save(ctx) }); err != nil {
			return err
		}
		if err := log.BatchDone(ctx, name, batch); err != nil {
			return err
		}
	}
}

func (f *folding) take(ctx context.Context, change sink.Change) error {
	for i, row := range [][]value.Value{change.Old, change.New} {
		if row == nil || !f.isCurrent(change.Shape, row) {
			continue
		}
		name, included := f.Group(change.Shape, row)
		if !included {
			continue
		}
		g, err := f.group(ctx, name)
		if err != nil {
			return diag.Data.Errorf("the fold %s, group %s: %w", f.name, diag.Quote(name), err)
		}
		g.Apply(change.Shape, row, i == 1)
		g.rows += int64(2*i - 1)
		if g.rows == 0 { // if it fills again, it starts from the initial state
			g.State, err = f.Open("")
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *folding) isCurrent(shape *sink.Shape, row []value.Value) bool {
	end := slices.IndexFunc(shape.Columns, func(c value.Column) bool { return c.Name == f.output.End })
	return end < 0 || row[end].Text == f.output.OpenEnd
}

func (f *folding) group(ctx context.Context, name string) (g *group, err error) {
	if g := f.groups[name]; g != nil {
		return g, nil
	}
	if !utf8.ValidString(name) || strings.Contains(name, "\x00") {
		return nil, diag.Data.Errorf("a group's name must be UTF-8 text without NUL")
	}
	var stored store.FoldState
	if !f.batch.Whole {
		stored, err = f.store.FoldState(ctx, f.name, name)
		if err != nil {
			return nil, err
		}
	}
	g = &group{rows: stored.Rows}
	f.groups[name] = g
	g.State, err = f.Open(stored.State)
	return g, err
}

func (f *folding) save(ctx context.Context) error {
	if f.batch.Whole {
		if err := f.store.ClearFold(ctx, f.name); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.groups)) {
		state, err := f.groups[name].Encode()
		if err != nil {
			return diag.Data.Errorf("the fold %s, group %s: %w", f.name, diag.Quote(name), err)
		}
		next := store.FoldState{Group: name, State: state, Rows: f.groups[name].rows}
		if err := f.store.SetFoldState(ctx, f.name, next); err != nil {
			return err
		}
	}
	return f.store.SinkPassed(ctx, f.name, f.batch.Number, true)
}
