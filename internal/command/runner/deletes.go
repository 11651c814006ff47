package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// deletion is what one snapshot does to the number of rows, over the slices so far.
type deletion struct {
	version                       string
	rows, deleted, added, changed int64
}

func (d deletion) before() int64 { return d.rows - d.added + d.deleted }

func (d deletion) String() string {
	return fmt.Sprintf("the snapshot of version %s deletes %d of the %s before it", d.version, d.deleted, render.Counted(d.before(), "row"))
}

// deletions are in the order of their versions.
type deletions []deletion

// add takes in a slice whose checks have run.
func (all *deletions) add(ctx context.Context, a *attempt, batch *program.Batch) error {
	if batch.Deletions == nil {
		return nil
	}
	columns, n := program.DeletionColumns(a.run.flow()), 0
	var d deletion
	return a.run.session.Conn.Each(ctx, batch.Deletions, ir.Tuple{columns.Version}, func() error {
		n++
		if n > len(*all) {
			*all = append(*all, deletion{version: d.version, rows: d.rows})
		}
		sum := &(*all)[n-1]
		sum.deleted, sum.added, sum.changed = sum.deleted+d.deleted, sum.added+d.added, sum.changed+d.changed
		return nil
	}, engine.Text(columns.Version, &d.version), engine.Int(columns.Rows, &d.rows), engine.Int(columns.Deleted, &d.deleted),
		engine.Int(columns.Added, &d.added), engine.Int(columns.Changed, &d.changed))
}

// tooManyDeletes refuses snapshots. It holds up no later one.
type tooManyDeletes struct {
	refused   deletions
	limit     string
	all       bool // the batch has no other
	mayBePart bool // it shares no key with the one before, and its version may be a part's number
}

func (e *tooManyDeletes) Error() string {
	lines := make([]string, len(e.refused))
	for i, d := range e.refused {
		lines[i] = d.String()
	}
	if e.mayBePart {
		return lines[0] + ", so the number in its name may be that of a part, and it is not applied\n" +
			"hint: name all parts of one snapshot in one call, with --at; if it is a snapshot of its own, run it with --allow-deletes"
	}
	return strings.Join(lines, "; ") + ", and source.max_deletes is " + e.limit + ", so that is not applied\n" +
		"hint: check that the export is whole; if it is, run it with --allow-deletes"
}

func (a *attempt) isAllowed(d deletion) bool {
	job := a.run.job
	return job.AllowDeletes || job.Quarantined || job.AllowEmpty && d.rows == 0
}

// limitsDeletes reports whether the batch can be refused for what it deletes.
func (a *attempt) limitsDeletes() bool {
	return a.run.flow().Snapshots() && !a.run.flow().Source.MaxDeletes.IsOff() && !a.run.job.AllowDeletes
}

// judge is given the deletions of the whole batch.
func (a *attempt) judge(all deletions) error {
	f := a.run.flow()
	mayRepeat := a.batch.InDatabase && a.batch.ID == "" && len(all) > 0 || a.repeats != nil && f.SeveralSnapshots()
	if mayRepeat && !slices.ContainsFunc(all, func(d deletion) bool { return d.changed > 0 }) {
		return errNothingNew
	}
	if len(all) == 1 && a.batch.Version.Bare && len(f.Scope) == 0 && a.limitsDeletes() {
		if d := all[0]; d.rows > 0 && d.deleted > 0 && d.deleted == d.before() && !a.isAllowed(d) {
			return &tooManyDeletes{refused: all, all: true, mayBePart: true}
		}
	}
	refused := slices.DeleteFunc(slices.Clone(all), func(d deletion) bool {
		return a.isAllowed(d) || !f.Source.MaxDeletes.IsExceededBy(d.deleted, d.before())
	})
	if len(refused) == 0 {
		return nil
	}
	return &tooManyDeletes{refused: refused, limit: f.Source.MaxDeletes.String(), all: len(refused) == len(all)}
}

// warnOfDeletes is for a table so small that losing most of it may well be true.
func (a *attempt) warnOfDeletes(all deletions) {
	for _, d := range all {
		if !a.run.flow().Source.MaxDeletes.Set && !a.isAllowed(d) && 2*d.deleted > d.before() {
			a.run.warnings.warn(fmt.Sprintf("%s: %s\nhint: if the export was cut short, scd2c undo takes it back; source.max_deletes refuses such a snapshot", a.batch.Name, d))
		}
	}
}

// Leaving out a snapshot gives the next another before it. After a real mass delete each is refused in turn, so the tries must end.
const mostTriesWithout = 5

// commitAllowed is commit, but leaves out the versions that delete too much, and notes them.
func (a *attempt) commitAllowed(ctx context.Context) error {
	defer a.run.tables.leaveOut(nil)
	var refusal *tooManyDeletes
	for try := 1; ; try++ {
		err := a.commitWithout(ctx, refusal)
		more, isRefused := errors.AsType[*tooManyDeletes](err)
		if !isRefused {
			if refusal != nil && (err == nil || errors.Is(err, errNothingNew)) {
				a.refuse(ctx, fmt.Errorf("%s: %w", a.batch.Name, refusal))
			}
			return err
		}
		if refusal != nil {
			more.refused = append(refusal.refused, more.refused...)
		}
		refusal = more
		if !a.run.committer.mode().permanent || refusal.all {
			return refusal
		} else if try == mostTriesWithout {
			return fmt.Errorf("none of the batch is applied, since one snapshot after another deletes too much: %w", refusal)
		}
	}
}

// commitWithout gives what is left of the input an id of its own, even under --batch-id.
// The whole then does not count as applied, and the next run refuses it again.
func (a *attempt) commitWithout(ctx context.Context, refusal *tooManyDeletes) error {
	if refusal == nil {
		return a.commit(ctx)
	}
	var versions []string
	for _, d := range refusal.refused {
		versions = append(versions, d.version)
	}
	a.run.tables.leaveOut(versions)
	a.identity.Without = fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(versions, ","))))
	if done, err := a.decide(ctx); done || err != nil {
		return err
	}
	return a.commit(ctx)
}

func (t *tables) leaveOut(versions []string) {
	if len(versions)+len(t.options.LeftOut) > 0 {
		t.options.LeftOut = versions
		clear(t.batches)
	}
}

// holdsUpNothing reports whether the run goes on after a batch has failed like this. A dry run cannot take back a part of its transaction.
func (r *run) holdsUpNothing(err error) bool {
	if _, tooMany := errors.AsType[*tooManyDeletes](err); tooMany {
		return r.committer.mode().permanent
	}
	refusal, isRefusal := errors.AsType[*engine.Refusal](err)
	return isRefusal && diag.From(refusal).Message == program.EmptySnapshot && r.committer.mode().permanent
}

// refuse notes a failure that the run goes on after. It fails in the end, unless it follows.
func (a *attempt) refuse(ctx context.Context, err error) {
	r, failure := a.run, BatchError{err, a.batch.Name}
	if !r.job.Follow {
		r.refused = append(r.refused, failure)
		return
	}
	r.session.Notef("%v", err)
	r.monitor.Refused()
	r.remember(ctx, failure)
	r.keepsFailure = true
}
