package files

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/scd2c/scd2c/internal/retry"
	"github.com/scd2c/scd2c/internal/source"
)

// settleTime is how long a file must stay as it is to count as complete.
const settleTime = time.Second

// Watcher reports the files that match some patterns as each becomes complete.
// It remembers only the files that are present.
type Watcher struct {
	patterns []string
	interval time.Duration
	files    map[string]*fileState
}

// fileState is a file as last seen.
type fileState struct {
	info     fs.FileInfo
	since    time.Time // when we first saw it like this; its own time may be copied, or from another machine's clock
	reported bool
}

// Watch returns a Watcher of what Match finds. It looks every limits.Interval.
func Watch(patterns []string, limits source.Limits) *Watcher {
	return &Watcher{patterns: patterns, interval: limits.WithDefaults().Interval, files: map[string]*fileState{}}
}

// Next waits for files that are new or changed since it last returned them, and
// returns them sorted. Each is not empty, has kept its size and time for a
// second, and, as far as Linux can tell, is not open for writing.
func (w *Watcher) Next(ctx context.Context) ([]string, error) {
	for ctx.Err() == nil {
		settling, err := w.poll()
		if err != nil {
			return nil, err
		}
		if complete := w.complete(); len(complete) > 0 {
			return complete, nil
		}
		pause := w.interval
		if settling {
			pause = min(pause, settleTime)
		}
		if err := retry.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// poll updates w.files, and reports whether any file is new or changed.
func (w *Watcher) poll() (changed bool, err error) {
	found, err := match(w.patterns)
	if err != nil {
		return false, err
	}
	maps.DeleteFunc(w.files, func(path string, _ *fileState) bool { return found[path] == nil })
	now := time.Now() // one time for all, so that files found together are returned together
	for path, info := range found {
		if seen := w.files[path]; seen == nil || !unchanged(seen.info, info) {
			w.files[path], changed = &fileState{info: info, since: now}, true
		}
	}
	return changed, nil
}

func (w *Watcher) complete() (paths []string) {
	now := time.Now()
	for path, seen := range w.files {
		if seen.reported || seen.info.Size() == 0 || now.Sub(seen.since) < settleTime || isOpenForWriting(path) {
			continue
		}
		// A writer may have added its last bytes and closed the file since the poll.
		if info, err := os.Stat(path); err == nil && unchanged(seen.info, info) {
			seen.reported = true
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

func unchanged(before, now fs.FileInfo) bool {
	return before.Size() == now.Size() && before.ModTime().Equal(now.ModTime()) && os.SameFile(before, now)
}
