package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/remote/s3"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// Kind reads the files that a command names, or else source.files.
var Kind = source.Kind{Open: openRequested, Check: checkNamed, Incomplete: incomplete}

// requested gives a request's patterns, and how to read them.
func requested(r source.Request) ([]string, Options) {
	spec, partial, inRows := r.Spec.Settings.Source, r.Spec.Partial(), r.Spec.HasVersionColumn()
	o := Options{
		Named: len(r.Files) > 0, Stdin: r.Stdin, StdinName: r.StdinName, BatchID: r.BatchID, At: r.At,
		Snapshots: spec.Snapshots && !inRows, VersionsInRows: inRows,
		Together: r.Replace && inRows, // or one half of a snapshot would replace the other
		Scoped:   len(partial.Scope) > 0, InOrder: partial.LastWins, Marker: spec.Marker, Note: r.Warn,
	}
	if o.Named {
		return r.Files, o
	}
	return spec.Files, o
}

func checkNamed(ctx context.Context, r source.Request) error {
	if r.Follow { // its files are yet to come
		return nil
	}
	return newListing(s3.New()).addNamed(ctx, r.Files)
}

func openRequested(ctx context.Context, r source.Request) (source.Source, error) {
	patterns, o := requested(r)
	switch {
	case r.Follow && o.Together:
		return nil, diag.Spec.Errorf("%s, so it does not go with --follow", replacesTogether).
			WithHint("name the files that hold the snapshots to replace in a run of their own")
	case r.Follow:
		return &fileSource{Options: o, watcher: watch(patterns, r.Limits, o)}, nil
	}
	s, err := openPresent(ctx, patterns, o)
	if err == nil && r.RequireInput && len(s.queue) == 0 {
		err = diag.Data.Errorf("there is no input in %s, and --require-input is given", strings.Join(patterns, ", ")).
			WithHint("check the path, and whatever delivers the files")
	}
	return s, err
}

const replacesTogether = "under source.version_from, --replace takes its files as one batch"

// Options say how files become batches.
type Options struct {
	Named     bool      // the patterns are the arguments of a command
	Stdin     io.Reader // what the path "-" stands for
	StdinName string
	BatchID   string
	Snapshots bool // the files that share a version are one batch
	// VersionsInRows is set if any file may hold a part of any snapshot. With Together they are all one batch.
	VersionsInRows, Together bool
	Scoped                   bool // a snapshot may come one partition at a time
	InOrder                  bool // no file may be applied ahead of an earlier one
	At                       string
	Marker                   string               // a folder's files are one batch, once it has a file of this name
	Note                     func(message string) // may be nil
}

func (o Options) notef(format string, args ...any) {
	if o.Note != nil {
		o.Note(fmt.Sprintf(format, args...))
	}
}

// pending is a batch whose files are not opened yet.
type pending struct {
	version source.Version
	files   []file
}

func (p pending) checkSize() error {
	if len(p.files) > program.MaxParts {
		return diag.Spec.Errorf("a snapshot can have at most %d files", program.MaxParts)
	}
	return nil
}

type fileSource struct {
	Options
	current pending // the last that Next has given
	queue   []pending
	watcher *watcher // nil unless the files are followed
}

// openPresent gives a batch for each of the files that are there now, or for the files of each snapshot.
func openPresent(ctx context.Context, patterns []string, options Options) (*fileSource, error) {
	s, store := &fileSource{Options: options}, s3.New()
	l, groups, err := s.list(ctx, store, patterns)
	if err != nil {
		return nil, err
	}
	if len(l.files) == 0 && !options.Named {
		s.notef("no file matches source.files (%s)", strings.Join(patterns, ", "))
	}
	if options.Marker != "" { // a listing may miss a file that came just before the marker, so only an older one counts
		first := groups
		l, groups, err = s.list(ctx, store, patterns)
		for i, g := range groups {
			if !slices.ContainsFunc(first, func(b group) bool { return b.folder == g.folder && b.reason == "" }) {
				groups[i].reason = "waits for its " + options.Marker
			}
		}
	}
	if err := cmp.Or(err, l.checkNoTableFormat(), awaitStillness(ctx, groups)); err != nil {
		return nil, err
	}
	options.hold(l, groups)
	groups = options.takeReady(groups, nil)
	if options.Named && (options.Snapshots || options.Marker != "") {
		if err := l.listAround(ctx, groups); err != nil {
			return nil, err
		}
		if err := options.wholeness(l).checkAllNamed(groups); err != nil {
			return nil, err
		}
	}
	return s, s.enqueue(groups)
}

// list takes one look at the patterns.
func (o Options) list(ctx context.Context, store *s3.Client, patterns []string) (l *listing, _ []group, err error) {
	l = newListing(store)
	if o.Named {
		err = l.addNamed(ctx, patterns)
	} else {
		err = l.addMatches(ctx, patterns...)
	}
	if err != nil {
		return l, nil, err
	}
	groups, err := l.groups(ctx, o.Marker)
	return l, groups, err
}

