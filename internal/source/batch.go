package source

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// Batch is one unit of input.
type Batch struct {
	Name    string
	Parts   []format.Source
	Content string // a digest of the parts

	ID           string // empty if the content, or a snapshot's version, names it
	Position     string // how far the source is read once the batch is applied
	Unreplayable bool   // it cannot be read again, so it has a UniqueID, and is finished even after a signal
	OnlyPosition bool   // it has no rows, and is not entered in the ledger
	Version      Version

	// Columns and Keys are set if the source knows them from a catalog.
	Columns []value.Column
	Keys    []string

	// Read, if set, gives the rows in place of the one part, which then only locates them.
	Read func(ctx context.Context, config format.Config, each func(*format.Row) error) error
	// Retried are the batches whose quarantined rows these are.
	Retried program.Span

	// InDatabase is set, in place of Parts, if the rows are in a table, which the plan reads.
	InDatabase bool
	// Events is how many it had. The runner sets that once it is applied.
	Events int64

	// The rest is for files.
	Paths   []string
	Written time.Time // when the last one was
	// Stamp names the versions of the objects that the parts are, if they all are. Equal stamps mean equal Content.
	Stamp string
	// Fetch, if set, must succeed before there are Parts and Content. It may be called again after a failure.
	Fetch func(ctx context.Context) error
	Queue Queue // the batches that are ready behind this one

	release []func()
}

// Queue lets a batch take in some of those that are ready behind it. It is valid until the next call of Next.
type Queue interface {
	Names() []string
	// Peek opens one, which stays in the queue.
	Peek(ctx context.Context, name string) (*Batch, error)
	// Merge moves the parts of some into the batch, whose own must be open.
	Merge(ctx context.Context, into *Batch, names []string) error
	// Sample opens some of their parts, so that a type can suit them too.
	Sample(ctx context.Context) *Batch
}

// ErrChanged says that a file was written to while it was being read.
var ErrChanged = errors.New("changed while it was being read")

// Local is the data of a part that is a file on this machine.
type Local interface {
	Path() string  // by which this process can open it again
	Changed() bool // since it was opened
}

// UniqueID names a batch that nothing else names.
func UniqueID(kind string) string { return kind + " " + strings.ToLower(rand.Text()) }

// Add appends a part, and what Close must do for it.
func (b *Batch) Add(part format.Source, release func()) {
	b.Parts, b.release = append(b.Parts, part), append(b.release, release)
}

// Spool appends a part that can be read only once, by way of a temporary file.
func (b *Batch) Spool(name string, from io.Reader) error {
	file, err := scratch.Create()
	if err != nil {
		return err
	}
	size, err := io.Copy(file, from)
	if err != nil {
		file.Discard()
		return diag.Connection.Errorf("reading %s: %w", name, err)
	}
	b.Add(format.Source{Name: name, Data: file, Size: size}, file.Discard)
	return nil
}

// Close releases the parts.
func (b *Batch) Close() {
	for _, release := range b.release {
		release()
	}
	b.release = nil
}

// Keep returns a batch that takes over the parts, and outlives this one.
// Parts in memory go to disk, since all of a source would not fit.
func (b *Batch) Keep() (*Batch, error) {
	kept := *b
	b.release = nil
	if len(kept.release) > 0 || b.Read != nil {
		return &kept, nil
	}
	kept.Parts = nil
	for i, part := range b.Parts {
		if err := kept.Spool(part.Name, io.NewSectionReader(part.Data, 0, part.Size)); err != nil {
			return nil, err
		}
		kept.Parts[i].Location, kept.Parts[i].Message = part.Location, part.Message
	}
	return &kept, nil
}

// Hash sets Content to a digest of the parts' bytes, whatever their order.
func (b *Batch) Hash() error {
	sums := make([]string, len(b.Parts))
	for i, part := range b.Parts {
		hash, buffer := sha256.New(), make([]byte, min(part.Size+1, 1<<20))
		if _, err := io.CopyBuffer(hash, io.NewSectionReader(part.Data, 0, part.Size), buffer); err != nil {
			return diag.Connection.Errorf("reading %s: %w", part.Name, err)
		}
		sums[i] = fmt.Sprintf("%x", hash.Sum(nil))
	}
	slices.Sort(sums)
	if len(sums) == 1 {
		b.Content = sums[0]
	} else {
		b.Content = fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(sums, " "))))
	}
	return nil
}

// LedgerName is what the ledger says the batch came from.
func (b *Batch) LedgerName() string {
	name := b.Name
	if len(b.Paths) > 0 {
		name = b.Paths[0]
	}
	return strings.ToValidUTF8(name, "?")
}

// Location names a line of a part, for messages.
func (b *Batch) Location(part int, line int64) string { return b.Parts[part].At(line).String() }

// Rows decodes the batch, and passes each row with the number of its part to each.
// Progress, if set, hears now and then how many of a part's bytes are read.
func (b *Batch) Rows(
	ctx context.Context, config format.Config, progress func(done, total int64), each func(int, *format.Row) error,
) error {
	if b.Read != nil {
		return b.Read(ctx, config, func(row *format.Row) error { return each(0, row) })
	}
	rows := 0
	for i, part := range b.Parts {
		read := &countingReader{ReaderAt: part.Data}
		part.Data = read
		err := format.Read(ctx, part, config, func(row *format.Row) error {
			rows++
			if progress != nil && rows%8192 == 1 {
				progress(min(read.count.Load(), part.Size), part.Size)
			}
			return each(i, row)
		})
		if err != nil {
			return err
		}
	}
	return b.CheckUnchanged()
}

// CheckUnchanged fails with ErrChanged if a part is no longer what Content says.
func (b *Batch) CheckUnchanged() error {
	for _, part := range b.Parts {
		if file, isLocal := part.Data.(Local); isLocal && file.Changed() {
			return diag.Data.Errorf("%s %w", part.Name, ErrChanged).
				WithHint("write it under another name, such as one ending in .tmp, and then rename it")
		}
	}
	return nil
}

type countingReader struct {
	io.ReaderAt
	count atomic.Int64
}

func (r *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.ReaderAt.ReadAt(p, offset)
	r.count.Add(int64(n))
	return n, err
}
