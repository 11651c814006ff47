package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
)

// application is one batch on its way in. It outlives a lost connection.
type application struct {
	*run
	*batch
	summary Summary
	staged  *staged
	rows    int64
	// sent is set once a COMMIT has gone out: a ledger row found after that is this run's own.
	sent bool
}

// errNothingNew ends a poll of a table that has no new rows, without a batch.
var errNothingNew = errors.New("nothing new")

func (u *run) apply(ctx context.Context, b *batch) error {
	defer b.close()
	began := time.Now()
	a := &application{run: u, batch: b}
	err := u.awaitFiles(ctx, b)
	if err == nil {
		err = u.retrying(ctx, func() error { return a.attempt(ctx) })
	}
	switch {
	case u.Follow && (errors.Is(err, errNothingNew) || errors.Is(err, errChanged) || errors.Is(err, fs.ErrNotExist) && len(b.paths) > 0):
		return nil // a file that is still changing is reported again
	case errors.Is(err, errNothingNew), errors.Is(err, errNoColumns):
		a.summary.Outcome = a.outcome()
	case err != nil:
		return a.locate(err)
	case a.summary.Outcome == Tried:
		if err := u.keepTried(b); err != nil {
			return err
		}
	}
	if u.courier != nil {
		u.courier.Wake()
	}
	a.summary.Source, a.summary.Seconds = b.name, time.Since(began).Round(time.Microsecond).Seconds()
	if b.after != nil {
		b.after(a.summary)
	}
	u.Report(a.summary)
	return nil
}

func (a *application) outcome() Outcome {
	if a.DryRun {
		return Tried
	}
	return Applied
}

// locate starts a refusal with the places of the rows at fault.
func (a *application) locate(err error) error {
	refusal, refused := errors.AsType[*engine.Refusal](err)
	if !refused || a.table {
		return err
	}
	var places []string
	for _, arrival := range slices.Sorted(slices.Values(refusal.Arrivals)) {
		if part, line := lower.PlaceOf(arrival); line > 0 {
			places = append(places, placeIn(a.sources[part], line))
		}
	}
	if len(places) == 0 {
		places = []string{a.name}
	}
	return fmt.Errorf("%s: %w", strings.Join(slices.Compact(places), " and "), refusal)
}

func (a *application) attempt(ctx context.Context) error {
	if a.unproven {
		if done, err := a.prove(ctx); err != nil || done {
			return err
		}
		a.unproven = false
	}
	if a.flow == nil {
		if err := a.resume(ctx); err != nil {
			return err
		}
	}
	if err := a.fit(ctx, a.batch); err != nil {
		return err
	}
	if !a.table || a.sent {
		if done, err := a.identify(ctx); err != nil {
			return err
		} else if done {
			return a.passOver(ctx)
		}
	}
	a.sent = false
	err := a.fill(ctx)
	if _, unknown := errors.AsType[*format.UnknownColumnsError](err); unknown && a.flow.OnNewColumn == flow.AddNewColumns && a.access != reading {
		if err = a.addColumns(ctx, a.batch); err == nil {
			err = a.fill(ctx)
		}
	}
	if err != nil {
		return err
	}
	if a.table {
		if done, err := a.identifyRead(ctx); err != nil || done {
			return err
		}
	}
	if err := a.commit(ctx); err != nil {
		if _, refused := errors.AsType[*engine.Refusal](err); !refused {
			err = fmt.Errorf("applying %s to %s: %w", a.name, a.flow.Target, err)
		}
		return err
	}
	return nil
}

// fill loads the input table.
func (a *application) fill(ctx context.Context) (err error) {
	if err := a.conn.Exec(ctx, ir.Create{Table: a.flow.Input()}); err != nil {
		return err
	}
	if a.table {
		return a.readTable(ctx)
	}
	if a.rows, err = a.viewParquet(ctx, a.batch); err != nil || a.rows >= 0 {
		return err
	}
	if a.staged == nil {
		if a.staged, err = a.stage(ctx, a.batch); err != nil {
			return err
		}
	}
	a.rows = a.staged.Rows
	a.progress(a.batch, "loading", 0, 0)
	return a.conn.Load(ctx, a.staged.Stage)
}

func (a *application) readTable(ctx context.Context) error {
	p, err := a.plansFor(false)
	if err != nil {
		return err
	}
	if err := a.checkTable(ctx, a.batch); err != nil {
		return err
	}
	if !a.Follow || a.flow.Seen == nil { // most polls find nothing, and are no work to show
		a.progress(a.batch, "reading", 0, 0)
	}
	if err := a.conn.Run(ctx, p.read, nil); err != nil {
		return err
	}
	read, err := a.conn.Row(ctx, a.flow.InputDigest(a.BatchID != "" || a.flow.Snapshots()))
	if err != nil {
		return err
	}
	if a.rows, a.content = engine.Integer(read[0]), read[1].Text; a.rows > 0 || a.flow.Seen == nil {
		return nil
	}
	if !a.DryRun {
		err = a.transact(ctx, p.advance)
	}
	return cmp.Or(err, errNothingNew)
}

// committed notes that the whole batch is in.
func (a *application) committed() {
	a.summary.Outcome, a.summary.ID = a.outcome(), a.id
	if a.DryRun {
		a.dry.lastBatch = a.summary.Batch
		return
	}
	a.lastBatch = a.summary.Batch
	if a.batch.position != "" {
		a.run.position = a.batch.position
	}
	if a.staged != nil {
		a.feedTable = a.staged.feedTable
	}
}
