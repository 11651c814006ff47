package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/fault"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/scratch"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/files"
)

func (u *run) fromFiles(limits source.Limits) (func(context.Context) (*batch, error), error) {
	patterns := u.Files
	if len(patterns) == 0 {
		patterns = u.spec.Settings.Source.Files
	}
	var queue []*batch
	var watcher *files.Watcher
	if u.Follow {
		watcher = files.Watch(patterns, limits)
	} else {
		paths, err := u.listFiles(patterns)
		if err != nil {
			return nil, err
		}
		if queue, err = u.group(paths); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context) (*batch, error) {
		for len(queue) == 0 {
			if watcher == nil {
				return nil, io.EOF
			}
			paths, err := watcher.Next(ctx)
			if err != nil {
				return nil, err
			}
			if queue, err = u.group(paths); err != nil {
				return nil, err
			}
		}
		b := queue[0]
		queue = queue[1:]
		return b, ctx.Err()
	}, nil
}

// listFiles keeps named files in their order, and finds them all before any is applied.
func (u *run) listFiles(patterns []string) (paths []string, err error) {
	if len(u.Files) == 0 {
		if paths, err = files.Match(patterns); err == nil && len(paths) == 0 {
			u.notef("no file matches source.files (%s)", strings.Join(patterns, ", "))
		}
		return paths, err
	}
	return namedFiles(patterns)
}

func namedFiles(names []string) (paths []string, err error) {
	for _, name := range names {
		if info, err := os.Stat(name); name == "-" || err == nil && !info.IsDir() {
			paths = append(paths, name)
			continue
		}
		matches, err := files.Match([]string{name})
		if err != nil {
			return nil, err
		}
		if _, err := os.Stat(name); len(matches) == 0 && err != nil {
			return nil, fault.Usagef("cannot read %s: %w\nhint: paths on the command line start from the present folder", name, errors.Unwrap(err))
		}
		paths = append(paths, matches...)
	}
	return paths, nil
}

// group makes a batch of each file, or of the files of each snapshot.
func (u *run) group(paths []string) (batches []*batch, err error) {
	for i, path := range paths {
		b := &batch{name: path, id: u.BatchID, paths: []string{path}, later: paths[i+1:]}
		if path == "-" {
			b.name = u.stdinName()
		}
		if u.spec.Settings.Source.Snapshots {
			if b.version, err = versionOf(path, u.At); err != nil {
				return nil, err
			}
			if same := slices.IndexFunc(batches, func(other *batch) bool { return other.version.same(b.version) }); same >= 0 {
				batches[same].paths = append(batches[same].paths, path)
				batches[same].name = fmt.Sprintf("%s and %d more", batches[same].paths[0], len(batches[same].paths)-1)
				if len(batches[same].paths) > lower.MaxParts {
					return nil, fault.Usagef("a snapshot can have at most %d files", lower.MaxParts)
				}
				continue
			}
		}
		batches = append(batches, b)
	}
	if u.BatchID != "" && len(batches) > 1 {
		return nil, fault.Usagef("--batch-id names one batch, but the files make %d\nhint: run them one at a time, or leave it out", len(batches))
	}
	return batches, nil
}

// awaitFiles is openFiles, given up when ctx ends: neither opening a pipe nor reading one can be interrupted.
func (u *run) awaitFiles(ctx context.Context, b *batch) error {
	if len(b.paths) == 0 {
		return nil
	}
	opened, done := &batch{paths: b.paths}, make(chan struct{})
	var err error
	go func() {
		defer close(done)
		err = u.openFiles(opened)
	}()
	select {
	case <-done:
		b.sources, b.release, b.content = opened.sources, opened.release, opened.content
		return err
	case <-ctx.Done():
		go func() {
			<-done
			opened.close()
		}()
		return ctx.Err()
	}
}

// openFiles gives the batch its sources and its content.
func (u *run) openFiles(b *batch) (err error) {
	for _, path := range b.paths {
		src, release, err := OpenFile(path, u.Stdin, u.stdinName())
		if err != nil {
			return err
		}
		b.sources, b.release = append(b.sources, src), append(b.release, release)
	}
	if len(b.paths) > 0 {
		b.content, err = digest(b.sources)
	}
	return err
}

// OpenFile opens a file as a source. Standard input, "-", and other pipes are copied first, since a source is read more than once.
func OpenFile(path string, stdin io.Reader, stdinName string) (src format.Source, release func(), err error) {
	if path == "-" {
		return spool(stdinName, stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return src, nil, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
	}
	release = func() { _ = file.Close() } // it was only read
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		return format.Source{Name: path, Data: stableFile{file, info}, Size: info.Size()}, release, nil
	}
	defer release()
	return spool(path, file)
}

func spool(name string, from io.Reader) (format.Source, func(), error) {
	file, err := scratch.Create()
	if err != nil {
		return format.Source{}, nil, err
	}
	size, err := io.Copy(file, from)
	if err != nil {
		file.Discard()
		return format.Source{}, nil, fmt.Errorf("reading %s: %w", name, err)
	}
	return format.Source{Name: name, Data: file, Size: size}, file.Discard, nil
}

// stableFile is a file that must stay as it was when it was opened.
type stableFile struct {
	*os.File
	opened fs.FileInfo
}

var errChanged = errors.New("changed while it was being read")

func checkUnchanged(sources []format.Source) error {
	for _, src := range sources {
		file, isFile := src.Data.(stableFile)
		if !isFile {
			continue
		}
		if now, err := file.Stat(); err == nil && (now.Size() != file.opened.Size() || !now.ModTime().Equal(file.opened.ModTime())) {
			return fmt.Errorf("%s %w\nhint: write it under another name, such as one ending in .tmp, and then rename it", src.Name, errChanged)
		}
	}
	return nil
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
