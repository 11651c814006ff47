package files

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/remote/s3"
	"github.com/scd2c/scd2c/internal/source"
)

// settleTime is how long a file must stay as it is to count as complete.
const settleTime = time.Second

// watcher reports the files that match some patterns as each becomes complete.
// It remembers only the files that are present.
type watcher struct {
	Options
	patterns []string
	limits   source.Limits
	store    *s3.Client

	files   map[string]*fileState
	marked  map[string]bool   // for each folder with new files at the last poll, whether it had its marker
	noted   map[string]string // by name, why a group waited at the last poll
	failing bool
}

// fileState is a file as last seen.
type fileState struct {
	file
	since    time.Time // when we first saw it like this; its own time may be copied, or from another machine's clock
	reported bool
}

// watch looks every limits.Interval.
func watch(patterns []string, limits source.Limits, options Options) *watcher {
	options.Named = false // a pattern that matches nothing yet is no error
	return &watcher{Options: options, patterns: patterns, limits: limits.WithDefaults(), store: s3.New()}
}

// next waits for files that are new or changed since it last returned them, and returns them
// sorted. Each has kept its size and time for a second, and, as far as Linux can tell, is not open
// for writing. Without a marker, each is not empty. With one, they come as whole folders.
func (w *watcher) next(ctx context.Context) ([]group, error) {
	for ctx.Err() == nil {
		complete, settling, err := w.poll(ctx)
		unavailable := errors.Is(err, s3.ErrUnavailable)
		if unavailable && !w.failing {
			w.limits.Warn("trying again at each poll: " + err.Error())
		}
		w.failing = unavailable
		if !unavailable && (err != nil || len(complete) > 0) {
			return complete, err
		}
		pause := w.limits.Interval
		if settling {
			pause = min(pause, settleTime)
		}
		if err := retry.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// poll also reports whether more may be complete in a moment.
func (w *watcher) poll(ctx context.Context) (complete []group, settling bool, err error) {
	l, groups, err := w.list(ctx, w.store, w.patterns)
	if err != nil {
		return nil, false, err
	}
	settling = w.update(l.files)
	groups = slices.DeleteFunc(groups, func(g group) bool {
		return !slices.ContainsFunc(g.files, func(f file) bool { return !w.files[f.path].reported })
	})
	if len(groups) == 0 {
		return nil, settling, nil
	}
	if err := l.checkNoTableFormat(); err != nil {
		return nil, false, err
	}
	if w.Marker != "" {
		settling = w.awaitMarkers(groups) || settling
	}
	now := time.Now()
	for i, g := range groups {
		switch {
		case g.reason != "":
		case w.Marker == "" && g.files[0].size == 0:
			groups[i].reason, groups[i].quiet = source.IsEmpty, true
		case slices.ContainsFunc(g.files, func(f file) bool { return now.Sub(w.files[f.path].since) < settleTime }):
			groups[i].reason, groups[i].quiet = "is new", true
		}
	}
	w.hold(l, groups)
	// A writer may have added its last bytes and closed its file since the listing.
	if slices.ContainsFunc(groups, group.changedThoughReady) {
		return nil, true, nil
	}
	complete, w.noted = w.takeReady(groups, w.noted), map[string]string{}
	for _, g := range groups {
		w.noted[g.name()] = g.reason
		for _, f := range g.files {
			w.files[f.path].reported = w.files[f.path].reported || g.reason == ""
		}
	}
	return complete, settling, nil
}

// update reports whether any file is new or changed.
func (w *watcher) update(found []file) (changed bool) {
	before, now := w.files, time.Now() // one time for all, so that files found together are returned together
	w.files = make(map[string]*fileState, len(found))
	for _, f := range found {
		w.files[f.path] = before[f.path]
		if before[f.path] == nil || !before[f.path].same(f) {
			w.files[f.path], changed = &fileState{file: f, since: now}, true
		}
	}
	return changed
}

// awaitMarkers has a folder wait one poll past its marker, since a listing may miss a file that came just before that.
// It reports whether any marker is new.
func (w *watcher) awaitMarkers(groups []group) (fresh bool) {
	before := w.marked
	w.marked = map[string]bool{}
	for i, g := range groups {
		w.marked[g.folder] = g.reason == ""
		if g.reason == "" && !before[g.folder] {
			groups[i].reason, groups[i].quiet, fresh = "has just been marked", true, true
		}
	}
	return fresh
}
