package files

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/remote/s3"
)

// file is a local file or an object, as it was when it was listed. Standard input has only a path.
type file struct {
	path     string
	size     int64
	modified time.Time
	info     fs.FileInfo
	object   *object
}

func localFile(path string, info fs.FileInfo) file {
	return file{path: path, size: info.Size(), modified: info.ModTime(), info: info}
}

func (f file) isRegular() bool { return f.info != nil && f.info.Mode().IsRegular() }

func (f file) isPipe() bool { return f.object == nil && !f.isRegular() }

func (f file) same(other file) bool {
	if f.object != nil {
		return f.object.Version == other.object.Version && f.size == other.size && f.modified.Equal(other.modified)
	}
	return unchanged(f.info, other.info)
}

func unchanged(before, now fs.FileInfo) bool {
	return before.Size() == now.Size() && before.ModTime().Equal(now.ModTime()) && os.SameFile(before, now)
}

// listing is one look at some patterns.
type listing struct {
	store      *s3.Client
	unfinished bool // a name with an unfinished ending matches as it will without that

	files    []file
	prefixes []string            // of the addresses that were listed
	objects  map[string]bool     // all that have those prefixes, matched or not
	folders  map[string][]string // see names
}

func newListing(store *s3.Client) *listing { return &listing{store: store, objects: map[string]bool{}} }

// addMatches adds the files that the patterns name, sorted and without repeats.
//
// A pattern is a glob, in which ** stands for any depth of folders. A folder stands
// for every file under it. Wildcards and folders skip hidden and unfinished files,
// such as .a.csv, _SUCCESS and a.csv.part, unless the pattern asks for them, as
// _* and *.part do. A pattern that matches nothing is no error.
func (l *listing) addMatches(ctx context.Context, patterns ...string) error {
	found := map[string]file{}
	for _, pattern := range patterns {
		var err error
		if flow.InBucket(pattern) {
			err = l.matchObjects(ctx, pattern, found)
		} else {
			err = walker{found, l.unfinished}.match(pattern)
		}
		if err != nil {
			return err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(found)) {
		l.files = append(l.files, found[path])
	}
	return nil
}

// addNamed expands the arguments of a command, in their order. One that names nothing is an error.
func (l *listing) addNamed(ctx context.Context, names []string) error {
	for _, name := range names {
		if name == "-" {
			l.files = append(l.files, file{path: name})
			continue
		}
		info, missing := os.Stat(name)
		if missing == nil && !info.IsDir() {
			l.files = append(l.files, localFile(name, info))
			continue
		}
		before := len(l.files)
		switch err := l.addMatches(ctx, name); {
		case err != nil:
			return err
		case len(l.files) > before:
		case flow.InBucket(name):
			return diag.Spec.Errorf("no object matches %s", name).
				WithHint("check its key; a folder stands for every object under it")
		case missing != nil:
			return diag.Spec.Errorf("cannot read %s: %w", name, errors.Unwrap(missing)).
				WithHint("paths on the command line start from the present folder")
		}
	}
	return nil
}
