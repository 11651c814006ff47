package runner

import (
	"context"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/state/store"
)

// version is the snapshot's, in the flow's type and zone.
func (l *lookup) version() (value.Value, error) {
	f, given := l.flow(), l.batch.Version
	if l.job.Quarantined { // it is one that the flow has stored
		return given.As(f.Version)
	}
	// A mistyped year would stay current, whatever came after it.
	if l.job.At == "" && f.Version.IsMoment() && given.IsAfter(time.Now().AddDate(1, 0, 0)) {
		return value.Value{}, diag.Spec.Errorf("%s: the snapshot's version, %s, is over a year ahead",
			l.batch.Name, given).
			WithHint("correct the name; if it is meant, name the file and give the version with --at")
	}
	inUTC, err := given.In(f.VersionZone)
	if err != nil {
		return value.Value{}, err
	}
	return inUTC.As(f.Version)
}

// holder is the content of the snapshot that has the batch's version.
func (l *lookup) holder(ctx context.Context) (content string, known bool, err error) {
	return l.store().SnapshotContent(ctx, l.loader.Layout, ir.Lit(l.identity.Version, l.flow().Version))
}

// checkVersion refuses a snapshot that would rewrite the past unasked. It skips one that came under another name.
func (l *lookup) checkVersion(ctx context.Context) error {
	b, f, job, version := l.batch, l.flow(), l.job, l.identity.OneVersion()
	if version == "" {
		return nil
	}
	if !f.SeveralSnapshots() {
		holder, known, err := l.holder(ctx)
		switch same := known && l.identity.Same(holder); {
		case err != nil:
			return err
		case same && !job.Again && !store.IsUnfinished(holder):
			l.skipped = &Summary{Outcome: Skipped, Version: version}
			return nil
		case b.InDatabase && job.At == "": // the version is this run's own, and the table changed between two tries
		case holder == program.Adopted && !job.Replace:
			return diag.Data.Errorf("%s: the adopted history has changes at the version %s", b.Name, version).
				WithHint("give --replace to let this snapshot decide what held then, or a later version with --at; " +
					"if the old history has it already, leave the file out")
		case known && !same && !job.Replace:
			return diag.Data.Errorf("%s: a snapshot of version %s has been applied, with other content",
				b.Name, version).
				WithHint("give --replace to put this one in its place, or another version with --at; " +
					"the parts of one snapshot must come in one call")
		}
	}
	if !b.InDatabase || job.Replace {
		return nil
	} else if job.At == "" {
		return l.checkAfterAdopted(ctx)
	}
	const hint = "leave out --at; if the table really shows that version, give --replace"
	if f.Version.IsMoment() && b.Version.IsAfter(time.Now()) {
		return diag.Spec.Errorf("%s shows the present, and the version %s is in the future", b.Name, version).
			WithHint(hint)
	}
	later, err := l.store().LatestSnapshotAfter(ctx, l.loader.Layout, ir.Lit(version, f.Version))
	if later == "" {
		return err
	}
	return diag.Data.Errorf("%s shows the present, and would falsify the past as the version %s: "+
		"the version %s has been read already", b.Name, version, later).WithHint(hint)
}

// checkAfterAdopted refuses to put a table's present rows before the older ones of an adopted history.
func (l *lookup) checkAfterAdopted(ctx context.Context) error {
	if !l.flow().Version.IsTimestamp() {
		return nil
	}
	ahead, err := l.store().AdoptedAhead(ctx, l.loader.Layout, ir.Lit(l.identity.Version, l.flow().Version))
	if ahead == "" {
		return err
	}
	return diag.Data.Errorf("%s shows the present, and would count as earlier than the adopted history, "+
		"which goes on until %s", l.batch.Name, ahead).
		WithHint("its times may be those of a zone ahead of UTC; run again once UTC has passed that time")
}
