package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/store"
)

// This file decides what becomes of a batch, from what became of those with its identity.
//
//	one of them                              this one
//	is applied, and stands                   is skipped
//	was undone                               is skipped
//	was replaced, as a snapshot              is skipped, unless it is named with --replace
//	was followed by another from its file    is applied, where the order of arrival counts
//
// With --again it is always applied.

// decide reports whether the batch is skipped, and sets its summary if so and its id if not.
func (a *attempt) decide(ctx context.Context) (skipped bool, err error) {
	r := a.run
	candidates, err := r.store().Candidates(ctx, a.identity)
	if err != nil {
		return false, err
	}
	same, err := a.sameBatches(ctx, candidates)
	if err != nil {
		return false, err
	}
	undos, err := r.undos(ctx)
	if err != nil {
		return false, err
	}
	if len(same) == 0 && len(r.job.Files) == 0 { // a change to the spec does not bring a folder's undone files back
		same = slices.DeleteFunc(slices.Clone(candidates), func(e store.Entry) bool {
			return undos.Of(e.Batch) == 0 || e.Events == 0 || !a.hasOwnID(e) || !a.identity.SameInput(store.IdentityOf(e.Content)) ||
				a.identity.Same(store.IdentityOf(e.Content))
		})
	}
	var standing *store.Entry
	for i, e := range same {
		if undos.Of(e.Batch) == 0 && (!e.IsPartial() || a.identity.Without != "") {
			standing = &same[i]
		}
	}
	a.id, a.repeats = a.freeID(candidates, undos), nil
	switch {
	case r.job.Again:
	case standing != nil:
		if news, err := a.isNews(ctx, *standing, undos); !news || err != nil {
			a.skip(*standing)
			return true, err
		}
		a.repeats = standing
	case len(same) > 0 && undos.Of(same[len(same)-1].Batch) > 0:
		a.skip(same[len(same)-1])
		a.summary.Undone = true
		return true, nil
	}
	return a.checkVersion(ctx)
}

func (a *attempt) skip(as store.Entry) {
	id, _ := as.Load()
	a.summary = Summary{Outcome: Skipped, Batch: as.Batch, ID: id, Version: a.summary.Version}
	if as.Quarantined > 0 && len(a.run.job.Files) > 0 && a.run.committer.mode().evolves {
		a.run.session.Notef("%s had %s when it was applied; after a change to the spec, run --quarantined tries them again",
			a.batch.Name, render.Counted(as.Quarantined, "bad row"))
	}
}

// isNews reports whether a batch that was applied before may have something to say again.
// Of one with parts only the plan can tell that for sure.
func (a *attempt) isNews(ctx context.Context, standing store.Entry, undos store.Undos) (bool, error) {
	r, f := a.run, a.run.flow()
	if !f.Snapshots() && !f.LastWins || a.batch.InDatabase && a.batch.ID != "" && !r.job.Replace {
		return false, nil
	}
	if f.Snapshots() && !f.SeveralSnapshots() {
		holder, known, err := a.holder(ctx)
		if err != nil || !known || strings.HasPrefix(holder, program.UnfinishedPrefix) {
			return true, err
		} else if a.identity.Same(store.IdentityOf(holder)) {
			return false, nil
		}
		a.replaced = true
	}
	if r.job.Replace && (len(r.job.Files) > 0 || a.batch.InDatabase) {
		return true, nil
	}
	overwritten := false
	later := ir.And(ir.Test(ir.OpGt, schema.LedgerBatch, ir.Int(standing.Batch)), schema.LedgerSource.Eq(ir.Str(a.sourceName())))
	err := r.store().EachEntry(ctx, later, func(e store.Entry) error {
		isRival := e.SnapshotVersion() == "" || a.hasOwnID(e)
		overwritten = overwritten || isRival && undos.Of(e.Batch) == 0 && !a.identity.SameInput(store.IdentityOf(e.Content))
		return nil
	})
	return overwritten && (a.batch.ID == "" || f.Snapshots()), err
}

// holder is the content of the snapshot that has the batch's version.
func (a *attempt) holder(ctx context.Context) (content string, known bool, err error) {
	r := a.run
	return r.store().SnapshotContent(ctx, r.tables.layout, ir.Lit(a.summary.Version, r.flow().Version))
}

// checkVersion refuses a snapshot that would rewrite the past unasked. It skips one that came before under another name.
func (a *attempt) checkVersion(ctx context.Context) (skipped bool, err error) {
	r, f := a.run, a.run.flow()
	if a.summary.Version == "" {
		return false, nil
	}
	if !f.SeveralSnapshots() {
		holder, known, err := a.holder(ctx)
		same := known && a.identity.Same(store.IdentityOf(holder))
		switch {
		case err != nil:
			return false, err
		case same && !r.job.Again && !strings.HasPrefix(holder, program.UnfinishedPrefix):
			a.summary.Outcome = Skipped
			return true, nil
		case a.batch.InDatabase && r.job.At == "": // the version is this run's own, and the table changed between two tries
		case holder == program.Adopted && !r.job.Replace:
			return false, diag.Data.Errorf("%s: the adopted history has changes at the version %s",
				a.batch.Name, a.summary.Version).
				WithHint("give --replace to let this snapshot decide what held then, or a later version with --at; " +
					"if the old history has it already, leave the file out")
		case known && !same && !r.job.Replace:
			return false, diag.Data.Errorf("%s: a snapshot of version %s has been applied, with other content",
				a.batch.Name, a.summary.Version).
				WithHint("give --replace to put this one in its place, or another version with --at; " +
					"the parts of one snapshot must come in one call")
		}
	}
	if !a.batch.InDatabase || r.job.At == "" || r.job.Replace {
		return false, nil
	}
	const hint = "hint: leave out --at; if the table really shows that version, give --replace"
	if f.Version.IsMoment() && a.batch.Version.IsAfter(time.Now()) {
		return false, diag.Spec.Errorf("%s shows the present, and the version %s is in the future\n"+hint, a.batch.Name, a.summary.Version)
	}
	later, err := r.store().LatestSnapshotAfter(ctx, r.tables.layout, ir.Lit(a.summary.Version, f.Version))
	if later != "" {
		err = fmt.Errorf("%s shows the present, and would falsify the past as the version %s: the version %s has been read already\n"+hint,
			a.batch.Name, a.summary.Version, later)
	}
	return false, err
}

// undos are read once, unless the run lasts long enough for another process to add one.
func (r *run) undos(ctx context.Context) (store.Undos, error) {
	if r.knownUndos == nil || r.job.Follow {
		undos, err := r.store().Undos(ctx)
		if err != nil {
			return nil, err
		}
		r.knownUndos = &undos
	}
	return *r.knownUndos, nil
}

func (r *run) isUndone(ctx context.Context, batch int64) (bool, error) {
	undos, err := r.undos(ctx)
	return undos.Of(batch) > 0, err
}

// undoneLoads lists the ids of the loads that were undone.
func (r *run) undoneLoads(ctx context.Context) (ids []string, err error) {
	undos, err := r.undos(ctx)
	if err != nil || len(undos) == 0 {
		return nil, err
	}
	undone := undos.UpTo(undos[len(undos)-1].Batch)
	err = r.store().EachEntry(ctx, undone.Holds(schema.LedgerBatch), func(e store.Entry) error {
		name, _ := e.Load()
		ids = append(ids, name)
		return nil
	})
	return ids, err
}
