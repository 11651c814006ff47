package admin

import (
	"context"
	"slices"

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
	access := session.Read
	if act {
		access = session.Write
	}
	config.KeepsOldRules = true
	return propose(ctx, config, access, func(s *session.Session, p *Proposal) error {
		if s.State.Migration != nil {
			steps, callsOff, err := migration.Recovery(ctx, s)
			if callsOff {
				p.addf("call off the migration that was interrupted, since the spec no longer asks for it")
			} else {
				p.addf("finish the migration that was interrupted")
			}
			p.SQL = s.Script(steps)
			if err != nil || !act {
				return err
			}
			if err := migration.Recover(ctx, s); err != nil {
				return err
			}
		}
		if _, err := s.Live(); err != nil {
			return err
		}
		next, changes, err := s.Resolve(s.State, session.Found{Renames: pendingRenames(s.State.Meaning, renames)})
		if err != nil {
			return err
		}
		if err := s.RefuseChanges(changes, flow.Migration); err != nil {
			return err
		}
		if err := proposeSinks(ctx, s, p, next.Sinks); err != nil {
			return err
		}
		outdated := s.State.Format < schema.FormatVersion
		if outdated {
			p.addf("upgrade the flow from format %d to %d, which earlier releases of scd2c cannot open", s.State.Format, schema.FormatVersion)
		}
		if next.JSON() != s.State.Meaning.JSON() || s.State.Outdated() {
			err = changeMeaning(ctx, s, p, next, changes, pendingRenames(s.State.Meaning, renames), act)
		} else if outdated {
			upgrade := ir.Program{Title: "Upgrade " + next.Target.String(), Target: schema.New(next).Target, Transaction: []ir.Step{s.Meta.Upgrade()}}
			p.SQL = s.Script(upgrade)
			if act {
				err = s.Execute(ctx, upgrade)
			}
		}
		if err != nil || !act {
			return err
		}
		return delivery.DeliverPending(ctx, s, schema.New(next))
	})
}

// proposeSinks tells what becomes of the sinks that are new, gone or moved.
func proposeSinks(ctx context.Context, s *session.Session, p *Proposal, sinks []flow.Sink) error {
	offsets, err := delivery.Offsets(ctx, s)
	for _, offset := range offsets {
		if change := delivery.Change(sinks, offset); change != "" {
			p.addf("%s", change)
		}
	}
	for _, sink := range sinks {
		if !slices.ContainsFunc(offsets, func(offset store.SinkOffset) bool { return offset.Sink == sink.Name }) {
			p.addf("send the present rows to the sink %s", sink.Name)
		}
	}
	return err
}

// pendingRenames leaves out the renames that an earlier go at the same command has made.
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

func changeMeaning(
	ctx context.Context, s *session.Session, p *Proposal, next *flow.Flow, changes []flow.Change,
	renames map[string]string, act bool,
) error {
	for _, c := range changes {
		p.addf("%s", session.Describe(c))
	}
	if s.State.Outdated() {
		p.addf("recompute the history from the stored events, by rules that have been corrected since it was written")
	}
	if len(next.Horizon) > 0 {
		p.addf("history is recomputed only from the last compaction on, at %v", next.Horizon)
	}
	if next.KeepUndo > 0 && schema.NewMigration(s.StoredFlow(), next, renames).ChangesTies() {
		p.addf("drop the undo records: the batches up to %d can no longer be undone", s.State.LastBatch)
	}
	planned, err := migration.Plan(ctx, s, next, renames)
	if err != nil {
		return err
	}
	for _, sink := range planned.Restart {
		p.addf("the sink %s begins again with the present rows, since their form changes", sink)
	}
	preview, err := migration.Look(ctx, s, planned)
	if err != nil {
		return err
	}
	if err := describeEffect(ctx, s, p, next, preview); err != nil {
		return err
	}
	p.SQL = s.Script(preview.Steps)
	if !act {
		return nil
	}
	return migration.Run(ctx, s, planned)
}

// describeEffect counts the versions and the surrogate keys that go or change.
func describeEffect(
	ctx context.Context, s *session.Session, p *Proposal, next *flow.Flow, effect migration.Preview,
) error {
	old := schema.New(s.StoredFlow())
	losesIDs := old.Stored.ID.Exists() && next.Output.SurrogateKey == ""
	losesMarkers := old.Stored.Marker.Exists() && next.Output.Deleted == ""
	if !effect.Recomputes && !losesIDs && !losesMarkers {
		p.addf("in %s, no version goes and none is added", old.Target)
		return nil
	}
	var rows, versions int64
	err := s.Conn.Totals(ctx, old.Target.Rows(), engine.Int(ir.Count(), &rows),
		engine.Int(ir.CountIf(old.IsVersion()), &versions))
	noun := "row"
	if old.History() {
		noun = "version"
	}
	p.addf("in %s, remove %d of %s, change %d and add %d", old.Target, effect.Removed, render.Counted(versions, noun),
		effect.Changed, effect.Added)
	if losesMarkers {
		p.addf("remove %s", render.Counted(rows-versions, "delete marker"))
	}
	if losesIDs {
		p.addf("remove all %s", render.Counted(rows, "surrogate key"))
	} else if old.Stored.ID.Exists() && effect.Removed+effect.Changed > 0 {
		p.addf("remove %s, and keep %d for a version that changes; join the facts that hold those again",
			render.Counted(effect.Removed, "surrogate key"), effect.Changed)
	}
	return err
}
