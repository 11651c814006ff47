package runner

import (
	"context"
	"slices"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/command/load"
	"github.com/scd2c/scd2c/internal/command/migration"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sink/delivery"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/undo"
)

// use has the batches from now on go to these tables.
func (r *run) use(l *schema.Layout) {
	options := program.Options{FromTable: r.kind.InDatabase, Retry: r.job.Quarantined}
	if r.job.Follow {
		options.BatchRows, options.BatchByBound = r.request.Rows, r.session.Conn.Capabilities().SerialWindows
	}
	r.loader.Use(l, options)
}

// beside is a run of the same job on other tables, which leaves this one as it is.
func (r *run) beside(l *schema.Layout) *run {
	other := newRun(r.session, r.job, scratch)
	other.warned = r.warned
	other.use(l)
	return other
}

// state is the flow as the batches so far have left it.
func (r *run) state(ctx context.Context) (_ session.State, err error) {
	switch s := r.session; {
	case s.State.Migration != nil && r.mode == dryRun:
		err = session.ErrUnfinished
	case r.supposed.HasBatches():
		return r.supposed, nil
	case r.mode != durable:
	case s.State.Migration != nil:
		s.Notef("finishing a migration that was interrupted")
		err = migration.Recover(ctx, s)
	case s.State.HasBatches(): // sinks and aggregates add batches too, and a new column must come after all
		s.State.LastBatch, err = s.Store().LastBatch(ctx)
	}
	return r.session.State, err
}

// resume opens a flow that has batches already.
func (r *run) resume(ctx context.Context) error {
	state, err := r.state(ctx)
	if err != nil || !state.HasBatches() {
		return err
	}
	return r.open(ctx, state, session.Found{})
}

// open makes the flow ready for batches, taking the safe changes of the spec and of found.
func (r *run) open(ctx context.Context, state session.State, found session.Found) error {
	s := r.session
	if err := s.RequireUpstream(ctx); err != nil {
		return err
	}
	next, changes, err := s.Resolve(state, found)
	if err != nil {
		return err
	}
	if err := s.RefuseChanges(changes, flow.Safe); err != nil {
		return err
	}
	l := schema.New(next)
	if err := compiler.For(l).CheckEngine(s.Conn.Capabilities()); err != nil {
		return err
	}
	for _, c := range changes {
		s.Notef("%s", session.Describe(c))
	}
	if r.mode == dryRun {
		return r.openDry(ctx, l)
	}
	return r.openDurable(ctx, l)
}

// openDurable leaves the run without tables if it fails, so that another try starts with resume.
func (r *run) openDurable(ctx context.Context, l *schema.Layout) error {
	s, next := r.session, l.Flow
	r.stopDispatcher()
	r.loader.Layout = nil
	if s.State.HasBatches() && next.JSON() != s.State.Meaning.JSON() {
		planned, err := migration.Plan(ctx, s, next, nil)
		if err != nil {
			return err
		}
		if err := migration.Run(ctx, s, planned); err != nil {
			return err
		}
	}
	// A second try keeps what the first made, or failures at short intervals would never let it finish.
	if !r.cleared || s.State.Meaning != nil && s.State.Meaning.JSON() != next.JSON() {
		if err := s.ClearLeftovers(ctx, &next.Meaning); err != nil {
			return err
		}
	}
	r.cleared = true
	if err := makeTables(ctx, s, l); err != nil {
		return err
	}
	if r.job.Quarantined && l.Undo != nil {
		if err := s.Ensure(ctx, s.Meta.Released); err != nil {
			return err
		}
	}
	s.State.Meaning = &next.Meaning
	if err := s.Subscribe(ctx, l); err != nil {
		return err
	}
	if err := s.TrimRecord(ctx, l); err != nil {
		return err
	}
	if err := delivery.Register(ctx, s, l); err != nil {
		return err
	}
	if err := r.loader.ReadPositions(ctx, next); err != nil {
		return err
	}
	if r.kind.InDatabase && !r.job.noBatch || !next.Source.Elsewhere() { // no other run needs the source's address
		if err := load.RestartCursor(ctx, s, l); err != nil {
			return err
		}
	}
	r.use(l)
	r.startChores(ctx)
	return nil
}

