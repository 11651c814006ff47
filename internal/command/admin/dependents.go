package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/internal/command/joiner"
	"github.com/scd2c/scd2c/internal/command/migration"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/sink/delivery"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// refuseJoined is for a command that works on events.
func (c *command) refuseJoined(name string) error {
	if !c.Spec.IsJoined() && (c.State.Meaning == nil || !c.State.Meaning.IsJoined()) {
		return nil
	}
	return c.NoEvents(name)
}

// describeDependents says what a new meaning does to the joined flows. One that it breaks would keep a new secret.
func (c *command) describeDependents(ctx context.Context, next *flow.Meaning, addsSecret bool) error {
	dependents, err := c.Dependents(ctx)
	for _, d := range dependents {
		if err := d.Load(ctx); err != nil {
			return err
		}
		var broken error
		if stored := d.State.Meaning; d.Direct && stored != nil && stored.IsJoined() {
			for _, target := range stored.Reads() {
				if target.Name == next.Target.Name && d.State.Upstream[target] != nil {
					d.State.Upstream[target] = next
				}
			}
			broken = misfit(stored, d.State.Upstream)
		}
		if broken != nil && addsSecret {
			return diag.Spec.Errorf("the joined flow %s may hold what is to be secret: %v", d.Name, broken).
				WithHint("take that out of it, and out of the joined flows after it, and migrate those first")
		} else if broken != nil {
			c.addf("break the joined flow %s until it is migrated too: %v", d.Name, broken)
		} else {
			c.addf("affect the joined flow %s, which its next run brings up to date", d.Name)
		}
	}
	return err
}

// misfit says why a run of a joined flow would refuse such inputs, or is nil.
func misfit(stored *flow.Meaning, upstream flow.Upstream) error {
	now, err := spec.Bind(stored, upstream)
	if err != nil {
		return err
	}
	now.Target, now.Output = stored.Target, stored.Output
	_, changes := flow.Evolve(*stored, *now, nil, 0)
	if i := slices.IndexFunc(changes, func(c flow.Change) bool { return c.Needs > flow.Safe }); i >= 0 {
		return errors.New(session.Describe(changes[i]))
	}
	return nil
}

// findDownstream lists the joined flows, each after those that it reads. Their sinks can be reached only if their
// specs are still where their last runs had them.
func (c *command) findDownstream(ctx context.Context) (flows []session.Config, err error) {
	dependents, err := c.Dependents(ctx)
	for _, d := range dependents {
		config := d.Config
		if own, err := c.Spec.Vars().LoadAny(d.SpecPath); err == nil && own.Target == config.Spec.Target {
			config.Spec = own
		}
		flows = append(flows, config)
	}
	return flows, err
}

// layoutAction is what a command does to one flow.
type layoutAction func(*command, context.Context, *schema.Layout) error

// inEach gives each joined flow that has a batch a command of its own, under its lock.
func (c *command) inEach(ctx context.Context, flows []session.Config, do layoutAction) error {
	for _, d := range flows {
		if err := c.Conn.Suspend(); err != nil { // its purge needs the file to itself
			return err
		}
		done, err := runBesideFollower(ctx, d, true, func(own *command) error {
			if m := own.State.Meaning; m != nil && own.State.Migration == nil && !own.State.HasBatches() {
				return own.Unsubscribe(ctx, m.Reads()) // its first run will subscribe again
			}
			if err := own.followTypes(ctx); err != nil {
				return err
			}
			l, err := own.LiveJoin()
			if err != nil {
				return err
			}
			return do(own, ctx, l)
		})
		if err != nil {
			return fmt.Errorf("the joined flow %s: %w", d.Spec.Target, err)
		}
		c.Lines = append(c.Lines, done.Lines...)
	}
	return nil
}

// followTypes gives a joined flow the types that its inputs have been migrated to, as its next run would.
// Like that run, it first ends a migration that was interrupted. Any other misfit is left to LiveJoin.
func (c *command) followTypes(ctx context.Context) error {
	if c.State.Migration != nil && c.Spec.IsJoined() {
		if err := migration.Recover(ctx, c.Session); err != nil {
			return err
		}
	}
	l, err := c.Live()
	if err != nil || !c.Spec.IsJoined() || !l.Flow.IsJoined() || l.Flow.Join.IsBound() {
		return err
	}
	if err := c.RequireUpstream(ctx); err != nil {
		return err
	}
	next, changes, err := c.Resolve(c.State, session.Found{})
	if err != nil || c.RefuseChanges(changes, flow.Safe) != nil {
		return nil
	}
	m, err := migration.Plan(ctx, c.Session, next, nil)
	if err != nil {
		return err
	}
	if err := migration.Run(ctx, c.Session, m); err != nil {
		return err
	}
	return c.Load(ctx)
}

