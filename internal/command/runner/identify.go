package runner

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/state/store"
)

// identify works out the batch's identity, and reports whether the flow is done with such a batch.
// If not, it gives the batch an id.
func (a *attempt) identify(ctx context.Context) (done bool, err error) {
	r, b, f := a.run, a.batch, a.run.flow()
	a.identity = store.Identity{Digest: a.content, Name: b.ID}
	if f.VersionFrom != "" {
		a.identity.Version = store.AnyVersion
	} else if f.Snapshots() {
		version, err := a.version()
		if err != nil {
			return false, err
		}
		a.identity.Version, a.summary.Version = version.Text, version.Text
	}
	switch {
	case r.job.Quarantined: // its digest is the content of the snapshot that it completes
		a.id = b.ID
		return false, nil
	case b.InDatabase && b.ID == "" && !f.Snapshots():
		// The slices that an earlier read committed may lack rows that this one has.
		a.id = source.UniqueID("table")
		return false, nil
	case !b.InDatabase:
		a.identity.Settings = store.Tag(f.SelectingSettings()...)
	}
	if b.ID == "" {
		a.identity.Place = store.Tag(places(f, b.Paths)...)
	}
	return a.decide(ctx)
}

// version is the snapshot's, in the flow's type and zone.
func (a *attempt) version() (value.Value, error) {
	job, f, given := a.run.job, a.run.flow(), a.batch.Version
	if job.Quarantined { // it is one that the flow has stored
		return given.As(f.Version)
	}
	// A mistyped year would stay current, whatever came after it.
	if job.At == "" && f.Version.IsMoment() && given.IsAfter(time.Now().AddDate(1, 0, 0)) {
		return value.Value{}, diag.Spec.Errorf("%s: the snapshot's version, %s, is over a year ahead",
			a.batch.Name, given).
			WithHint("correct the name; if it is meant, name the file and give the version with --at")
	}
	inUTC, err := given.In(f.VersionZone)
	if err != nil {
		return value.Value{}, err
	}
	return inUTC.As(f.Version)
}

// places gives what counts of where some files were found.
func places(f *flow.Flow, paths []string) (places []string) {
	for _, path := range paths {
		for _, field := range f.FromPath(path) {
			places = append(places, field.Name+"="+field.Value.Text)
		}
		if f.LastWins { // the same rows in a later file are news
			places = append(places, fromSpec(f.SpecPath, path))
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// fromSpec spells a path in one way, from wherever the command is given and the project is moved.
func fromSpec(spec, path string) string {
	folder, _ := filepath.Abs(filepath.Dir(spec)) // these fail only without a present folder, and then so does Rel
	absolute, _ := filepath.Abs(path)
	relative, err := filepath.Rel(folder, absolute)
	if err != nil || flow.InBucket(path) {
		return path
	}
	return filepath.ToSlash(relative)
}

// sourceName is what the ledger says the batch came from.
func (a *attempt) sourceName() string {
	name := a.batch.Name
	if parts := a.batch.Parts; len(parts) > 0 && parts[0].Location == nil {
		name = parts[0].Name
	} else if len(a.batch.Paths) > 0 {
		name = a.batch.Paths[0]
	}
	return strings.ToValidUTF8(name, "?")
}

// sameBatches picks the entries that had this batch's identity, whole or in part.
func (a *attempt) sameBatches(ctx context.Context, candidates []store.Entry) (same []store.Entry, err error) {
	id := a.identity
	for _, e := range candidates {
		then, named := store.IdentityOf(e.Content), id.Name != "" && id.Without == "" && e.Bears(id.Name)
		matches := id.Same(then) && (named || a.hasOwnID(e))
		if matches && id.Place != "" && then.Place == "" {
			matches, err = a.wasSeenBefore(ctx, e)
		}
		if matches && named && !e.IsPartial() {
			matches, err = a.hadThisVersion(ctx, e)
		}
		if err != nil {
			return nil, err
		} else if matches {
			same = append(same, e)
		} else if named && e.ID == id.Name && (!id.SameInput(then) || id.Same(then)) { // only the settings may differ
			return nil, a.idTaken(e)
		}
	}
	// Format 1 entered a file under its plain content even if source.only_table left out every row.
	if a.run.flow().Source.OnlyTable != "" && !slices.ContainsFunc(same, func(e store.Entry) bool {
		return e.Events > 0 || store.IdentityOf(e.Content).Settings != ""
	}) {
		return nil, nil
	}
	return same, nil
}

func (a *attempt) idTaken(entry store.Entry) error {
	return diag.Data.Errorf("%s: the batch id %q was given to other content, in batch %d",
		a.batch.Name, entry.ID, entry.Batch).
		WithHint("give this batch another --batch-id, or leave it out")
}

// hasOwnID reports whether an entry has the id that this batch gets without a name.
func (a *attempt) hasOwnID(e store.Entry) bool {
	id := a.identity
	switch {
	case id.Without != "":
		return e.Bears(id.ID())
	case id.Version == "":
		return id.Name == ""
	case id.Version == store.AnyVersion:
		return e.SnapshotVersion() == id.Version
	}
	return a.run.flow().SameVersion(e.SnapshotVersion(), id.Version)
}

// wasSeenBefore judges an entry from before the place counted. A file that was there by then has been applied or skipped.
func (a *attempt) wasSeenBefore(ctx context.Context, e store.Entry) (bool, error) {
	if filepath.Base(e.Source) == filepath.Base(a.sourceName()) {
		return true, nil
	}
	text, err := a.run.store().LastWithoutPlace(ctx)
	if err != nil {
		return false, err
	}
	last, err := time.Parse(time.RFC3339, text)
	return !a.batch.Written.IsZero() && a.batch.Written.Before(last), err
}

// hadThisVersion judges an entry with the batch's name, which does not tell its version.
// A table that is read without --at has a new version each time, and its name then stands for the first.
func (a *attempt) hadThisVersion(ctx context.Context, e store.Entry) (bool, error) {
	r := a.run
	if a.summary.Version == "" || a.batch.InDatabase && r.job.At == "" {
		return true, nil
	}
	if undone, err := r.isUndone(ctx, e.Batch); undone || err != nil {
		return undone, err
	}
	_, known, err := a.holder(ctx)
	return known, err
}

// freeID is the identity's id, or the first of its repeats that no load has finished or that an undo has ended.
func (a *attempt) freeID(candidates []store.Entry, undos store.Undos) string {
	taken := map[string]bool{}
	for _, e := range candidates {
		load, isSlice := e.Load()
		ours := a.identity.Same(store.IdentityOf(e.Content))
		taken[load] = taken[load] || !isSlice || undos.Of(e.Batch) > 0 || !ours && a.identity.Name == ""
	}
	id := a.identity.ID()
	for n := 2; taken[id]; n++ {
		id = fmt.Sprintf("%s+%d", a.identity.ID(), n)
	}
	return id
}
