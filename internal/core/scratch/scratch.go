// Package scratch makes temporary files, which callers write and then read back.
// On Linux a file is unlinked at once, so even a killed process leaves nothing behind.
package scratch

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// File is a temporary file.
type File struct {
	*os.File
	named bool
}

// Create makes an empty file in the system's temporary folder.
func Create() (*File, error) {
	file, err := os.CreateTemp("", "scd2c-*")
	if err != nil {
		return nil, Explain(err)
	}
	return &File{File: file, named: !hasProcPath(file) || os.Remove(file.Name()) != nil}, nil
}

func procPath(file *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", file.Fd()) }

func hasProcPath(file *os.File) bool {
	_, err := os.Stat(procPath(file))
	return runtime.GOOS == "linux" && err == nil
}

// PathOf is a name by which this process can open a file again. On Linux it does not depend on the file's own.
func PathOf(file *os.File) string {
	if hasProcPath(file) {
		return procPath(file)
	}
	return file.Name()
}

// Path is a name by which this process can open the file again.
func (f *File) Path() string { return PathOf(f.File) }

// FromStart reads the file from its start, without moving the offset for writes.
func (f *File) FromStart() io.Reader { return io.NewSectionReader(f, 0, math.MaxInt64) }

// Discard closes and removes the file.
func (f *File) Discard() {
	_ = f.Close() // its content is not wanted
	if f.named {
		_ = os.Remove(f.Name())
	}
}

// Explain adds the next step to an error in writing a temporary file. Nil stays nil.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	return diag.Connection.Errorf("cannot write a temporary file: %w", err).
		WithHint("set TMPDIR to a folder with room for one batch")
}

// SyncFolder makes the renaming of a temporary file into a folder outlast a power cut.
func SyncFolder(dir string) error {
	if runtime.GOOS == "windows" { // it cannot sync a folder
		return nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
