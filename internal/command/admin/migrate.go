package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/command/migration"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sink/delivery"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Migrate brings the stored flow in line with the spec. Renames maps stored names of columns to the spec's.
func Migrate(ctx context.Context, config session.Config, renames map[string]string, act bool) (Proposal, error) {
	config.KeepsOldRules, config.FollowsState = true, true
	return run(ctx, config, session.Read, act, func(c *command) error {
		if c.State.Moving || c.Misplaced() && !c.State.HasBatches() {
			if err := c.move(ctx); err != nil || !act || !c.State.HasBatches() {
				return err
			}
		}
		// The move comes last, so that the preview of the rest names the tables as they are.
		if err := c.migrate(ctx, renames); err != nil || !c.Misplaced() {
			return err
		}
		return c.move(ctx)
	})
}

// move takes the flow's own tables to where state_schema says.
func (c *command) move(ctx context.Context) error {
	m, err := migration.PlanMove(ctx, c.Session)
	if err != nil {
		return err
	}
	if c.State.Moving {
		c.addf("finish the move that was interrupted")
	}
	for _, t := range m.Tables {
		c.addf("move %s to %s", t.From, t.To)
	}
	if !c.act && c.State.Meaning != nil && !c.State.Moving { // a move by copying would bring back old columns
		m.Before = slices.Insert(m.Before, 0, compiler.For(schema.New(c.StoredFlow())).ExpectMeaning())
	}
	script := c.Script(m.Program)
	if !c.act && c.SQL != "" { // which tables there are to move, and their columns, is known only after that
		script = "-- The flow's own tables have yet to move. After this script, scd2c migrate --sql prints that one.\n"
	}
	c.SQL = strings.TrimPrefix(c.SQL+"\n"+script, "\n")
	if !c.act {
		return nil
	}
	return m.Run(ctx, c.Session)
}

func (c *command) migrate(ctx context.Context, renames map[string]string) error {
	if c.State.Migration != nil {
		if err := c.recover(ctx); err != nil || !c.act {
			return err
		}
	}
	if _, err := c.Live(); err != nil {
		return err
	}
	if err := c.RequireUpstream(ctx); err != nil {
		return err
	}
	renames = pendingRenames(c.State.Meaning, renames)
	next, changes, err := c.Resolve(c.State, session.Found{Renames: renames})
	if err != nil {
		return err
	}
	if err := c.RefuseChanges(changes, flow.Migration); err != nil {
		return err
	}
	if err := c.describeSinks(ctx, next.Sinks); err != nil {
		return err
	}
	l, upgrades := schema.New(next), c.State.Format < schema.FormatVersion
	removes, err := c.beginRemoval(ctx, next)
	if err != nil {
		return err
	}
	if upgrades {
		c.addf("upgrade the flow from format %d to %d, which earlier releases of scd2c cannot open",
			c.State.Format, schema.FormatVersion)
	}
	if next.JSON() != c.State.Meaning.JSON() || c.State.Outdated() {
		for _, change := range changes {
			c.addf("%s", session.Describe(change))
		}
		err = c.changeMeaning(ctx, next, renames)
	} else if upgrades {
		title, steps := "Upgrade "+next.Target.String(), []ir.Step{c.Meta.Upgrade()}
		err = c.propose(ctx, ir.Program{Title: title, Target: l.Target, Transaction: steps})
	}
	if err == nil && c.act && next.IsJoined() {
		err = c.refresh(ctx, l)
	}
	if err == nil && removes {
		err = c.handOnRemoval(ctx)
	}
	if err != nil {
		return err
	}
	return c.deliver(ctx, l)
}

// recover ends the migration that was interrupted.
func (c *command) recover(ctx context.Context) error {
	steps, callsOff, err := migration.Recovery(ctx, c.Session)
	if callsOff {
		c.addf("call off the migration that was interrupted, since the spec no longer asks for it")
	} else {
		c.addf("finish the migration that was interrupted")
	}
	c.SQL = c.Script(steps)
	if err != nil || !c.act {
		return err
	}
	return migration.Recover(ctx, c.Session)
}

