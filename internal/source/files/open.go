package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/scratch"
	"github.com/scd2c/scd2c/internal/source"
)

// Add opens a file as a part of a batch. Standard input, "-", and other pipes are copied first, since a part is read more than once.
func Add(b *source.Batch, path string, stdin io.Reader, stdinName string) error {
	if path == "-" {
		return b.Spool(stdinName, stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
	}
	release := func() { _ = file.Close() } // it was only read
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		defer release()
		return b.Spool(path, file)
	}
	b.Add(format.Source{Name: path, Data: Local{file, info}, Size: info.Size()}, release)
	return nil
}

// Local is a regular file that must stay as it was when it was opened.
type Local struct {
	*os.File
	opened fs.FileInfo
}

// Path is a name by which this process can open the file again. On Linux it still
// leads to this file after another has taken its name; elsewhere that counts as a change.
func (f Local) Path() string { return scratch.PathOf(f.File) }

// Changed implements source.Guarded.
func (f Local) Changed() bool {
	now, err := os.Stat(f.Path())
	return err != nil || !unchanged(f.opened, now)
}
