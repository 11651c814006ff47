package files

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/remote/s3"
	"github.com/scd2c/scd2c/internal/source"
)

func incomplete(ctx context.Context, r source.Request) ([]source.Wait, error) {
	patterns, o := requested(r)
	return waiting(ctx, patterns, o)
}

// waiting lists, by path, what the patterns will match once it is complete: what a run leaves
// for later, and the files that are empty or named as unfinished.
func waiting(ctx context.Context, patterns []string, o Options) (waits []source.Wait, err error) {
	l := newListing(s3.New())
	l.unfinished = true
	if err := l.addMatches(ctx, patterns...); err != nil {
		return nil, err
	}
	l.files = slices.DeleteFunc(l.files, func(f file) bool {
		unfinished := finishedName(f.path) != f.path
		if unfinished {
			const reason = "has the name of an unfinished file"
			waits = append(waits, source.Wait{Path: f.path, Reason: reason, Modified: f.modified})
		}
		return unfinished
	})
	groups, err := l.groups(ctx, o.Marker)
	if err != nil {
		return nil, err
	}
	for i, g := range groups {
		if g.folder == "" && g.files[0].size == 0 {
			groups[i].reason = source.IsEmpty
		}
	}
	o.hold(l, groups)
	for _, g := range groups {
		if g.reason != "" {
			latest := slices.MaxFunc(g.files, func(a, b file) int { return a.modified.Compare(b.modified) })
			waits = append(waits, source.Wait{Path: g.name(), Reason: g.reason, Modified: latest.modified})
		}
	}
	slices.SortFunc(waits, func(a, b source.Wait) int { return strings.Compare(a.Path, b.Path) })
	return waits, nil
}

// hold gives a reason to each group that is not complete, and to those that must not go ahead of one.
func (o Options) hold(l *listing, groups []group) {
	whole := o.wholeness(l)
	var held []group
	for i := range groups {
		g := &groups[i]
		for _, f := range g.files {
			switch {
			case g.reason != "" || f.isPipe():
			case f.isRegular() && writersOf(f.path) == someWriter:
				g.reason = "is open for writing"
				if g.folder != "" {
					g.reason = "has " + f.path + " open for writing"
				}
			case o.Marker == "" && (o.Snapshots || o.VersionsInRows):
				g.reason = whole.whyPartial(f)
			}
		}
		if g.reason != "" && g.reason != source.IsEmpty {
			held = append(held, *g)
		}
	}
	for i := range groups {
		g := &groups[i]
		first := slices.IndexFunc(held, func(other group) bool { return g.reason == "" && o.waitsFor(*g, other) })
		if first >= 0 {
			g.reason, g.quiet = "waits for "+held[first].name(), held[first].quiet || o.Marker != ""
		}
	}
}

// waitsFor reports whether a group must not be applied before another.
func (o Options) waitsFor(g, other group) bool {
	switch {
	case o.Snapshots:
		own, _ := g.version(o.At) // a failure is reported once it is complete
		others, _ := other.version(o.At)
		return own.Same(others)
	case o.VersionsInRows: // it may hold more rows of the same version
		return g.folder == "" && parentOf(g.files[0].path) == parentOf(other.files[0].path)
	}
	return o.InOrder && other.place < g.place
}

// awaitStillness holds the files that go on changing, where the system cannot tell whether they are open.
func awaitStillness(ctx context.Context, groups []group) error {
	isUnsure := func(f file) bool {
		return f.isRegular() && time.Since(f.modified).Abs() < settleTime && writersOf(f.path) == unknownWriters
	}
	var unsure []*group
	for i, g := range groups {
		if slices.ContainsFunc(g.files, isUnsure) {
			unsure = append(unsure, &groups[i])
		}
	}
	if len(unsure) == 0 {
		return nil
	}
	err := retry.Sleep(ctx, settleTime)
	for _, g := range unsure {
		if g.changedThoughReady() {
			g.reason = "is still being written"
		}
	}
	return err
}

// changedThoughReady reports whether a group that waits for nothing has a local file that is no longer as listed.
func (g group) changedThoughReady() bool {
	return g.reason == "" && slices.ContainsFunc(g.files, func(f file) bool {
		if !f.isRegular() {
			return false
		}
		info, err := os.Stat(f.path)
		return err != nil || !unchanged(f.info, info)
	})
}

// writers is what the system can tell of the processes that have a file open for writing.
type writers int

const (
	unknownWriters writers = iota
	noWriter
	someWriter
)
