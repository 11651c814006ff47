package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/command/quarantine"
	"github.com/scd2c/scd2c/internal/command/redact"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/state/store"
)

// attempt is one batch on its way in. It outlives a lost connection.
type attempt struct {
	run     *run
	batch   *source.Batch
	summary Summary

	content   string // the digest of the input; known for objects once they are fetched, and for a table once it is read
	identity  store.Identity
	id        string
	repeats   *store.Entry  // the batch with its identity that stands, if it is tried all the same
	replaced  bool          // another snapshot has taken that one's place
	queue     source.Queue  // the batches that it may take in
	members   []string      // of the files that it has taken in, and its own
	stage     *engine.Stage // the decoded rows, once they are all there
	rows      int64
	viewed    bool   // the database reads the file by itself, anew for each statement
	feed      *feed  // nil unless rows were decoded
	feedTable string // the table that the batch's change-capture messages name
	feedLog   string // what is known of their log, with this batch
	contexts  quarantine.Contexts
	spellings spellings
	newStamp  bool // it was downloaded, and its stamp is not stored
	onDisk    bool // its work tables did not fit in memory
	// sent is set once a COMMIT has gone out: a ledger row found after that is this run's own.
	sent bool
}

func (r *run) newAttempt(b *source.Batch) *attempt {
	return &attempt{run: r, batch: b, content: b.Content}
}

func (a *attempt) close() {
	a.closeFeed()
	if a.stage != nil {
		a.stage.Close()
	}
}

// errNothingNew ends a poll of a table that has no new rows, without a batch.
var errNothingNew = errors.New("nothing new")

func (r *run) apply(ctx context.Context, b *source.Batch) error {
	defer b.Close()
	if err := refuseSecretInPath(r.session.Spec, b.Paths); err != nil {
		return err
	}
	began := time.Now()
	a := r.newAttempt(b)
	defer a.close()
	a.queue = b.Queue
	if b.InDatabase && r.keepsFailure { // this read takes the place of the refused one; a file is not read again
		r.keepsFailure, r.failureCleared = false, false
	}
	switch err := r.retrying(ctx, func() error { return a.try(ctx) }); {
	case r.job.Follow && errors.Is(err, errNothingNew):
		r.monitor.Behind(false)
		r.succeeded(ctx)
		return nil
	case r.job.Follow && errors.Is(err, source.ErrChanged):
		return nil // a file that is still changing is reported again
	case errors.Is(err, errNothingNew), errors.Is(err, errNoColumns):
		a.summary.Outcome = r.committer.mode().outcome
	case r.holdsUpNothing(err):
		a.refuse(ctx, a.locate(err))
		return nil
	case err != nil:
		return BatchError{a.locate(err), b.Name}
	}
	a.summary.Source, a.summary.Seconds = b.Name, time.Since(began).Round(time.Microsecond).Seconds()
	if err := r.committer.applied(ctx, r, b, a.summary); err != nil {
		return err
	}
	err := a.rememberStamp(ctx)
	if r.job.Report != nil {
		r.job.Report(a.summary)
	}
	return err
}

// attemptOnce applies a batch without a retry or a report, and leaves it open.
func (r *run) attemptOnce(ctx context.Context, b *source.Batch) error {
	a := r.newAttempt(b)
	defer a.close()
	return a.try(ctx)
}

// locate starts a refusal with the locations of the rows at fault.
func (a *attempt) locate(err error) error {
	refusal, refused := errors.AsType[*engine.Refusal](err)
	if !refused || a.batch.InDatabase {
		return err
	}
	var locations []string
	for _, arrival := range slices.Sorted(slices.Values(refusal.Arrivals)) {
		if part, line := program.LocationOf(arrival); line > 0 {
			locations = append(locations, a.batch.Location(part, line))
		}
	}
	return fmt.Errorf("%s: %w", cmp.Or(strings.Join(slices.Compact(locations), " and "), a.batch.Name), refusal)
}

