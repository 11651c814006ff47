package files

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/remote/s3"
	"github.com/scd2c/scd2c/internal/source"
)

// Sample opens the one file that a command names.
func Sample(ctx context.Context, path string, options Options) (*source.Batch, error) {
	b, f := &source.Batch{}, file{path: path}
	if flow.InBucket(path) {
		l := newListing(s3.New())
		if err := l.addNamed(ctx, []string{path}); err != nil {
			return nil, err
		}
		f = l.files[0]
		if f.path != path {
			return nil, diag.Data.Errorf("%s is a folder or a pattern", path).
				WithHint("name one object, such as %s", f.path)
		}
	}
	return b, options.add(ctx, b, f)
}

// add opens a file as a part of a batch. Pipes are copied first, since a part is read more than once.
func (o Options) add(ctx context.Context, b *source.Batch, f file) error {
	switch {
	case f.path == "-":
		return b.Spool(o.StdinName, o.Stdin)
	case f.object == nil:
		return addLocal(b, f.path)
	}
	part, err := f.object.download(ctx)
	if err == nil {
		b.Add(part, f.object.discard)
	}
	return err
}

func addLocal(b *source.Batch, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return diag.Connection.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
	}
	release := func() { _ = file.Close() } // it was only read
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		defer release()
		return b.Spool(path, file)
	}
	b.Add(format.Source{Name: path, Data: local{file, info}, Size: info.Size()}, release)
	return nil
}

// local is a regular file that must stay as it was when it was opened. It implements source.Local.
type local struct {
	*os.File
	opened fs.FileInfo
}

// Path, on Linux, still leads to this file after another has taken its name; elsewhere that counts as a change.
func (f local) Path() string { return scratch.PathOf(f.File) }

func (f local) Changed() bool {
	now, err := os.Stat(f.Path())
	return err != nil || !unchanged(f.opened, now)
}
