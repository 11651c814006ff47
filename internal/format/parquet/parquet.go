package parquet

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/format/textio"
)

// openFile is an open file with its schema as a tree.
type openFile struct {
	*parquet.File
	columns []*node
	leaves  int
	data    *extendedFile
}

// catchPanic runs a call into the Parquet library, which panics on some damaged files.
func catchPanic(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return call()
}

func openParquet(data io.ReaderAt, size int64) (*openFile, error) {
	f := &openFile{data: &extendedFile{file: data, size: size}}
	return f, catchPanic(func() (err error) {
		if err := checkFooter(data, size); err != nil {
			return err
		}
		f.File, err = parquet.OpenFile(f.data, size,
			parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(16<<10))
		if err != nil {
			return err
		}
		builder := nodeBuilder{elements: f.Metadata().Schema}
		root := builder.build(f.Root())
		f.columns, f.leaves = root.children, root.end
		return nil
	})
}

// Schema returns the columns and the row count of a file that an engine can load directly.
// ok is false if the file is inside gzip or zstd, or has a column that is nested or that an engine would round.
func Schema(src record.Source) (columns []value.Column, rows int64, ok bool) {
	f, err := openParquet(src.Data, src.Size)
	if err != nil || len(f.columns) == 0 || len(f.columns) > record.MaxColumns {
		return nil, 0, false
	}
	seen := map[string]bool{}
	for _, node := range f.columns {
		if !node.flat() || !node.exact || seen[record.NormalizeName(node.name)] {
			return nil, 0, false
		}
		seen[record.NormalizeName(node.name)] = true
		columns = append(columns, value.Column{Name: node.name, Type: node.typ})
	}
	return columns, f.NumRows(), true
}

// Decode feeds the columns and the rows of s to out.
func Decode(s *textio.Input, out record.Consumer) error {
	data, size, release, err := s.RandomAccess()
	if err != nil {
		return err
	}
	defer release()
	f, err := openParquet(data, size)
	if err != nil {
		return s.Errorf(0, "cannot read it as Parquet: %w", record.Cause(err)).
			WithHint("copy or export it again, or set source.format")
	}
	if len(f.columns) > record.MaxColumns {
		return s.Wrap(1, record.ErrTooWide)
	}
	d := &decoder{s: s, file: f, out: out, leaves: make([][]parquet.Value, f.leaves)}
	for _, node := range f.columns {
		d.rec.Cells = append(d.rec.Cells, record.Cell{Name: node.name, SchemaType: node.columnType()})
	}
	if err := out.Header(s.At(0), d.rec.Cells, ""); err != nil {
		return err
	}
	for i, group := range f.RowGroups() {
		if err := d.readGroup(group, &f.Metadata().RowGroups[i]); err != nil {
			return err
		}
	}
	if d.rec.Line != f.NumRows() {
		return d.damaged(diag.Data.Errorf("its footer counts %d rows", f.NumRows()))
	}
	return nil
}

type decoder struct {
	s      *textio.Input
	file   *openFile
	out    record.Consumer
	rec    record.Record
	leaves [][]parquet.Value // the values of the current row, by leaf column
}

func (d *decoder) damaged(err error) error { return d.s.Wrap(d.rec.Line+1, record.Damaged(err)) }

func (d *decoder) readGroup(group parquet.RowGroup, meta *format.RowGroup) error {
	var rows parquet.Rows
	err := catchPanic(func() error {
		if err := d.file.data.preparePages(meta, group.ColumnChunks()); err != nil {
			return err
		}
		rows = group.Rows()
		return nil
	})
	if err != nil {
		return d.damaged(err)
	}
	defer func() { _ = catchPanic(rows.Close) }()
	for batch := make([]parquet.Row, 64); ; {
		var n int
		err := catchPanic(func() (err error) { n, err = rows.ReadRows(batch); return err })
		if err != nil && !errors.Is(err, io.EOF) {
			return d.damaged(err)
		}
		for _, row := range batch[:n] {
			if err := catchPanic(func() error { d.fill(row); return nil }); err != nil {
				return d.damaged(err)
			}
			d.rec.Line++
			if err := d.out.Record(&d.rec); err != nil {
				return err
			}
		}
		if err != nil || n == 0 {
			return nil
		}
	}
}

func (d *decoder) fill(row parquet.Row) {
	clear(d.leaves)
	row.Range(func(leaf int, values []parquet.Value) bool {
		d.leaves[leaf] = values
		return true
	})
	for i, node := range d.file.columns {
		c := &d.rec.Cells[i]
		node.read(c, d.leaves)
		if len(c.Text) > record.MaxRecordBytes {
			*c = c.Failed(diag.Data.Errorf("the value is longer than the limit of %d MiB", record.MaxRecordBytes>>20))
		}
	}
}
