// Package admin is the commands that change a live flow, each in the file of its name. For adopt, old_history.go
// reads another tool's table, and dependents.go has what they do to the joined flows that read this one.
//
// A flow's config goes in, and a Proposal comes out: what the command would do, with its SQL.
// It is done only when the command is told to act.
package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sink/delivery"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Proposal is what a command does, or would do.
type Proposal struct {
	Lines []string
	SQL   string // empty if there is nothing to do
}

// command is one run of a command.
type command struct {
	*session.Session
	Proposal
	act bool
}

// run runs a command. To act it takes the flow's lock, and otherwise only the access that its preview needs.
func run(
	ctx context.Context, config session.Config, preview session.Access, act bool, f func(*command) error,
) (Proposal, error) {
	c, access := command{act: act}, preview
	if act {
		access = session.Write
	}
	config.Options.InMemoryIfMissing = true // a mistyped --db must not make a file
	err := config.With(ctx, access, func(s *session.Session) error {
		c.Session = s
		return f(&c)
	})
	return c.Proposal, err
}

// runBesideFollower is run for a command that a follower can carry on after, and so gives up the lock for.
func runBesideFollower(ctx context.Context, config session.Config, act bool, f func(*command) error) (Proposal, error) {
	config.Options.RequestLock = true
	return run(ctx, config, session.DryRun, act, f)
}

func (c *command) addf(format string, args ...any) {
	c.Lines = append(c.Lines, fmt.Sprintf(format, args...))
}

// addCount adds a line about some things, unless there are none.
func (c *command) addCount(format string, n int64, thing string) {
	if n > 0 {
		c.addf(format, render.Counted(n, thing))
	}
}

// propose prints a program, and runs it if the command is to act.
func (c *command) propose(ctx context.Context, p ir.Program) error {
	c.SQL = c.Script(p)
	if !c.act {
		return nil
	}
	return c.Execute(ctx, p)
}

// deliver sends the sinks what the command has logged, if it has acted.
func (c *command) deliver(ctx context.Context, l *schema.Layout) error {
	if !c.act {
		return nil
	}
	return delivery.DeliverPending(ctx, c.Session, l)
}

// requireSameSinks refuses to act by a spec whose sinks are not the stored ones: the log could never be trimmed.
func (c *command) requireSameSinks(ctx context.Context) error {
	if !c.act {
		return nil
	}
	offsets, err := delivery.Offsets(ctx, c.Session)
	sinks := c.Spec.Settings.Sinks
	isNew := func(sink flow.Sink) bool { return !slices.ContainsFunc(offsets, delivery.IsOffsetOf(sink)) }
	if err == nil && (len(offsets) != len(sinks) || slices.ContainsFunc(sinks, isNew)) {
		return diag.Spec.Errorf("the spec's sinks are not those of the stored flow").
			WithHint("scd2c migrate %s --yes brings them in line", c.Spec.Settings.SpecPath)
	}
	return err
}

func (c *command) describeEndOfUndo() {
	c.addf("drop the undo records: the batches up to %d can no longer be undone", c.State.LastBatch)
}

// effect counts the versions, or under scd 1 the rows, that a command touches.
type effect struct{ removed, changed, added int64 }

// netChanges takes rows that leave the target or are schema.Entering it, and leaves out those that do both.
// The others get a sign of -1 or 1.
func netChanges(l *schema.Layout, rows ir.Relation, columns ir.Tuple) (net ir.Named, sign ir.Expr) {
	sign = l.WorkColumn("sign", ir.BigInt)
	total := ir.Call(ir.OpSum, ir.BigInt, ir.If(schema.Entering, ir.Int(1), ir.Int(-1)))
	groups := ir.GroupBy(rows, columns, columns.Outputs(), ir.Set(sign, total))
	groups.Having = ir.Not(total.Eq(ir.Int(0)))
	return ir.With("net", groups).As(store.SortAlias), sign
}

// measure counts the effect of such rows.
func (c *command) measure(ctx context.Context, l *schema.Layout, rows ir.Relation, of ir.Tuple) (e effect, err error) {
	net, sign := netChanges(l, rows, of)
	versions := ir.GroupBy(net, slices.Concat(l.Keys, l.Stored.First), ir.Set(sign, ir.Call(ir.OpSum, ir.BigInt, sign)))
	count := func(n int64, to *int64) engine.Binding { return engine.Int(ir.CountIf(sign.Eq(ir.Int(n))), to) }
	err = c.Conn.Totals(ctx, ir.With("net_by_version", versions),
		count(-1, &e.removed), count(0, &e.changed), count(1, &e.added))
	return e, err
}

// countedVersions names a number of the target's rows.
func countedVersions(l *schema.Layout, n int64) string {
	if l.History() {
		return render.Counted(n, "version")
	}
	return render.Counted(n, "row")
}
