package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/command/load"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// errTooManyDeletes ends the message of a snapshot that is refused for them.
var errTooManyDeletes = errors.New("is not applied")

// deletion is what one snapshot does to the number of rows, over the slices so far.
type deletion struct {
	version                       string
	rows, deleted, added, changed int64
}

func (d deletion) before() int64 { return d.rows - d.added + d.deleted }

func (d deletion) String() string {
	return fmt.Sprintf("the snapshot of version %s deletes %d of the %s before it",
		d.version, d.deleted, render.Counted(d.before(), "row"))
}

// deletions are in the order of their versions.
type deletions []deletion

// add takes in a slice whose checks have run.
func (all *deletions) add(ctx context.Context, s slicing) error {
	if s.steps.Deletions == nil {
		return nil
	}
	c, n := program.DeletionColumns(s.flow()), 0
	var d deletion
	return s.session.Conn.Each(ctx, s.steps.Deletions, ir.Tuple{c.Version}, func() error {
		n++
		if n > len(*all) {
			*all = append(*all, deletion{version: d.version, rows: d.rows})
		}
		sum := &(*all)[n-1]
		sum.deleted, sum.added, sum.changed = sum.deleted+d.deleted, sum.added+d.added, sum.changed+d.changed
		return nil
	}, engine.Text(c.Version, &d.version), engine.Int(c.Rows, &d.rows), engine.Int(c.Deleted, &d.deleted),
		engine.Int(c.Added, &d.added), engine.Int(c.Changed, &d.changed))
}

func (j *Job) allows(d deletion) bool {
	return j.AllowDeletes || j.Quarantined || j.AllowEmpty && d.rows == 0
}

// limitsDeletes reports whether a batch can be refused for what it deletes.
func (r *run) limitsDeletes() bool {
	return r.flow().Snapshots() && !r.flow().Source.MaxDeletes.IsOff() && !r.job.AllowDeletes
}

// judge is given the deletions of the whole batch. It adds those that it refuses to leftOut.
func (a *attempt) judge(all deletions) error {
	b, f := a.batch, a.flow()
	mayRepeat := b.InDatabase && b.ID == "" && len(all) > 0 || a.repeats != nil && f.SeveralSnapshots()
	if mayRepeat && !slices.ContainsFunc(all, func(d deletion) bool { return d.changed > 0 }) {
		return load.ErrNothingNew
	}
	if len(all) == 1 && b.Version.Bare && len(f.Scope) == 0 && a.limitsDeletes() {
		if d := all[0]; d.rows > 0 && d.deleted > 0 && d.deleted == d.before() && !a.job.allows(d) {
			a.allLeftOut = true
			return diag.Data.Errorf("%s, so the number in its name may be that of a part, and it %w",
				d, errTooManyDeletes).
				WithHint("name all parts of one snapshot in one call, with --at; " +
					"if it is a snapshot of its own, run it with --allow-deletes")
		}
	}
	refused := slices.DeleteFunc(slices.Clone(all), func(d deletion) bool {
		return a.job.allows(d) || !f.Source.MaxDeletes.IsExceededBy(d.deleted, d.before())
	})
	if len(refused) == 0 {
		return nil
	}
	a.leftOut, a.allLeftOut = append(a.leftOut, refused...), len(refused) == len(all)
	var lines []string
	for _, d := range a.leftOut {
		lines = append(lines, d.String())
	}
	return diag.Data.Errorf("%s, and source.max_deletes is %s, so that %w",
		strings.Join(lines, "; "), f.Source.MaxDeletes, errTooManyDeletes).
		WithHint("check that the export is whole; if it is, run it with --allow-deletes")
}

// warnOfDeletes is for a table so small that losing most of it may well be true.
func (a *attempt) warnOfDeletes(all deletions) {
	for _, d := range all {
		if !a.flow().Source.MaxDeletes.Set && !a.job.allows(d) && 2*d.deleted > d.before() {
			a.warn(diag.Data.Errorf("%s: %s", a.batch.Name, d).WithHint("if the export was cut short, " +
				"scd2c undo takes it back; source.max_deletes refuses such a snapshot"))
		}
	}
}

// Leaving out a snapshot gives the next another before it.
// After a real mass delete one after another is refused, so the tries must end.
const mostTriesWithout = 5

// commitAllowed is commit, but leaves out the versions that delete too much, and notes them.
func (a *attempt) commitAllowed(ctx context.Context) error {
	defer func() { a.loader.Options.LeftOut = nil }()
	a.leftOut = nil
	err := a.commit(ctx)
	for try := 1; errors.Is(err, errTooManyDeletes) && a.mode == durable && !a.allLeftOut; try++ {
		if try == mostTriesWithout {
			return fmt.Errorf("none of the batch is applied, since one snapshot after another deletes too much: %w",
				err)
		}
		refusal := err
		err = a.commitWithout(ctx)
		if err == nil || errors.Is(err, load.ErrNothingNew) {
			a.refuse(ctx, fmt.Errorf("%s: %w", a.batch.Name, refusal))
		}
	}
	return err
}

// commitWithout gives what is left of the input an id of its own, even under --batch-id.
// The whole then does not count as applied, and the next run refuses it again.
func (a *attempt) commitWithout(ctx context.Context) error {
	var versions []string
	for _, d := range a.leftOut {
		versions = append(versions, d.version)
	}
	a.loader.Options.LeftOut, a.identity = versions, a.identity.LeavingOut(versions)
	if err := a.decide(ctx); err != nil || a.skipped != nil {
		return err
	}
	return a.commit(ctx)
}

// isRefusedSnapshot reports whether a batch failed in a way that need not stop later ones.
func isRefusedSnapshot(err error) bool {
	refusal, isRefusal := errors.AsType[*engine.Refusal](err)
	return errors.Is(err, errTooManyDeletes) || isRefusal && diag.From(refusal).Message == program.EmptySnapshot
}

// refuse notes a failure that the run goes on after. It fails in the end, unless it follows.
func (a *attempt) refuse(ctx context.Context, err error) {
	failure := BatchError{err, a.batch.Name}
	if !a.job.Follow {
		a.refused = append(a.refused, failure)
		return
	}
	a.session.Notef("%v", err)
	a.monitor.Refused()
	a.remember(ctx, failure)
	a.keepsFailure = true
}