func (a *attempt) try(ctx context.Context) error {
	r, b := a.run, a.batch
	if done, err := a.fetch(ctx); err != nil || done {
		return err
	}
	if r.untried {
		if done, err := a.tryNewColumns(ctx); err != nil || done {
			return err
		}
		r.untried = false
	}
	if err := r.fit(ctx, b); err != nil {
		return err
	}
	if done, err := a.findOwnCommit(ctx); err != nil || done {
		return err
	}
	if !b.InDatabase {
		if done, err := a.prepareFiles(ctx); err != nil {
			return err
		} else if done {
			return a.passOver(ctx)
		}
	}
	err := a.load(ctx)
	if errors.Is(err, record.ErrUnknownColumn) && r.flow().OnNewColumn == flow.AddNewColumns && r.committer.mode().evolves {
		err = r.addColumns(ctx, b)
		if err == nil {
			err = a.load(ctx)
		}
	}
	if err == nil {
		err = a.loadDoubts(ctx)
	}
	if err != nil {
		return err
	}
	if b.InDatabase {
		if done, err := a.identify(ctx); err != nil || done {
			return err
		}
	}
	if err := a.checkTextSequence(ctx); err != nil {
		return err
	}
	if err := a.spellings.prepare(ctx, r); err != nil {
		return err
	}
	err = a.commitAllowed(ctx)
	if errors.Is(err, engine.ErrNoMemory) && a.inMemory() {
		a.onDisk = true
		err = a.commitAllowed(ctx)
	}
	if err != nil && r.session.Conn != nil && r.session.Conn.CommitCameToNothing() {
		a.sent = false
	}
	if err != nil && a.viewed {
		err = cmp.Or(b.CheckUnchanged(), err) // a file that is half written gives all kinds of error
	}
	if _, tooMany := errors.AsType[*tooManyDeletes](err); tooMany {
		return fmt.Errorf("%s: %w", b.Name, err)
	} else if errors.Is(err, errNothingNew) && a.repeats != nil {
		a.skip(*a.repeats)
		return nil
	} else if errors.Is(err, errNothingNew) {
		a.summary = Summary{}
	}
	if _, refused := errors.AsType[*engine.Refusal](err); err != nil && !refused {
		err = fmt.Errorf("applying %s to %s: %w", b.Name, r.flow().Target, redact.EngineError(err, r.secrets(r.flow())))
	}
	return err
}

// findOwnCommit reports whether a COMMIT that got no answer went through.
func (a *attempt) findOwnCommit(ctx context.Context) (bool, error) {
	if !a.sent {
		return false, nil
	}
	entry, err := a.run.store().FindBatch(ctx, a.id)
	if err != nil {
		return false, err
	}
	if entry == nil || entry.Content != a.identity.Content() {
		a.sent = false
		return false, nil
	}
	a.summary.add(entry)
	a.committed()
	return true, nil
}

// prepareFiles settles which files the batch has, and reports whether the flow is done with them.
func (a *attempt) prepareFiles(ctx context.Context) (done bool, err error) {
	if live := a.run.live; live != nil { // what the flow leaves out, a recomputation must too
		lookup := live.newAttempt(a.batch)
		if done, _ := lookup.identifyFiles(ctx); done && (lookup.summary.Undone || lookup.replaced) {
			a.run.session.Notef("%s is left out, since batch %d was undone or replaced", a.batch.Name, lookup.summary.Batch)
			a.summary = lookup.summary
			return true, nil
		}
	}
	done, err = a.identifyFiles(ctx)
	if done && a.replaced && len(a.run.job.Files) > 0 {
		a.run.session.Notef("another snapshot has replaced %s; --replace puts it back", a.batch.Name)
	}
	if done || err != nil {
		return done, err
	}
	merged, err := a.takeInSameVersions(ctx)
	if merged {
		done, err = a.identify(ctx)
	}
	if done || err != nil {
		return done, err
	}
	return false, a.noteMembers(ctx)
}

func (r *run) flow() *flow.Flow { return r.tables.layout.Flow }

// secrets names the columns that the spec or the stored flow keeps secret.
func (r *run) secrets(f *flow.Flow) []string { return append(r.session.Spec.Secrets(), f.Secrets()...) }

// positions are those that the batch's last transaction stores.
func (a *attempt) positions() []source.Position {
	if a.run.onlyTableUnproven() && a.rows == 0 { // if the name is wrong, a topic must be read again
		return nil
	}
	return []source.Position{{Name: store.FeedTable, Value: a.feedTable}, {Name: store.FeedLog, Value: a.feedLog}, a.batch.Position}
}

func (a *attempt) movePositions(ctx context.Context) error {
	for _, p := range a.positions() {
		if err := a.run.movePosition(ctx, p); err != nil {
			return err
		}
	}
	return a.spellings.save(ctx, a.run)
}

func (a *attempt) notePositions() {
	for _, p := range a.positions() {
		a.run.positions[p.Name] = cmp.Or(p.Value, a.run.positions[p.Name])
	}
}

// passOver moves the source's position past a batch that was skipped, as one can be after --from-start.
func (a *attempt) passOver(ctx context.Context) error {
	if a.summary.Outcome != Skipped || a.batch.Position.Value == "" {
		return nil
	}
	err := a.run.committer.commit(ctx, a.run, func() error { return a.movePositions(ctx) })
	if err == nil {
		a.notePositions()
	}
	return err
}

// committed notes that the whole batch is in.
func (a *attempt) committed() {
	a.summary.Outcome, a.summary.ID = a.run.committer.mode().outcome, a.id
	a.notePositions()
}
