package undo

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/store"
)

// load is the batches that applied one snapshot: all slices of all tries at it.
type load struct {
	batches     program.Batches
	content     string
	finished    bool
	quarantined bool
}

// snapshotLoads lists the loads of each store.SnapshotName, in the order in which they ended. The last that is not
// undone holds the version. Under "" are the loads whose version was not recorded.
type snapshotLoads map[string][]*load

func (p *Past) readSnapshots(ctx context.Context, only store.Snapshots) (snapshotLoads, error) {
	if len(only.Of) > 0 && only.Of.First() <= p.began() { // there is no record of what they brought
		only.Of = nil
	}
	origins, err := p.store.SnapshotOrigins(ctx, p.Layout, only)
	if err != nil {
		return nil, err
	}
	loads, open := snapshotLoads{}, map[string]*load{}
	err = p.store.EachEntry(ctx, store.BringsEvents, func(e store.Entry) error {
		for _, version := range p.versionsOf(e, origins) {
			name := fmt.Sprint(version, e.LoadContent(), p.Undos.Of(e.Batch))
			if open[name] == nil {
				open[name] = &load{}
				loads[version] = append(loads[version], open[name])
			}
			l := open[name]
			l.batches, l.quarantined = l.batches.Add(e.Batch), l.quarantined || e.Quarantined > 0
			if _, isSlice := e.Load(); !isSlice {
				l.content, l.finished = cmp.Or(origins[e.Batch][version], contentOf(e)), true
				delete(open, name)
			}
		}
		return nil
	})
	quarantined := slices.ContainsFunc(loads[""], func(l *load) bool { return l.quarantined })
	for version, content := range origins[0] {
		if !slices.ContainsFunc(loads[version], func(l *load) bool { return l.batches.First() <= p.began() }) {
			unknown := &load{batches: program.Batches{{}}, content: content, finished: true, quarantined: quarantined}
			loads[version] = append(loads[version], unknown)
		}
	}
	for _, list := range loads {
		slices.SortFunc(list, func(a, b *load) int { return cmp.Compare(a.batches.Last(), b.batches.Last()) })
	}
	return loads, err
}

func contentOf(e store.Entry) string {
	if e.Kind == schema.Adopt {
		return program.Adopted
	}
	return e.Content
}

// versionsOf falls back, for a batch without a record, on its id, and then on the stored versions of its content.
func (p *Past) versionsOf(e store.Entry, origins map[int64]map[string]string) (versions []string) {
	if recorded := origins[e.Batch]; recorded != nil || e.Batch > p.began() {
		return slices.Collect(maps.Keys(recorded))
	}
	version, err := value.Parse(e.SnapshotVersion(), p.Layout.Flow.Version)
	if err == nil && len(p.Layout.Scope) == 0 {
		return []string{version.Text}
	}
	for version, content := range origins[0] {
		if content == contentOf(e) && content != "" || content == "" && e.Kind == schema.Adopt {
			versions = append(versions, version)
		}
	}
	if len(versions) != 1 && e.Kind != schema.Adopt {
		return []string{""}
	}
	return versions
}

func (l *load) isAmong(batches program.Batches) bool {
	return slices.ContainsFunc(l.batches, batches.Meets)
}

// whole adds the other slices of each load.
func (loads snapshotLoads) whole(batches program.Batches) program.Batches {
	var more []program.Span
	for _, list := range loads {
		for _, l := range list {
			if l.isAmong(batches) {
				more = append(more, l.batches...)
			}
		}
	}
	return batches.With(more...)
}

func (loads snapshotLoads) holder(version string, undone program.Batches) *load {
	for _, l := range slices.Backward(loads[version]) {
		if !l.isAmong(undone) {
			return l
		}
	}
	return nil
}

func compareVersions(a, b string, t value.Type) int {
	a, _ = store.SplitSnapshotName(a)
	b, _ = store.SplitSnapshotName(b)
	return value.Compare(a, b, t)
}

// outOfOrder lists the batches that may have had a version no later than one before them.
func (loads snapshotLoads) outOfOrder(t value.Type) (late program.Batches) {
	versions := slices.DeleteFunc(slices.Collect(maps.Keys(loads)), func(name string) bool { return name == "" })
	slices.SortFunc(versions, func(a, b string) int { return compareVersions(b, a, t) })
	var earliest *load // among the loads of the versions so far
	for _, version := range append([]string{""}, versions...) {
		for _, l := range loads[version] {
			if version == "" || earliest != nil && earliest.batches.First() < l.batches.Last() {
				late = late.With(l.batches...)
			}
			if earliest == nil || l.batches.First() < earliest.batches.First() {
				earliest = l
			}
		}
		for _, replacing := range loads[version][min(1, len(loads[version])):] {
			late = late.With(replacing.batches...)
		}
	}
	return late
}

