package runner

import (
	"cmp"
	"context"
	"fmt"

	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/render"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/store"
)

// identifyRead is identify for a table, whose content is known only once it is read.
// Each read gets an id of its own: the slices that an earlier try committed may lack rows that this one has.
func (a *attempt) identifyRead(ctx context.Context) (bool, error) {
	if a.id = a.batch.ID; a.id == "" && !a.run.flow().Snapshots() {
		a.id = source.UniqueID("table")
	}
	return a.identify(ctx)
}

// identify gives the batch its id, and reports whether it is applied already.
func (a *attempt) identify(ctx context.Context) (done bool, err error) {
	r := a.run
	if r.flow().Snapshots() && !a.sent {
		if done, err = a.identifySnapshot(ctx); done || err != nil {
			return done, err
		}
	}
	a.id = cmp.Or(a.id, a.content)
	entry, err := a.findEntry(ctx)
	switch {
	case entry == nil:
		return false, err
	case entry.Content != a.content:
		return false, a.idTaken(entry)
	case a.sent:
		a.summary.add(entry)
		a.committed()
	default:
		if entry.Quarantined > 0 && len(r.job.Files) > 0 {
			r.session.Notef("%s had %s when it was applied; to try again after a change to the spec, give a new --batch-id", a.batch.Name, render.Counted(entry.Quarantined, "bad row"))
		}
		a.summary = Summary{Outcome: Skipped, Batch: entry.Batch, ID: a.id}
	}
	return true, nil
}

func (a *attempt) idTaken(entry *store.Entry) error {
	return fmt.Errorf("%s: the batch id %q was given to other content, in batch %d\nhint: give this batch another --batch-id, or leave it out", a.batch.Name, a.id, entry.Batch)
}

// unfinished is the content recorded for a snapshot until its last slice commits.
func unfinished(content string) string { return "part of " + content[:56] }

func (a *attempt) snapshotID() string {
	return fmt.Sprintf("snapshot %s %s", a.summary.Version, a.content[:16])
}

func (a *attempt) identifySnapshot(ctx context.Context) (done bool, err error) {
	r, f := a.run, a.run.flow()
	version, err := a.batch.Version.As(f.Version)
	if err != nil {
		return false, err
	}
	a.summary.Version = version.Text
	stored, known, err := r.store().SnapshotContent(ctx, r.tables.layout, ir.Lit(version.Text, f.Version))
	switch {
	case err != nil:
		return false, err
	case !known || stored == unfinished(a.content):
	case stored == a.content:
		a.summary.Outcome = Skipped
		return true, nil
	case a.batch.InDatabase && r.job.At == "": // the version is this run's own, and the table changed between two tries
	case !r.job.Replace:
		return false, fmt.Errorf("%s: a snapshot of version %s has been applied, with other content\nhint: give --replace to put this one in its place, or another version with --at; "+
			"the parts of one snapshot must come in one call", a.batch.Name, version.Text)
	}
	if a.batch.ID != "" {
		entry, err := r.store().FindBatch(ctx, a.id)
		if entry != nil {
			err = a.idTaken(entry)
		}
		return false, err
	}
	// The same content can come back, by --replace, after another has taken its place.
	for a.id = a.snapshotID(); ; a.id += "+" {
		if entry, err := r.store().FindBatch(ctx, a.id); entry == nil {
			return false, err
		}
	}
}