// followDownstream has each joined flow follow an erasure, and then do more.
func (c *command) followDownstream(ctx context.Context, then layoutAction) error {
	joined, err := c.findDownstream(ctx)
	if err != nil {
		return err
	}
	return c.inEach(ctx, joined, func(own *command, ctx context.Context, l *schema.Layout) error {
		if err := own.followErasure(ctx, l); err != nil {
			return err
		}
		return then(own, ctx, l)
	})
}

// beginRemoval reports whether a migration drops an input, or one that was interrupted has. It leaves a note, since
// the stored meaning will no longer tell.
func (c *command) beginRemoval(ctx context.Context, next *flow.Flow) (bool, error) {
	if !c.act || !next.IsJoined() {
		return false, nil
	}
	isDropped := func(target flow.TableName) bool { return !slices.Contains(next.Reads(), target) }
	if slices.ContainsFunc(c.State.Meaning.Reads(), isDropped) {
		return true, c.noteRemoval(ctx, "unfinished")
	}
	note, err := c.Position(ctx, store.Removal)
	return note != "", err
}

func (c *command) noteRemoval(ctx context.Context, note string) error {
	return c.Conn.Transaction(ctx, func() error { return c.Store().SetPosition(ctx, store.Removal, note) })
}

// handOnRemoval is for a flow that has stopped reading another. forget in that one no longer reaches the flows
// downstream, so they must give up its values at once.
func (c *command) handOnRemoval(ctx context.Context) error {
	err := c.followDownstream(ctx, func(own *command, ctx context.Context, l *schema.Layout) error {
		if !own.Spec.IsJoined() { // its spec was not found
			return nil
		}
		return own.deliver(ctx, l) // the log keeps old rows until a sink that begins again has done so
	})
	if err == nil {
		return c.noteRemoval(ctx, "")
	} else if diag.From(err).Retryable {
		return fmt.Errorf("the flow is migrated, but run this command again for the flows downstream: %w", err)
	}
	c.Notef("warning: forget in a flow that %s no longer reads will miss the joined flows downstream, "+
		"until each has run: %v", c.Spec.Target, err)
	return nil
}

// readyForErasure has a joined flow's sinks take what waits for them. Nothing tells which of it is the key's.
func (c *command) readyForErasure(ctx context.Context, l *schema.Layout) error {
	// The erasure's batch has only keys of the rows that it replaces, so no other change may be left for it.
	if err := c.refresh(ctx, l); err != nil {
		return err
	}
	if err := delivery.EmitAll(ctx, c.Session, l); err != nil {
		return err
	}
	all := func(flow.Sink) bool { return true }
	if err := delivery.Drain(ctx, c.Session, all, "the change log may hold the key"); err != nil {
		return err
	}
	lags, err := delivery.Lags(ctx, c.Session, l)
	if i := slices.IndexFunc(lags, func(lag delivery.Lag) bool { return lag.Batches > 0 }); i >= 0 {
		return diag.Schema.Errorf("nothing is changed, because its sink %s must first have all its changes",
			lags[i].Sink).WithHint("scd2c run on its spec delivers them")
	}
	return err
}

// refresh brings a joined flow up to date, and tries again if an input came in between.
func (c *command) refresh(ctx context.Context, l *schema.Layout) (err error) {
	j := joiner.Joiner{Session: c.Session, Layout: l}
	for range 3 {
		if _, err = j.Refresh(ctx); !retry.Transient(err) && !errors.Is(err, joiner.ErrMoving) {
			break
		}
	}
	return err
}

// followErasure hands a joined flow's removals on, to the sinks that it can reach.
func (c *command) followErasure(ctx context.Context, l *schema.Layout) error {
	if err := c.refresh(ctx, l); err != nil {
		return err
	}
	return delivery.Drain(ctx, c.Session, func(sink flow.Sink) bool { return !sink.Program }, "keys are erased")
}