// Holders gives, for each version of a scope, the batches of the load that holds it, and those of all its loads.
func (p *Past) Holders(ctx context.Context, scope ...string) (holders, all map[string]program.Batches, err error) {
	loads, err := p.readSnapshots(ctx, store.Snapshots{Scope: scope})
	holders, all = map[string]program.Batches{}, map[string]program.Batches{}
	for version, list := range loads {
		if l := loads.holder(version, p.Undos.UpTo(p.last)); l != nil {
			holders[version] = l.batches
		}
		for _, l := range list {
			all[version] = all[version].With(l.batches...)
		}
	}
	return holders, all, err
}

// changeVersions says what becomes of each version that the batches had.
func (r request) changeVersions(
	ctx context.Context, loads snapshotLoads, batches program.Batches,
) (changes []program.VersionChange, err error) {
	if err := r.checkVersionsKnown(loads, batches); err != nil {
		return nil, err
	}
	f, undone := r.Layout.Flow, r.Undos.UpTo(r.last)
	for _, name := range slices.Sorted(maps.Keys(loads)) {
		if name == "" || !slices.ContainsFunc(loads[name], func(l *load) bool { return l.isAmong(batches) }) {
			continue
		}
		var c program.VersionChange
		c.Version, c.Scope = store.SplitSnapshotName(name)
		was, next := loads.holder(name, undone), loads.holder(name, undone.With(batches...))
		if next == nil {
			changes = append(changes, c)
			continue
		}
		c.Back, c.Content, c.At = next.batches, next.content, r.lastHeld(next, loads[name])
		const undoBoth = "give --batch %s to undo both, and then run the right file with --again"
		switch both := batches.With(c.Back...); {
		case !next.finished:
			return nil, r.refuse("batch %s applied only a part of another snapshot of version %s", c.Back, c.Version).
				WithHint(undoBoth, both)
		case was == next && next.quarantined && f.MayLackSuperseded():
			return nil, r.refuse("batch %s replaced it, but had bad rows, whose keys may still have its values",
				c.Back).
				WithHint(undoBoth, both)
		case was == next, was.content == next.content && f.SeveralSnapshots() && was.finished:
			continue
		case c.At < r.began() || next.quarantined && c.Back.First() <= r.began():
			return nil, r.refuseUnrecorded("it replaced another snapshot of version %s", c.Version)
		}
		if err := r.checkRecords(ctx, c.At); err != nil {
			return nil, err
		}
		changes = append(changes, c)
	}
	return changes, nil
}

// checkVersionsKnown fails for a load without records that may have replaced one that is not known.
func (r request) checkVersionsKnown(loads snapshotLoads, batches program.Batches) error {
	if batches.First() > r.began() {
		return nil
	}
	if unknown := loads[""]; len(unknown) > 0 {
		return r.refuseUnrecorded("the version of batch %s is not known", unknown[0].batches)
	}
	for version, list := range loads {
		if !list[0].isAmong(batches) || list[0].batches.First() > r.began() || batches.Has(1) {
			continue
		}
		for other, others := range loads {
			isAdopted := others[0].batches.Has(1) && others[0].content == program.Adopted
			if isAdopted && compareVersions(version, other, r.Layout.Flow.Version) < 0 {
				return r.refuseUnrecorded("batch %s may have replaced a version that was adopted", list[0].batches)
			}
		}
	}
	return nil
}

// lastHeld is the last batch after which a load held its version.
func (p *Past) lastHeld(held *load, all []*load) int64 {
	var later []program.Span
	for _, l := range all {
		later = append(later, l.batches...)
	}
	later = slices.DeleteFunc(later, func(s program.Span) bool { return s.First <= held.batches.Last() })
	slices.SortFunc(later, func(a, b program.Span) int { return cmp.Compare(a.First, b.First) })
	var at, freed int64 // freed is when all the later ones so far had been undone
	for _, s := range later {
		if freed < s.First {
			at = s.First - 1
		}
		freed = max(freed, cmp.Or(p.Undos.Of(s.First), p.last+1))
	}
	return at
}
