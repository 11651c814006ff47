package runner

import (
	"context"
	"fmt"

	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/render"
	"github.com/scd2c/scd2c/internal/value"
)

// identifyRead is identify for a table, whose content is known only once it is read.
// Each read gets an id of its own: the slices that an earlier try committed may lack rows that this one has.
func (a *application) identifyRead(ctx context.Context) (bool, error) {
	if a.id = a.BatchID; a.id == "" && !a.flow.Snapshots() {
		a.id = uniqueID("table")
	}
	return a.identify(ctx)
}

// identify gives the batch its id, and reports whether it is applied already.
func (a *application) identify(ctx context.Context) (done bool, err error) {
	if a.flow.Snapshots() && !a.sent {
		if done, err = a.identifySnapshot(ctx); done || err != nil {
			return done, err
		}
	}
	if a.id == "" {
		a.id = a.content
	}
	entry, err := a.conn.Row(ctx, a.flow.FindBatch(a.id))
	switch {
	case err != nil || entry == nil:
		return false, err
	case a.sent && entry[1].Text == a.content:
		a.summary.add(entry)
		a.committed()
	case entry[1].Text == a.content:
		var then Summary
		if then.add(entry); then.Quarantined > 0 && len(a.Files) > 0 {
			a.notef("%s had %s when it was applied; to try again after a change to the spec, give a new --batch-id", a.name, render.Counted(then.Quarantined, "bad row"))
		}
		a.summary = Summary{Outcome: Skipped, Batch: then.Batch, ID: a.id}
	default:
		return false, a.idTaken(entry)
	}
	return true, nil
}

func (a *application) idTaken(entry []value.Value) error {
	return fmt.Errorf("%s: the batch id %q was given to other content, in batch %s\nhint: give this batch another --batch-id, or leave it out", a.name, a.id, entry[0].Text)
}

// unfinished is the content recorded for a snapshot until its last slice commits.
func unfinished(content string) string { return "part of " + content[:56] }

func (a *application) identifySnapshot(ctx context.Context) (done bool, err error) {
	version, err := a.version.as(a.flow.Version)
	if err != nil {
		return false, err
	}
	a.summary.Version = version.Text
	if err := a.conn.Exec(ctx, lower.Assign(a.flow.VarVersion(), ir.Lit(version.Text, a.flow.Version))); err != nil {
		return false, err
	}
	stored, err := a.conn.Row(ctx, a.flow.SnapshotContent())
	switch {
	case err != nil:
		return false, err
	case stored == nil || stored[0].Text == unfinished(a.content):
	case stored[0].Text == a.content:
		a.summary.Outcome = Skipped
		return true, nil
	case a.table && a.At == "": // the version is this run's own, and the table changed between two tries
	case !a.Replace:
		return false, fmt.Errorf("%s: a snapshot of version %s has been applied, with other content\nhint: give --replace to put this one in its place, or another version with --at; "+
			"the parts of one snapshot must come in one call", a.name, version.Text)
	}
	if a.BatchID != "" {
		entry, err := a.conn.Row(ctx, a.flow.FindBatch(a.id))
		if entry != nil {
			err = a.idTaken(entry)
		}
		return false, err
	}
	// The same content can come back, by --replace, after another has taken its place.
	for a.id = fmt.Sprintf("snapshot %s %s", version.Text, a.content[:16]); ; a.id += "+" {
		if entry, err := a.conn.Row(ctx, a.flow.FindBatch(a.id)); entry == nil {
			return false, err
		}
	}
}
