package capture

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/cdc"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// mostInMemory is how many bytes of lines gather before they go to disk.
const mostInMemory = 1 << 20

// lines are changes, one on each. Those of an open transaction lack their start, which says where it is in the log.
type lines struct {
	extent
	file *scratch.File // has all before tail
	tail []byte

	shape   *dblog.Shape
	columns []value.Column // of all the shapes so far, each with its last type
}

type extent struct{ rows, size int64 }

func (l *lines) add(c *dblog.Change) error {
	line := append(append(append(l.tail, `"op":"`...), c.Action...), '"')
	switch c.Action {
	case record.Truncate:
	case record.Delete:
		line = appendRow(append(line, `,"row":`...), c.Shape, func(i int) (dblog.Value, bool) {
			return c.Old[i], c.Old[i].State != dblog.Unchanged
		})
	default:
		line = appendUpsert(line, c)
	}
	if c.Shape != l.shape && c.Shape != nil {
		l.shape = c.Shape
		l.addColumns(c.Shape.Columns)
	}
	return l.grow(append(line, "}\n"...))
}

// appendUpsert gives of the old row only what differs, which is enough to show a change of key.
func appendUpsert(line []byte, c *dblog.Change) []byte {
	line = appendRow(append(line, `,"row":`...), c.Shape, func(i int) (dblog.Value, bool) {
		if c.New[i].State == dblog.Unchanged && c.Old != nil && c.Old[i].State == dblog.Given {
			return c.Old[i], true
		}
		return c.New[i], true
	})
	if c.Old == nil {
		return line
	}
	return appendRow(append(line, `,"old":`...), c.Shape, func(i int) (dblog.Value, bool) {
		before, after := c.Old[i], c.New[i]
		return before, before != after && before.State != dblog.Unchanged && after.State != dblog.Unchanged
	})
}

func appendRow(line []byte, shape *dblog.Shape, cell func(i int) (v dblog.Value, wanted bool)) []byte {
	line = append(line, '{')
	for i, column := range shape.Columns {
		v, wanted := cell(i)
		if !wanted {
			continue
		}
		line = append(value.AppendString(line, column.Name), ':')
		switch {
		case v.State == dblog.Null:
			line = append(line, "null"...)
		case v.State == dblog.Unchanged:
			line = append(line, cdc.Unchanged...)
		case column.Type.Kind == value.Blob:
			line = append(base64.StdEncoding.AppendEncode(append(line, '"'), []byte(v.Text)), '"')
		case !utf8.ValidString(v.Text):
			line = append(line, cdc.NotText...)
		default:
			line = value.AppendString(line, v.Text)
		}
		line = append(line, ',')
	}
	return append(bytes.TrimSuffix(line, []byte(",")), '}')
}

func (l *lines) addColumns(columns []value.Column) {
	for _, c := range columns {
		if i := slices.IndexFunc(l.columns, func(known value.Column) bool { return known.Name == c.Name }); i >= 0 {
			l.columns[i] = c
		} else {
			l.columns = append(l.columns, c)
		}
	}
}

// commit moves a transaction's lines here, and completes each.
func (l *lines) commit(transaction *lines, at position, committed time.Time) error {
	defer transaction.cut(extent{})
	start := strconv.AppendInt([]byte(`{"copy":`), at.Copy, 10)
	start = strconv.AppendInt(append(start, `,"commit":`...), at.Commits, 10)
	start = append(strconv.AppendInt(append(start, `,"time":`...), committed.UnixMicro(), 10), ',')
	l.addColumns(transaction.columns)
	size := transaction.size
	from := bufio.NewReaderSize(io.NewSectionReader(transaction, 0, size), int(min(size, 1<<16)))
	for range transaction.rows {
		line, err := append(l.tail, start...), bufio.ErrBufferFull
		for errors.Is(err, bufio.ErrBufferFull) {
			var piece []byte
			piece, err = from.ReadSlice('\n')
			line = append(line, piece...)
		}
		if err != nil {
			return scratch.Explain(err)
		}
		if err := l.grow(line); err != nil {
			return err
		}
	}
	return nil
}

// grow takes the tail with one more line.
func (l *lines) grow(tail []byte) (err error) {
	l.rows, l.size, l.tail = l.rows+1, l.size+int64(len(tail)-len(l.tail)), tail
	if len(tail) < mostInMemory {
		return nil
	}
	if l.file == nil {
		l.file, err = scratch.Create()
	}
	if err != nil {
		return err
	}
	_, err = l.file.WriteAt(tail, l.onDisk())
	l.tail = tail[:0]
	return scratch.Explain(err)
}

func (l *lines) onDisk() int64 { return l.size - int64(len(l.tail)) }

// cut keeps only the lines that there were at some time.
func (l *lines) cut(to extent) {
	l.tail, l.extent = l.tail[:max(to.size-l.onDisk(), 0)], to
	if to.rows > 0 {
		return
	}
	if l.file != nil {
		l.file.Discard()
	}
	l.file, l.shape, l.columns = nil, nil, l.columns[:0]
}

func (l *lines) ReadAt(p []byte, offset int64) (n int, err error) {
	onDisk := l.onDisk()
	if offset < onDisk {
		n, err = l.file.ReadAt(p[:min(int64(len(p)), onDisk-offset)], offset)
	}
	if n == len(p) || err != nil {
		return n, err
	}
	more, err := bytes.NewReader(l.tail).ReadAt(p[n:], offset+int64(n)-onDisk)
	return n + more, err
}