// describeSinks tells what becomes of the sinks that are new, gone or moved.
func (c *command) describeSinks(ctx context.Context, sinks []flow.Sink) error {
	offsets, err := delivery.Offsets(ctx, c.Session)
	for _, offset := range offsets {
		if change := delivery.Change(sinks, offset); change != "" {
			c.addf("%s", change)
		}
	}
	for _, sink := range sinks {
		if !slices.ContainsFunc(offsets, func(offset store.SinkOffset) bool { return offset.Sink == sink.Name }) {
			c.addf("send the present rows to the sink %s", sink.Name)
		}
	}
	return err
}

// pendingRenames leaves out the renames that an earlier attempt at the same command has made.
func pendingRenames(stored *flow.Meaning, renames map[string]string) map[string]string {
	left := map[string]string{}
	for from, to := range renames {
		old, hasOld := stored.Column(from)
		if _, hasNew := stored.Column(to); hasOld && (old.Stored || !old.Retired) || !hasNew {
			left[from] = to
		}
	}
	return left
}

func (c *command) changeMeaning(ctx context.Context, next *flow.Flow, renames map[string]string) error {
	m, err := migration.Plan(ctx, c.Session, next, renames)
	if err != nil {
		return err
	}
	if m.Outdated {
		c.addf("recompute the history from the stored events, by rules that have been corrected since it was written")
	}
	if len(next.Horizon) > 0 {
		c.addf("history is recomputed only from the last compaction on, at %v", next.Horizon)
	}
	if next.KeepUndo > 0 && m.ChangesTies() {
		c.describeEndOfUndo()
	}
	for _, sink := range m.Record.Restart {
		c.addf("the sink %s begins again with the present rows, since their form changes", sink)
	}
	c.SQL = c.Script(m.Script())
	if err := c.describeEffect(ctx, m.Migration); err != nil {
		return err
	}
	if err := c.describeDependents(ctx, &next.Meaning, m.AddsSecret()); err != nil || !c.act {
		return err
	}
	if m.AddsSecret() { // before the migration, so that a failure can be made up for
		// The engine's files may have columns that the joined flows once had.
		if err := c.followDownstream(ctx, (*command).Purge); err != nil {
			return err
		}
	}
	return migration.Run(ctx, c.Session, m)
}

// describeEffect counts the versions and the surrogate keys that go or change.
func (c *command) describeEffect(ctx context.Context, m schema.Migration) (err error) {
	old, e := m.Old, effect{}
	losesIDs := old.Stored.ID.Exists() && !m.Next.Stored.ID.Exists()
	losesMarkers := old.Stored.Marker.Exists() && !m.Next.Stored.Marker.Exists()
	if both, columns := compiler.For(old).Migration(m).Preview(); both != nil {
		e, err = c.measure(ctx, m.Next, both, columns)
	} else if !losesIDs && !losesMarkers {
		c.addf("in %s, no version goes and none is added", old.Target)
		return nil
	}
	if err != nil {
		return err
	}
	var rows, versions int64
	err = c.Conn.Totals(ctx, old.Target.Rows(), engine.Int(ir.Count(), &rows),
		engine.Int(ir.CountIf(old.IsVersion()), &versions))
	c.addf("in %s, remove %d of %s, change %d and add %d",
		old.Target, e.removed, countedVersions(old, versions), e.changed, e.added)
	if losesMarkers {
		c.addf("remove %s", render.Counted(rows-versions, "delete marker"))
	}
	if losesIDs {
		c.addf("remove all %s", render.Counted(rows, "surrogate key"))
	} else if old.Stored.ID.Exists() && e.removed+e.changed > 0 {
		c.addf("remove %s, and keep %d for a version that changes; join the facts that hold those again",
			render.Counted(e.removed, "surrogate key"), e.changed)
	}
	return err
}
