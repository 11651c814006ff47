package input

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/parquet-go/parquet-go"

	"github.com/scd2c/scd2c/internal/value"
)

// parquetFile is an open file with its schema as a tree.
type parquetFile struct {
	*parquet.File
	columns []*parquetNode
	leaves  int
}

// guarded runs a call into the Parquet library, which panics on some damaged files.
func guarded(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return call()
}

func openParquet(data io.ReaderAt, size int64) (*parquetFile, error) {
	f := &parquetFile{}
	return f, guarded(func() (err error) {
		f.File, err = parquet.OpenFile(data, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(16<<10))
		if err != nil {
			return err
		}
		builder := nodeBuilder{elements: f.Metadata().Schema}
		root := builder.build(f.Root())
		f.columns, f.leaves = root.children, root.end
		return nil
	})
}

// ParquetSchema returns the columns and the row count of a Parquet file that an
// engine may read by itself: one that is not inside gzip or zstd, and whose
// columns are flat and hold exactly the values of the types returned.
func ParquetSchema(src Source) (columns []value.Column, rows int64, ok bool) {
	f, err := openParquet(src.Data, src.Size)
	if err != nil || len(f.columns) == 0 || len(f.columns) > MaxColumns {
		return nil, 0, false
	}
	seen := map[string]bool{}
	for _, node := range f.columns {
		if !node.flat() || !node.exact || seen[fold(node.name)] {
			return nil, 0, false
		}
		seen[fold(node.name)] = true
		columns = append(columns, value.Column{Name: node.name, Type: node.native})
	}
	return columns, f.NumRows(), true
}

func decodeParquet(s *stream, out consumer) error {
	data, size := s.Data, s.Source.Size
	if s.compressed { // Parquet is read from its end, so it needs a file of its own
		spool, err := os.CreateTemp("", "scd2c-*.parquet")
		if err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
		defer func() { _, _ = spool.Close(), os.Remove(spool.Name()) }()
		if size, err = io.Copy(spool, s.Reader); err != nil {
			return fmt.Errorf("%s: cannot decompress it into %s: %w", s.Name, os.TempDir(), err)
		}
		data = spool
	}
	f, err := openParquet(data, size)
	if err != nil {
		return fmt.Errorf("%s: cannot read it as Parquet: %w\nhint: copy or export it again, or set source.format", s.Name, err)
	}
	if len(f.columns) > MaxColumns {
		return s.tooWide(1)
	}
	d := &parquetDecoder{s: s, file: f, out: out, leaves: make([][]parquet.Value, f.leaves)}
	for _, node := range f.columns {
		d.rec.cells = append(d.rec.cells, cell{name: node.name, native: node.columnType()})
	}
	if err := out.header(s.Name, d.rec.cells, ""); err != nil {
		return err
	}
	for _, group := range f.RowGroups() {
		if err := d.readGroup(group); err != nil {
			return err
		}
	}
	if d.rec.line != f.NumRows() {
		return d.damaged(fmt.Errorf("its footer counts %d rows", f.NumRows()))
	}
	return nil
}

type parquetDecoder struct {
	s      *stream
	file   *parquetFile
	out    consumer
	rec    record
	leaves [][]parquet.Value // the values of the row at hand, by leaf column
}

func (d *parquetDecoder) damaged(err error) error {
	return d.s.errorf(d.rec.line+1, "%w", unreadable(err))
}

func (d *parquetDecoder) readGroup(group parquet.RowGroup) error {
	var rows parquet.Rows
	if err := guarded(func() error { rows = group.Rows(); return nil }); err != nil {
		return d.damaged(err)
	}
	defer func() { _ = guarded(rows.Close) }()
	for batch := make([]parquet.Row, 64); ; {
		var n int
		err := guarded(func() (err error) { n, err = rows.ReadRows(batch); return err })
		if err != nil && !errors.Is(err, io.EOF) {
			return d.damaged(err)
		}
		for _, row := range batch[:n] {
			if err := guarded(func() error { d.fill(row); return nil }); err != nil {
				return d.damaged(err)
			}
			d.rec.line++
			if err := d.out.record(&d.rec); err != nil {
				return err
			}
		}
		if err != nil || n == 0 {
			return nil
		}
	}
}

func (d *parquetDecoder) fill(row parquet.Row) {
	clear(d.leaves)
	row.Range(func(leaf int, values []parquet.Value) bool {
		d.leaves[leaf] = values
		return true
	})
	for i, node := range d.file.columns {
		c := &d.rec.cells[i]
		c.form, c.text = node.read(d.leaves)
		if len(c.text) > MaxRecordBytes {
			c.form, c.text = formBroken, fmt.Sprintf("the value is longer than the limit of %d MiB", MaxRecordBytes>>20)
		}
	}
}
