package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/command/load"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// attempt is one batch on its way in. It outlives a lost connection.
type attempt struct {
	lookup  // the run, the batch, and what the ledger says of it
	input   *load.Input
	summary Summary

	queue    source.Queue // the batches that it may take in
	members  []string     // of the files that it has taken in, and its own
	newStamp bool         // it was downloaded, and its stamp is not stored
	onDisk   bool         // its work tables did not fit in memory

	leftOut    deletions // the snapshots that delete too much
	allLeftOut bool
	// sent is set once a COMMIT has gone out: a ledger row found after that is this run's own.
	sent bool
}

func (r *run) newAttempt(b *source.Batch) *attempt {
	return &attempt{lookup: lookup{run: r, batch: b}, input: r.loader.NewInput(b)}
}

// apply applies or skips a batch, reports it, and closes it.
func (r *run) apply(ctx context.Context, b *source.Batch) error {
	defer b.Close()
	if r.session.Spec.IsJoined() {
		return r.refresh(ctx, b)
	} else if b.OnlyPosition {
		return r.advance(ctx, b)
	}
	if err := refuseSecretInPath(r.session.Spec, b.Paths); err != nil {
		return err
	}
	began, a := time.Now(), r.newAttempt(b)
	defer a.input.Close()
	a.queue = b.Queue
	if b.InDatabase && r.keepsFailure { // this read takes the place of the refused one; a file is not read again
		r.keepsFailure, r.failureCleared = false, false
	}
	switch err := r.retrying(ctx, func() error { return a.try(ctx) }); {
	case r.job.Follow && errors.Is(err, load.ErrNothingNew):
		r.caughtUp(ctx)
		return nil
	case r.job.Follow && errors.Is(err, source.ErrChanged):
		return nil // a file that is still changing is reported again
	case errors.Is(err, load.ErrNothingNew), errors.Is(err, errNoColumns):
		a.summary = Summary{Outcome: r.outcome()}
	case r.mode == durable && isRefusedSnapshot(err): // a dry run cannot take back some of its transaction
		a.refuse(ctx, a.locate(err))
		return nil
	case err != nil:
		return BatchError{a.locate(err), b.Name}
	}
	a.summary = *cmp.Or(a.skipped, &a.summary)
	a.summary.Source, a.summary.Seconds = b.Name, time.Since(began).Round(time.Microsecond).Seconds()
	b.Events = a.summary.Events
	switch r.mode {
	case durable:
		r.afterCommit(ctx, a.summary)
		if b.Position != "" && b.Position == r.loader.Position() { // else it was withheld, and must be read again
			r.source.Committed(ctx, b.Position)
		}
	case dryRun:
		if err := r.keepTried(b, a.summary); err != nil {
			return err
		}
	}
	err := a.rememberStamp(ctx)
	if r.job.Report != nil {
		r.job.Report(a.summary)
	}
	return err
}

// advance stores a position that no row comes with.
func (r *run) advance(ctx context.Context, b *source.Batch) error {
	if r.mode != durable {
		return nil
	}
	a := r.newAttempt(b)
	if err := r.retrying(ctx, func() error { return a.savePosition(ctx) }); err != nil {
		return err
	}
	r.source.Committed(ctx, b.Position)
	r.caughtUp(ctx)
	return nil
}

// tryOnce applies a batch without a retry or a report, and leaves it open.
func (r *run) tryOnce(ctx context.Context, b *source.Batch) error {
	a := r.newAttempt(b)
	defer a.input.Close()
	return a.try(ctx)
}

// try takes the batch through each step, until one skips it or finds it committed.
func (a *attempt) try(ctx context.Context) error {
	a.skipped = nil
	for _, step := range []func(context.Context) error{
		a.fetch, a.tryNewColumns, a.fit, a.findOwnCommit, a.lookUpParts, a.load, a.input.Prepare,
	} {
		if err := step(ctx); err != nil || a.skipped != nil || a.summary.Outcome != "" {
			return a.withoutSecrets(err)
		}
	}
	err := a.commitAllowed(ctx)
	if errors.Is(err, engine.ErrNoMemory) && a.inMemory() {
		a.onDisk = true
		err = a.commitAllowed(ctx)
	}
	if err == nil {
		return nil
	}
	if conn := a.session.Conn; conn != nil && conn.CommitCameToNothing() {
		a.sent = false
	}
	if a.input.Viewed {
		err = cmp.Or(a.batch.CheckUnchanged(), err) // a file that is half written gives all kinds of error
	}
	switch _, refused := errors.AsType[*engine.Refusal](err); {
	case refused:
		return err
	case errors.Is(err, errTooManyDeletes):
		return fmt.Errorf("%s: %w", a.batch.Name, err)
	case errors.Is(err, load.ErrNothingNew) && a.repeats != nil:
		a.skip(*a.repeats)
		return nil
	}
	return fmt.Errorf("applying %s to %s: %w", a.batch.Name, a.flow().Target, a.withoutSecrets(err))
}

// withoutSecrets hides the values that an error quotes, if any of them may be a secret. A refusal's SQL reads none.
func (a *attempt) withoutSecrets(err error) error {
	_, refused := errors.AsType[*engine.Refusal](err)
	hasSecrets := len(a.session.Spec.Secrets()) > 0 || a.loader.Layout != nil && a.flow().HasSecrets()
	if err == nil || refused || !hasSecrets {
		return err
	}
	return diag.From(err).WithoutValues()
}

