package runner

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/store"
)

// lookup is what becomes of a batch, by what became of those with its identity.
//
//	one of them                              this one
//	is applied, and stands                   is skipped
//	was undone                               is skipped
//	was replaced, as a snapshot              is skipped, unless it is named with --replace
//	was followed by another from its file    is applied, where the order of arrival counts
//
// With --again it is always applied.
type lookup struct {
	*run
	batch    *source.Batch
	identity store.Identity

	skipped  *Summary     // nil if it is to be applied
	id       string       // that it then gets
	repeats  *store.Entry // the batch with its identity that stands, if it is applied all the same
	replaced bool         // another snapshot has taken that one's place
}

// lookUp works out the identity of a batch with this digest, and decides what becomes of it. It writes nothing.
func (r *run) lookUp(ctx context.Context, b *source.Batch, digest string) (l lookup, err error) {
	f := r.flow()
	l = lookup{run: r, batch: b, identity: store.Identity{Digest: digest, Name: b.ID}}
	if f.VersionFrom != "" {
		l.identity.Version = store.AnyVersion
	} else if f.Snapshots() {
		version, err := l.version()
		if err != nil {
			return l, err
		}
		l.identity.Version = version.Text
	}
	switch {
	case r.job.Quarantined: // its digest is the content of the snapshot that it completes
		l.id = b.ID
		return l, nil
	case b.InDatabase && b.ID == "" && !f.Snapshots():
		// The slices that an earlier read committed may lack rows that this one has.
		l.id = source.UniqueID("table")
		return l, nil
	case !b.InDatabase:
		l.identity = l.identity.DecodedFrom(f, b.Paths)
	case b.ID != "" || !f.SeveralSnapshots():
		if err := l.tryOldDigest(ctx); err != nil {
			return l, err
		}
	}
	if b.Unreplayable && !f.Snapshots() { // its id is made up, so the ledger cannot have it
		l.id = b.ID
		return l, nil
	}
	err = l.decide(ctx)
	return l, err
}

// tryOldDigest gives a table the digest of formats 1 and 2, if a batch with its name or version has that.
// It takes long, and so is worked out only if such a batch seems to have had other rows.
func (l *lookup) tryOldDigest(ctx context.Context) error {
	id := store.Identity{Name: l.identity.Name, Version: l.identity.Version}
	entries, err := l.store().Candidates(ctx, id)
	if err != nil {
		return err
	}
	var contents []string
	for _, e := range entries {
		if id.Name != "" && e.Bears(id.Name) || id.HasOwnID(l.flow(), e) {
			contents = append(contents, e.Content)
		}
	}
	if id.OneVersion() != "" && !l.flow().SeveralSnapshots() { // its batch may have had another name
		holder, known, err := l.holder(ctx)
		if err != nil {
			return err
		} else if known {
			contents = append(contents, holder)
		}
	}
	if len(contents) == 0 || slices.ContainsFunc(contents, l.identity.SameInput) {
		return nil
	}
	id.Digest, err = l.loader.OldDigest(ctx)
	if slices.ContainsFunc(contents, id.SameInput) {
		l.identity = id
	}
	return err
}

// lookUpFile is lookUp, but knows a file that came in as a part of a larger batch.
func (r *run) lookUpFile(ctx context.Context, b *source.Batch, digest string) (lookup, error) {
	own, err := r.lookUp(ctx, b, digest)
	mayBeMember := r.flow().VersionFrom != "" && b.ID == "" && !r.job.Replace && !r.loader.Layout.Scratch
	if own.skipped != nil || err != nil || !mayBeMember {
		return own, err
	}
	content, err := r.session.Position(ctx, own.identity.Member())
	if content == "" {
		return own, err
	}
	whole := lookup{run: r, batch: b, identity: store.IdentityOf(content)}
	whole.identity.Version = store.AnyVersion
	err = whole.decide(ctx)
	own.skipped = whole.skipped
	return own, err
}

// decide sets skipped, or else id.
func (l *lookup) decide(ctx context.Context) error {
	candidates, err := l.store().Candidates(ctx, l.identity)
	if err != nil {
		return err
	}
	same, err := l.sameBatches(ctx, candidates)
	if err != nil {
		return err
	}
	undos, err := l.undos(ctx)
	if err != nil {
		return err
	}
	if len(same) == 0 && len(l.job.Files) == 0 { // a change to the spec does not bring a folder's undone files back
		same = slices.DeleteFunc(slices.Clone(candidates), func(e store.Entry) bool {
			wasReadOtherwise := l.identity.SameInput(e.Content) && !l.identity.Same(e.Content)
			return undos.Of(e.Batch) == 0 || e.Events == 0 || !l.identity.HasOwnID(l.flow(), e) || !wasReadOtherwise
		})
	}
	var standing *store.Entry
	for i, e := range same {
		if undos.Of(e.Batch) == 0 && (!e.IsPartial() || l.identity.Without != "") {
			standing = &same[i]
		}
	}
	l.id, l.repeats, l.skipped = l.identity.FreeID(candidates, undos), nil, nil
	switch {
	case l.job.Again:
	case standing != nil:
		news, err := l.isNews(ctx, *standing, undos)
		if err != nil {
			return err
		} else if !news {
			l.skip(*standing)
			return nil
		}
		l.repeats = standing
	case len(same) > 0 && undos.Of(same[len(same)-1].Batch) > 0:
		l.skip(same[len(same)-1])
		l.skipped.Undone = true
		return nil
	}
	return l.checkVersion(ctx)
}