func (s *fileSource) enqueue(groups []group) (err error) {
	for _, g := range groups {
		p, same := pending{files: g.files}, -1
		if s.Snapshots {
			p.version, err = g.version(s.At)
			if err != nil {
				return err
			}
			same = slices.IndexFunc(s.queue, func(other pending) bool { return other.version.Same(p.version) })
		} else if s.Together && len(s.queue) > 0 {
			same = 0
			if !s.Named {
				return diag.Spec.Errorf("%s, and source.files matches several", replacesTogether).
					WithHint("name the files that hold the snapshots to replace, with all of their rows")
			}
		}
		if same < 0 {
			same, s.queue = len(s.queue), append(s.queue, p)
		} else {
			s.queue[same].files = append(s.queue[same].files, p.files...)
		}
		if err := s.queue[same].checkSize(); err != nil {
			return err
		}
	}
	if s.BatchID != "" && len(s.queue) > 1 {
		return diag.Spec.Errorf("--batch-id names one batch, but the files make %d", len(s.queue)).
			WithHint("run them one at a time, or leave it out")
	}
	return nil
}

func (s *fileSource) Next(ctx context.Context) (*source.Batch, error) {
	for {
		for len(s.queue) == 0 {
			if s.watcher == nil {
				return nil, io.EOF
			}
			groups, err := s.watcher.next(ctx)
			if err == nil {
				err = s.enqueue(groups)
			}
			if err != nil {
				return nil, err
			}
		}
		s.current, s.queue = s.queue[0], s.queue[1:]
		b, err := s.batch(ctx, s.current)
		isGone := errors.Is(err, fs.ErrNotExist) || errors.Is(err, source.ErrChanged)
		if s.watcher == nil || !isGone { // a followed file may be taken away again
			return b, err
		}
	}
}

func (*fileSource) Committed(context.Context, string) {}

func (s *fileSource) Close() error {
	for _, p := range s.queue {
		for _, f := range p.files {
			f.object.discard()
		}
	}
	return nil
}

func (s *fileSource) batch(ctx context.Context, p pending) (*source.Batch, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	b := &source.Batch{ID: s.BatchID, Version: p.version, Queue: s}
	s.describe(b, p.files)
	if b.Stamp != "" {
		b.Fetch = func(ctx context.Context) error { return s.open(ctx, b, p.files) }
		return b, nil
	}
	// Neither opening a pipe nor reading one can be interrupted.
	opened := make(chan error, 1)
	go func() { opened <- s.open(ctx, b, p.files) }()
	select {
	case err := <-opened:
		if err != nil {
			b.Close()
			return nil, err
		}
		return b, nil
	case <-ctx.Done():
		go func() {
			<-opened
			b.Close()
		}()
		return nil, ctx.Err()
	}
}

// describe gives a batch all that can be told of its files without opening them.
func (s *fileSource) describe(b *source.Batch, files []file) {
	b.Paths, b.Stamp = nil, stampOf(files)
	for _, f := range files {
		if f.path == "-" {
			f.path = s.StdinName
		}
		b.Paths = append(b.Paths, f.path)
		if !f.isPipe() && f.modified.After(b.Written) {
			b.Written = f.modified
		}
	}
	b.Name = b.Paths[0]
	if len(files) > 1 {
		b.Name = fmt.Sprintf("%s and %d more", b.Name, len(files)-1)
	}
}

// open carries on where an earlier call failed.
func (s *fileSource) open(ctx context.Context, b *source.Batch, files []file) error {
	for _, f := range files[len(b.Parts):] {
		if err := s.add(ctx, b, f); err != nil {
			return err
		}
	}
	return b.Hash()
}

// Sample opens the first of the files that are still to come. Objects among them are kept for their own batches,
// which also report any failure.
func (s *fileSource) Sample(ctx context.Context) *source.Batch {
	const mostFiles, mostDownloaded = 500, 256 << 20
	b, downloaded := &source.Batch{}, int64(0)
	for _, p := range s.queue {
		for _, f := range p.files {
			switch {
			case len(b.Parts) == mostFiles || downloaded > mostDownloaded:
				return b
			case f.object != nil:
				part, err := f.object.download(ctx)
				if err != nil {
					return b
				}
				b.Parts, downloaded = append(b.Parts, part), downloaded+part.Size
			case f.isRegular():
				_ = addLocal(b, f.path)
			}
		}
	}
	return b
}

func (s *fileSource) Names() (names []string) {
	for _, p := range s.queue {
		if !slices.ContainsFunc(p.files, file.isPipe) { // which can be read only once
			names = append(names, p.files[0].path)
		}
	}
	return names
}

func (s *fileSource) Peek(ctx context.Context, name string) (*source.Batch, error) {
	i := slices.IndexFunc(s.queue, func(p pending) bool { return p.files[0].path == name })
	return s.batch(ctx, s.queue[i])
}

func (s *fileSource) Merge(ctx context.Context, b *source.Batch, names []string) error {
	all, taken := s.current, func(p pending) bool { return slices.Contains(names, p.files[0].path) }
	for _, p := range s.queue {
		if taken(p) {
			all.files = slices.Concat(all.files, p.files)
		}
	}
	if err := all.checkSize(); err != nil {
		return err
	}
	if err := s.open(ctx, b, all.files); err != nil {
		return err
	}
	s.describe(b, all.files)
	s.queue = slices.DeleteFunc(s.queue, taken)
	return nil
}
