package capture

import (
	"bufio"
	"encoding/base64"
	"encoding/binary"
	"io"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/cdc"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// An entry is its length, a letter, and then numbers or rows. It never outlasts the process.
const (
	ofCommit   = 'c' // its copy, number and time, and how many shapes come before its own
	ofUpsert   = 'u' // its shape, its row, and perhaps the old one
	ofDelete   = 'd' // its shape and its row
	ofTruncate = 't'
)

// A row has one of these for each column.
const (
	isAbsent = iota
	isNull
	isUnchanged
	isNotText
	isText // and then its length and its bytes
)

var order = binary.LittleEndian

func appendCommit(dst []byte, at position, committed time.Time, shapes int) []byte {
	dst = append(order.AppendUint32(dst, 1+4*8), ofCommit)
	for _, n := range [...]int64{at.Copy, at.Commits, committed.UnixMicro(), int64(shapes)} {
		dst = order.AppendUint64(dst, uint64(n))
	}
	return dst
}

func appendChange(dst []byte, c *dblog.Change, shape int) []byte {
	start := len(dst)
	dst = order.AppendUint32(dst, 0)
	switch c.Action {
	case record.Truncate:
		dst = append(dst, ofTruncate)
	case record.Delete:
		dst = appendRow(order.AppendUint32(append(dst, ofDelete), uint32(shape)), c, func(i int) (dblog.Value, bool) {
			return c.Old[i], c.Old[i].State != dblog.Unchanged
		})
	default:
		dst = appendUpsert(order.AppendUint32(append(dst, ofUpsert), uint32(shape)), c)
	}
	order.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// appendUpsert gives of the old row only what differs, which is enough to show a change of key.
func appendUpsert(dst []byte, c *dblog.Change) []byte {
	dst = appendRow(dst, c, func(i int) (dblog.Value, bool) {
		if c.New[i].State == dblog.Unchanged && c.Old != nil && c.Old[i].State == dblog.Given {
			return c.Old[i], true
		}
		return c.New[i], true
	})
	if c.Old == nil {
		return dst
	}
	return appendRow(dst, c, func(i int) (dblog.Value, bool) {
		before, after := c.Old[i], c.New[i]
		return before, before != after && before.State != dblog.Unchanged && after.State != dblog.Unchanged
	})
}

func appendRow(dst []byte, c *dblog.Change, cell func(i int) (v dblog.Value, wanted bool)) []byte {
	for i := range c.Shape.Columns {
		v, wanted := cell(i)
		if c.Shape.Columns[i].Type.Kind == value.Blob && wanted {
			v.Text = base64.StdEncoding.EncodeToString([]byte(v.Text))
		}
		switch {
		case !wanted:
			dst = append(dst, isAbsent)
		case v.State == dblog.Null:
			dst = append(dst, isNull)
		case v.State == dblog.Unchanged:
			dst = append(dst, isUnchanged)
		case !utf8.ValidString(v.Text):
			dst = append(dst, isNotText)
		default:
			dst = append(order.AppendUint32(append(dst, isText), uint32(len(v.Text))), v.Text...)
		}
	}
	return dst
}

// readEntries gives the changes of a batch.
func readEntries(src record.Source, shapes []*dblog.Shape, each func(*record.Change) error) error {
	from := bufio.NewReaderSize(io.NewSectionReader(src.Data, 0, src.Size), int(min(src.Size, 1<<16)))
	c, own, entry := &record.Change{}, shapes, make([]byte, 4)
	for done := int64(0); done < src.Size; done += int64(4 + len(entry)) {
		if _, err := io.ReadFull(from, entry[:4]); err != nil {
			return scratch.Explain(err)
		}
		size := int(order.Uint32(entry[:4]))
		if size > record.MaxRecordBytes {
			return src.TooLong(c.Line + 1)
		}
		entry = slices.Grow(entry[:0], size)[:size]
		if _, err := io.ReadFull(from, entry); err != nil {
			return scratch.Explain(err)
		}
		switch entry[0] {
		case ofCommit:
			number := func(i int) int64 { return int64(order.Uint64(entry[1+8*i:])) }
			c.Copy, c.Commit, c.Micros, own = number(0), number(1), number(2), shapes[number(3):]
			continue
		case ofTruncate:
			c.Action, c.Row, c.Old = record.Truncate, c.Row[:0], c.Old[:0]
		default:
			shape, rest := own[order.Uint32(entry[1:])], string(entry[5:])
			c.Action = record.Upsert
			if entry[0] == ofDelete {
				c.Action = record.Delete
			}
			c.Row, rest = readRow(c.Row[:0], shape, rest)
			c.Old, _ = readRow(c.Old[:0], shape, rest)
		}
		c.Line++
		if err := each(c); err != nil {
			return err
		}
	}
	return nil
}

func readRow(cells []record.Cell, shape *dblog.Shape, data string) (_ []record.Cell, rest string) {
	for i := 0; i < len(shape.Columns) && data != ""; i++ {
		kind, name := data[0], shape.Columns[i].Name
		data = data[1:]
		switch kind {
		case isNull:
			cells = append(cells, record.Cell{Name: name})
		case isUnchanged:
			cells = append(cells, record.Cell{Name: name, Form: record.Nested, Text: cdc.Unchanged})
		case isNotText:
			cells = append(cells, record.Cell{Name: name, Form: record.Nested, Text: cdc.NotText})
		case isText:
			end := 4 + order.Uint32([]byte(data[:4]))
			cells, data = append(cells, record.Cell{Name: name, Form: record.String, Text: data[4:end]}), data[end:]
		}
	}
	return cells, data
}