// findOwnCommit asks whether a COMMIT that got no answer went through.
func (a *attempt) findOwnCommit(ctx context.Context) error {
	if !a.sent {
		return nil
	}
	entry, err := a.store().FindBatch(ctx, a.id)
	if err != nil {
		return err
	}
	a.sent = entry != nil && entry.Content == a.identity.Content()
	if a.sent {
		a.summary.add(entry)
		a.committed()
	}
	return nil
}

// lookUpParts settles which files the batch has, and whether it is skipped.
func (a *attempt) lookUpParts(ctx context.Context) (err error) {
	b := a.batch
	if a.mode == durable {
		a.session.Conn.Foresee(program.NextBatch(a.loader.Layout.Meta.Ledger))
	}
	if b.InDatabase {
		return nil
	}
	if a.live != nil { // what the flow leaves out, a recomputation must too
		if l, _ := a.live.lookUpFile(ctx, b, b.Content); l.skipped != nil && (l.skipped.Undone || l.replaced) {
			a.session.Notef("%s is left out, since batch %d was undone or replaced", b.Name, l.skipped.Batch)
			a.skipped = l.skipped
			return nil
		}
	}
	a.lookup, err = a.lookUpFile(ctx, b, b.Content)
	if a.skipped != nil && a.replaced && len(a.job.Files) > 0 {
		a.session.Notef("another snapshot has replaced %s; --replace puts it back", b.Name)
	}
	if err == nil && a.skipped == nil {
		err = a.mergeSameVersions(ctx)
	}
	if err != nil || a.skipped == nil || b.Position == "" {
		return err
	}
	return a.savePosition(ctx) // it moves past a batch that is skipped, as one can be after --from-start
}

func (a *attempt) savePosition(ctx context.Context) error {
	if err := a.transaction(ctx, func() error { return a.input.Save(ctx) }); err != nil {
		return err
	}
	a.input.Committed()
	return nil
}

// load fills the input table. Only then has a table a content, by which it may be skipped.
func (a *attempt) load(ctx context.Context) error {
	if err := a.offerSift(ctx); err != nil {
		return err
	}
	err := a.loadOnce(ctx)
	if errors.Is(err, load.ErrSifted) {
		a.loader.Options.Sift = false
		err = a.loadOnce(ctx)
	}
	return err
}

// offerSift lets the read of a table compare it with the target, as that was at the snapshot's version.
func (a *attempt) offerSift(ctx context.Context) error {
	f := a.flow()
	a.loader.Options.Sift = a.batch.InDatabase && f.Snapshots() && !f.SeveralSnapshots() && !a.job.Quarantined &&
		a.mode == durable && a.session.State.HasBatches() && a.transactionRows() == 0 &&
		a.session.Conn.Capabilities().WritesInQueries
	if !a.loader.Options.Sift {
		return nil
	}
	version, err := a.version()
	if err != nil {
		return err
	}
	return a.session.Conn.Assign(ctx, ir.Assign(program.Version(f), ir.Lit(version.Text, f.Version)))
}

func (a *attempt) loadOnce(ctx context.Context) error {
	err := a.input.Load(ctx, a.id)
	if errors.Is(err, record.ErrUnknownColumn) && a.flow().OnNewColumn == flow.AddNewColumns && a.mode != scratch {
		if err := a.addColumns(ctx, a.batch); err != nil {
			return err
		}
		err = a.input.Load(ctx, a.id)
	}
	if err == nil && a.batch.InDatabase {
		a.lookup, err = a.lookUp(ctx, a.batch, a.batch.Content)
	}
	return err
}

// committed notes that the whole batch is in.
func (a *attempt) committed() {
	a.summary.Outcome, a.summary.ID = a.outcome(), a.id
	a.input.Committed()
}

// locate starts a refusal with the locations of the rows at fault.
func (a *attempt) locate(err error) error {
	refusal, refused := errors.AsType[*engine.Refusal](err)
	if !refused || a.batch.InDatabase {
		return err
	}
	var locations []string
	var first diag.Place
	for _, arrival := range slices.Sorted(slices.Values(refusal.Arrivals)) {
		if part, line := program.LocationOf(arrival); line > 0 {
			locations = append(locations, a.batch.Location(part, line))
			first = cmp.Or(first, a.batch.Parts[part].At(line))
		}
	}
	where := cmp.Or(strings.Join(slices.Compact(locations), " and "), a.batch.Name)
	return diag.Data.Errorf("%s: %w", where, refusal).Naming(first)
}

// refuseSecretInPath keeps a secret out of the ledger and the messages, which name each file. So it names none itself.
func refuseSecretInPath(s *spec.Spec, paths []string) error {
	for _, secret := range s.Secrets() {
		holds := func(field flow.PathField) bool { return s.Settings.Source.Mappings.Of(secret).Reads(field.Name) }
		if slices.ContainsFunc(paths, func(p string) bool { return slices.ContainsFunc(flow.PathFields(p), holds) }) {
			return diag.Data.Errorf("the secret %q is in the path of a file, and paths are stored and printed", secret).
				WithHint("have it only inside the files; or, if it may be seen there, move it from secret to except")
		}
	}
	return nil
}
