package capture

import (
	"bytes"
	"slices"
	"time"

	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// mostInMemory is how many bytes of changes gather before they go to disk.
const mostInMemory = 1 << 20

// buffer holds changes, as entries. Those of an open transaction lack the one before them, which tells of its commit.
type buffer struct {
	extent
	file *scratch.File // has all before tail
	tail []byte

	shapes  []*dblog.Shape // that the entries refer to
	columns []value.Column // of all of them, each with its last type
}

type extent struct{ rows, size int64 }

func (b *buffer) add(c *dblog.Change) error {
	if last := len(b.shapes) - 1; c.Shape != nil && (last < 0 || c.Shape != b.shapes[last]) {
		b.shapes = append(b.shapes, c.Shape)
		b.addColumns(c.Shape.Columns)
	}
	b.rows++
	return b.grow(appendChange(b.tail, c, len(b.shapes)-1))
}

func (b *buffer) addColumns(columns []value.Column) {
	for _, c := range columns {
		if i := slices.IndexFunc(b.columns, func(known value.Column) bool { return known.Name == c.Name }); i >= 0 {
			b.columns[i] = c
		} else {
			b.columns = append(b.columns, c)
		}
	}
}

// commit moves a transaction's changes here.
func (b *buffer) commit(transaction *buffer, at position, committed time.Time) error {
	defer transaction.cut(extent{})
	if err := b.grow(appendCommit(b.tail, at, committed, len(b.shapes))); err != nil {
		return err
	}
	b.rows, b.shapes = b.rows+transaction.rows, append(b.shapes, transaction.shapes...)
	b.addColumns(transaction.columns)
	for done := int64(0); done < transaction.size; done += mostInMemory {
		had, more := len(b.tail), int(min(transaction.size-done, mostInMemory))
		tail := slices.Grow(b.tail, more)[:had+more]
		if _, err := transaction.ReadAt(tail[had:], done); err != nil {
			return scratch.Explain(err)
		}
		if err := b.grow(tail); err != nil {
			return err
		}
	}
	return nil
}

// grow takes the tail with more bytes.
func (b *buffer) grow(tail []byte) (err error) {
	b.size, b.tail = b.size+int64(len(tail)-len(b.tail)), tail
	if len(tail) < mostInMemory {
		return nil
	}
	if b.file == nil {
		b.file, err = scratch.Create()
	}
	if err != nil {
		return err
	}
	_, err = b.file.WriteAt(tail, b.onDisk())
	b.tail = tail[:0]
	return scratch.Explain(err)
}

func (b *buffer) onDisk() int64 { return b.size - int64(len(b.tail)) }

// cut keeps only the changes that there were at some time.
func (b *buffer) cut(to extent) {
	b.tail, b.extent = b.tail[:max(to.size-b.onDisk(), 0)], to
	if to.rows > 0 {
		return
	}
	if b.file != nil {
		b.file.Discard()
	}
	b.file, b.shapes, b.columns = nil, nil, b.columns[:0]
}

func (b *buffer) ReadAt(p []byte, offset int64) (n int, err error) {
	onDisk := b.onDisk()
	if offset < onDisk {
		n, err = b.file.ReadAt(p[:min(int64(len(p)), onDisk-offset)], offset)
	}
	if n == len(p) || err != nil {
		return n, err
	}
	more, err := bytes.NewReader(b.tail).ReadAt(p[n:], offset+int64(n)-onDisk)
	return n + more, err
}
