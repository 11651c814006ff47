package runner

import (
	"context"
	"io"
	"slices"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
)

// dryRun is what a dry run has done so far.
type dryRun struct {
	state          // what the database would hold by now
	tried []*batch // kept if a later batch may change the tables
}

func (d *dryRun) close() {
	for _, b := range d.tried {
		b.close()
	}
}

// basis is the session whose flow a new column is added to.
func (u *run) basis() *session {
	if !u.dry.born() {
		return u.session
	}
	supposed := *u.session
	supposed.state = u.dry.state
	return &supposed
}

// openForTrial readies a dry run: in a transaction that is never committed, on
// the flow's own tables if they will do as they are, and else on stand-ins.
// Those are made anew for each new column, so the batches before it are applied again.
func (u *run) openForTrial(ctx context.Context, next *flow.Flow) (err error) {
	u.conn.Rollback()
	u.flow, u.dry.meaning = lower.New(next, u.lowering()), &next.Meaning
	catalog, err := u.conn.Catalog(ctx, u.flow.Needed()...)
	if err != nil {
		return err
	}
	if err := u.conn.Run(ctx, []ir.Step{u.flow.CheckOwnership()}, nil); err != nil {
		return err
	}
	if u.born() && catalog.Has(u.books.Positions) {
		if err := u.recallSource(ctx, u.flow); err != nil {
			return err
		}
	}
	missing := slices.ContainsFunc(u.flow.Needed(), func(t *ir.Table) bool { return !catalog.Has(t) })
	if u.onTrial = missing || !u.born() || next.JSON() != u.meaning.JSON(); u.onTrial {
		if u.flow, err = u.trial(ctx, *next, u.lowering(), func(*lower.Flow, *ir.Table) bool { return true }); err != nil {
			return err
		}
	}
	if err := u.conn.Begin(ctx); err != nil {
		return err
	}
	for _, b := range u.dry.tried {
		if err := u.attemptCopy(ctx, *b); err != nil {
			return err
		}
	}
	return nil
}

// keepTried takes over the sources of a batch that a dry run has applied.
func (u *run) keepTried(b *batch) error {
	if b.table || u.flow.OnNewColumn != flow.AddNewColumns && !u.flow.Snapshots() {
		return nil
	}
	kept := *b
	kept.release, b.release = slices.Clone(b.release[:len(b.paths)]), b.release[len(b.paths):]
	u.dry.tried = append(u.dry.tried, &kept)
	if len(b.paths) > 0 {
		return nil
	}
	held := &kept.sources[0] // in memory, where a whole topic would not fit
	onDisk, release, err := spool(held.Name, io.NewSectionReader(held.Data, 0, held.Size))
	if err == nil {
		held.Data, kept.release = onDisk.Data, []func(){release}
	}
	return err
}