func (l *lookup) skip(as store.Entry) {
	id, _ := as.Load()
	l.skipped = &Summary{Outcome: Skipped, Batch: as.Batch, ID: id, Version: l.identity.OneVersion()}
	if as.Quarantined > 0 && len(l.job.Files) > 0 && l.mode != scratch {
		l.session.Notef("%s had %s when it was applied; after a change to the spec, run --quarantined tries them again",
			l.batch.Name, render.Counted(as.Quarantined, "bad row"))
	}
}

// sameBatches picks the entries that had this batch's identity, whole or in part.
func (l *lookup) sameBatches(ctx context.Context, candidates []store.Entry) (same []store.Entry, err error) {
	id := l.identity
	for _, e := range candidates {
		named := id.Name != "" && id.Without == "" && e.Bears(id.Name)
		matches := id.Same(e.Content) && (named || id.HasOwnID(l.flow(), e))
		if matches && id.Place != "" && store.IdentityOf(e.Content).Place == "" {
			matches, err = l.wasSeenBefore(ctx, e)
		}
		if matches && named && !e.IsPartial() {
			matches, err = l.hadThisVersion(ctx, e)
		}
		switch {
		case err != nil:
			return nil, err
		case matches:
			same = append(same, e)
		case named && e.ID == id.Name && (!id.SameInput(e.Content) || id.Same(e.Content)): // only settings may differ
			return nil, l.idTaken(e)
		}
	}
	// Format 1 entered a file under its plain content even if source.only_table left out every row.
	counts := func(e store.Entry) bool { return e.Events > 0 || store.IdentityOf(e.Content).Settings != "" }
	if l.flow().Source.OnlyTable != "" && !slices.ContainsFunc(same, counts) {
		return nil, nil
	}
	return same, nil
}

func (l *lookup) idTaken(e store.Entry) error {
	return diag.Data.Errorf("%s: the batch id %q was given to other content, in batch %d", l.batch.Name, e.ID, e.Batch).
		WithHint("give this batch another --batch-id, or leave it out")
}

// wasSeenBefore judges an entry from before the place counted. A file that was there by then was applied or skipped.
func (l *lookup) wasSeenBefore(ctx context.Context, e store.Entry) (bool, error) {
	if filepath.Base(e.Source) == filepath.Base(l.batch.LedgerName()) {
		return true, nil
	}
	text, err := l.store().LastWithoutPlace(ctx)
	if err != nil {
		return false, err
	}
	last, err := time.Parse(time.RFC3339, text)
	return !l.batch.Written.IsZero() && l.batch.Written.Before(last), err
}

// hadThisVersion judges an entry with the batch's name, which does not tell its version.
// A table that is read without --at has a new version each time, and its name then stands for the first.
func (l *lookup) hadThisVersion(ctx context.Context, e store.Entry) (bool, error) {
	if l.identity.OneVersion() == "" || l.batch.InDatabase && l.job.At == "" {
		return true, nil
	}
	if undos, err := l.undos(ctx); undos.Of(e.Batch) > 0 || err != nil {
		return err == nil, err
	}
	_, known, err := l.holder(ctx)
	return known, err
}

// isNews reports whether a batch that was applied before may have something to say again.
// Of one with several snapshots only the plan can tell that for sure.
func (l *lookup) isNews(ctx context.Context, standing store.Entry, undos store.Undos) (bool, error) {
	b, f := l.batch, l.flow()
	if !f.Snapshots() && !f.LastWins || b.InDatabase && b.ID != "" && !l.job.Replace {
		return false, nil
	}
	if f.Snapshots() && !f.SeveralSnapshots() {
		holder, known, err := l.holder(ctx)
		if err != nil || !known || store.IsUnfinished(holder) {
			return true, err
		} else if l.identity.Same(holder) {
			return false, nil
		}
		l.replaced = true
	}
	if l.job.Replace && (len(l.job.Files) > 0 || b.InDatabase) {
		return true, nil
	}
	overwritten := false
	later := ir.And(schema.LedgerBatch.Gt(ir.Int(standing.Batch)), schema.LedgerSource.Eq(ir.Str(b.LedgerName())))
	err := l.store().EachEntry(ctx, later, func(e store.Entry) error {
		isRival := e.SnapshotVersion() == "" || l.identity.HasOwnID(f, e)
		overwritten = overwritten || isRival && undos.Of(e.Batch) == 0 && !l.identity.SameInput(e.Content)
		return nil
	})
	return overwritten && (b.ID == "" || f.Snapshots()), err
}

// undos are read once, and by a follower again if another process may have added one.
func (r *run) undos(ctx context.Context) (store.Undos, error) {
	if r.undosRead.IsZero() || r.job.Follow && !r.undosRead.After(r.session.Conn.AloneSince()) {
		undos, err := r.store().Undos(ctx)
		if err != nil {
			return nil, err
		}
		r.knownUndos, r.undosRead = undos, time.Now()
	}
	return r.knownUndos, nil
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
