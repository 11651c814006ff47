package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/scd2c/scd2c/internal/fault"
	"github.com/scd2c/scd2c/internal/program"
	"github.com/scd2c/scd2c/internal/source"
)

// Options say how files become batches.
type Options struct {
	Stdin     io.Reader // what the path "-" stands for
	StdinName string
	BatchID   string
	Snapshots bool // the files that share a version are one batch
	At        string
}

// pending is a batch whose files are not opened yet.
type pending struct {
	name    string
	version source.Version
	paths   []string
	later   []string // the files after it
}

type fileSource struct {
	Options
	queue   []pending
	watcher *Watcher // nil unless the files are followed
}

// Open gives a batch for each of the files, or for the files of each snapshot.
func Open(paths []string, options Options) (source.Source, error) {
	s := &fileSource{Options: options}
	return s, s.enqueue(paths)
}

// Follow gives such batches as files that match the patterns are completed.
func Follow(patterns []string, limits source.Limits, options Options) source.Source {
	return &fileSource{Options: options, watcher: Watch(patterns, limits)}
}

// Named expands the arguments of a command, in their order. One that names nothing is an error.
func Named(names []string) (paths []string, err error) {
	for _, name := range names {
		if info, err := os.Stat(name); name == "-" || err == nil && !info.IsDir() {
			paths = append(paths, name)
			continue
		}
		matches, err := Match([]string{name})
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

func (s *fileSource) enqueue(paths []string) (err error) {
	for i, path := range paths {
		p := pending{name: path, paths: []string{path}, later: paths[i+1:]}
		if path == "-" {
			p.name = s.StdinName
		}
		if s.Snapshots {
			if p.version, err = source.VersionOf(path, s.At); err != nil {
				return err
			}
			if same := slices.IndexFunc(s.queue, func(other pending) bool { return other.version.Same(p.version) }); same >= 0 {
				first := &s.queue[same]
				first.name, first.paths = fmt.Sprintf("%s and %d more", first.paths[0], len(first.paths)), append(first.paths, path)
				if len(first.paths) > program.MaxParts {
					return fault.Usagef("a snapshot can have at most %d files", program.MaxParts)
				}
				continue
			}
		}
		s.queue = append(s.queue, p)
	}
	if s.BatchID != "" && len(s.queue) > 1 {
		return fault.Usagef("--batch-id names one batch, but the files make %d\nhint: run them one at a time, or leave it out", len(s.queue))
	}
	return nil
}

func (s *fileSource) Next(ctx context.Context) (*source.Batch, error) {
	for {
		for len(s.queue) == 0 {
			if s.watcher == nil {
				return nil, io.EOF
			}
			paths, err := s.watcher.Next(ctx)
			if err == nil {
				err = s.enqueue(paths)
			}
			if err != nil {
				return nil, err
			}
		}
		p := s.queue[0]
		s.queue = s.queue[1:]
		b, err := s.await(ctx, p)
		if s.watcher == nil || !errors.Is(err, fs.ErrNotExist) { // a followed file may be taken away again
			return b, err
		}
	}
}

func (s *fileSource) Close() error { return nil }

// await is open, given up when ctx ends: neither opening a pipe nor reading one can be interrupted.
func (s *fileSource) await(ctx context.Context, p pending) (*source.Batch, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	b := &source.Batch{Name: p.name, ID: s.BatchID, Version: p.version, Later: func() *source.Batch { return sample(p.later) }}
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = s.open(b, p.paths)
	}()
	select {
	case <-done:
		if err != nil {
			b.Close()
			return nil, err
		}
		return b, nil
	case <-ctx.Done():
		go func() {
			<-done
			b.Close()
		}()
		return nil, ctx.Err()
	}
}

func (s *fileSource) open(b *source.Batch, paths []string) error {
	for _, path := range paths {
		if err := Add(b, path, s.Stdin, s.StdinName); err != nil {
			return err
		}
	}
	return b.Hash()
}

// sample opens the first of the regular files.
func sample(paths []string) *source.Batch {
	const most = 500
	b := &source.Batch{}
	for _, path := range paths[:min(len(paths), most)] {
		if info, err := os.Stat(path); path != "-" && err == nil && info.Mode().IsRegular() {
			_ = Add(b, path, nil, "") // it is reported when that file's turn comes
		}
	}
	return b
}
