package runner

import (
	"context"
	"errors"
	"slices"

	"github.com/scd2c/scd2c/internal/command/load"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
)

// errNoColumns says that a first batch is too empty to take the flow's columns from.
var errNoColumns = errors.New("no columns")

// fit makes the flow ready for the batch: the first decides the types that the spec leaves open,
// and one whose version has a time widens the flow's dates.
func (a *attempt) fit(ctx context.Context) (err error) {
	b, spec := a.batch, a.session.Spec
	if !a.isOpen() {
		if err := a.resume(ctx); err != nil {
			return err
		}
	}
	found := session.Found{Keys: b.Keys, Version: b.Version.Natural.Type()}
	if a.isOpen() {
		mayWiden := a.mode != scratch && spec.VersionType().Kind == 0 && a.flow().VersionFrom == ""
		if !mayWiden || a.flow().Version.Kind != value.Date || b.Version.Natural != value.Timestamp {
			return nil
		}
	} else if !spec.HasColumns() {
		found.Columns, err = a.loader.Columns(ctx, b)
		switch {
		case err != nil:
			return err
		case len(found.Columns) == 0 && spec.Settings.Source.Snapshots:
			return diag.Data.Errorf("%s: the snapshot is empty, so it tells neither rows nor columns", b.Name)
		case len(found.Columns) == 0:
			return errNoColumns
		}
	}
	state, err := a.state(ctx)
	if err != nil {
		return err
	}
	return a.open(ctx, state, found)
}

// addColumns takes in the batch's unknown columns, under on_new_column: add.
func (r *run) addColumns(ctx context.Context, b *source.Batch) error {
	s, f := r.session, r.flow()
	state, err := r.state(ctx)
	if err != nil {
		return err
	}
	columns, err := r.loader.Columns(ctx, b)
	if err != nil {
		return err
	}
	var found session.Found
	for _, c := range columns {
		if known, ok := f.Column(c.Name); !ok && !load.ReadsFrom(f, c.Name) {
			found.Columns = append(found.Columns, c)
		} else if known.Found && !state.HasBatches() {
			found.Columns = append(found.Columns, known.AsRead().Column)
		}
	}
	if !state.HasBatches() {
		found.Keys, found.Version = f.Keys, f.Version
		if !s.Spec.HasColumns() {
			found.Columns = columns
		}
	} else if !b.InDatabase && r.mode == durable {
		next, _, err := s.Resolve(state, found)
		if err != nil {
			return err
		}
		if err := r.tryAlone(ctx, b, *next); err != nil {
			return err
		}
	}
	return r.open(ctx, state, found)
}

// changesColumns reports whether the run is to change the flow's columns, and has a batch at hand to try that with.
func (r *run) changesColumns() bool {
	s := r.session
	// A source with a position cannot be opened before the flow is, nor can the quarantine.
	atHand := r.kind.InDatabase || !r.job.Follow && !r.job.Quarantined && r.kind.PositionName == ""
	if r.mode != durable || !s.State.HasBatches() || s.State.Migration != nil || !atHand || s.Spec.IsJoined() {
		return false
	}
	_, changes, err := s.Resolve(s.State, session.Found{})
	isOfColumns := func(c flow.Change) bool { return c.Key == "columns" }
	return err == nil && s.RefuseChanges(changes, flow.Safe) == nil && slices.ContainsFunc(changes, isOfColumns)
}

// tryNewColumns refuses a batch that does not fit the spec's changed columns.
// It skips one that was applied before, which proves nothing.
func (a *attempt) tryNewColumns(ctx context.Context) error {
	if !a.untried {
		return nil
	}
	s, b := a.session, a.batch
	next, _, err := s.Resolve(s.State, session.Found{Version: b.Version.Natural.Type()})
	if err != nil {
		return err
	}
	if next.OnNewColumn == flow.AddNewColumns { // those have a trial of their own
		next.OnNewColumn = flow.IgnoreNewColumns
	}
	if b.InDatabase {
		_, err = a.loader.CheckTable(ctx, b, next)
	} else {
		if l, err := a.beside(schema.New(next)).lookUpFile(ctx, b, b.Content); err != nil || l.skipped != nil {
			a.skipped = l.skipped
			return err
		}
		err = a.tryAlone(ctx, b, *next)
	}
	a.untried = err != nil
	return err
}

// tryAlone applies a batch to empty scratch tables for next.
// That comes before a change to the columns, since MySQL cannot undo one, and a column stays for good.
func (r *run) tryAlone(ctx context.Context, b *source.Batch, next flow.Flow) error {
	next.Aggregates = nil
	empty, err := r.session.Scratch(ctx, next, nil)
	if err != nil {
		return err
	}
	return r.beside(empty).tryOnce(ctx, b)
}