func makeTables(ctx context.Context, s *session.Session, l *schema.Layout) (err error) {
	isNew := !s.State.HasBatches()
	if isNew && l.Meta.Schema() != "" {
		session.Making.Lock()
		defer session.Making.Unlock()
	}
	if isNew {
		err = s.Prepare(ctx, compiler.For(l).Setup())
		if err == nil {
			err = s.RefuseSecondHome(ctx)
		}
	} else {
		err = setUpAgain(ctx, s, l)
	}
	if err != nil || !isNew && s.State.Format == schema.FormatVersion {
		return err
	}
	return s.Ensure(ctx, s.Meta.Failure) // now, since the account of later runs may have no right to make tables
}

// setUpAgain makes the tables that a flow with batches lacks, and trims its undo records.
func setUpAgain(ctx context.Context, s *session.Session, l *schema.Layout) error {
	tables := schema.Existing(append(l.Needed(), l.View)...)
	catalog, err := s.Conn.Recall(ctx, tables...)
	if err != nil {
		return err
	}
	limits, err := storedLimits(ctx, s, l, catalog)
	if err != nil {
		return err
	}
	_, began := limits[schema.Began]
	steps, beginsUndo := compiler.For(l).Setup(), !began && l.Undo != nil
	if s.State.Format == schema.FormatVersion && !beginsUndo { // all that setup writes is there
		steps = slices.DeleteFunc(steps, func(step ir.Step) bool {
			_, inserts := step.Statement.(ir.Insert)
			_, updates := step.Statement.(ir.Update)
			return inserts || updates
		})
	}
	if !slices.ContainsFunc(tables, func(t *ir.Table) bool { return !session.IsOwn(catalog, t) }) {
		steps = slices.DeleteFunc(steps, isForMissingTables)
	}
	if err := s.Prepare(ctx, steps); err != nil || beginsUndo {
		return err
	}
	return undo.Trim(ctx, s, l, limits)
}

// isForMissingTables reports whether a step of the setup makes a table, or looks for one that is lost or another's.
func isForMissingTables(step ir.Step) bool {
	switch s := step.Statement.(type) {
	case ir.Create, ir.CreateSchema:
		return true
	case ir.MustBeEmpty:
		return slices.Contains(ir.Scanned(s.Rows), ir.Catalog)
	}
	return false
}

// storedLimits drops the limits if a table that they vouch for is gone, so that the records begin anew.
func storedLimits(
	ctx context.Context, s *session.Session, l *schema.Layout, catalog engine.Catalog,
) (map[schema.Limit]int64, error) {
	switch {
	case l.Undo == nil || !catalog.Has(l.Meta.Limits):
		return map[schema.Limit]int64{}, nil
	case !catalog.Has(l.Undo) || l.Origins != nil && !catalog.Has(l.Origins):
		return map[schema.Limit]int64{}, s.Conn.Exec(ctx, ir.Drop{Table: l.Meta.Limits})
	}
	return s.Store().Limits(ctx)
}

// openDry uses the flow's own tables if they will do as they are, and else scratch copies.
// It starts over for each new column, and applies the batches before it again.
func (r *run) openDry(ctx context.Context, l *schema.Layout) error {
	s, next := r.session, l.Flow
	s.Conn.Rollback()
	r.supposed.Meaning = &next.Meaning
	catalog, err := s.Conn.Catalog(ctx, l.Needed()...)
	if err != nil {
		return err
	}
	if err := s.Conn.Run(ctx, compiler.For(l).CheckOwnership(), nil); err != nil {
		return err
	}
	clear(r.loader.Positions)
	if s.State.HasBatches() && catalog.Has(s.Meta.Positions) {
		if err := r.loader.ReadPositions(ctx, next); err != nil {
			return err
		}
	}
	missing := slices.ContainsFunc(l.Needed(), func(t *ir.Table) bool { return !catalog.Has(t) })
	if missing || !s.State.HasBatches() || next.JSON() != s.State.Meaning.JSON() {
		l, err = s.Scratch(ctx, *next, func(*schema.Layout, *ir.Table) bool { return true })
		if err != nil {
			return err
		}
	}
	r.use(l)
	if err := s.Conn.Begin(ctx); err != nil {
		return err
	}
	for _, b := range r.tried {
		if err := r.tryOnce(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

// keepTried notes a batch of a dry run, for openDry.
func (r *run) keepTried(b *source.Batch, done Summary) error {
	if done.Outcome != Tried || done.Batch == 0 {
		return nil
	}
	r.supposed.LastBatch = done.Batch
	if f := r.flow(); b.InDatabase || f.OnNewColumn != flow.AddNewColumns && !f.Snapshots() {
		return nil
	}
	kept, err := b.Keep()
	if err == nil {
		r.tried = append(r.tried, kept)
	}
	return err
}
