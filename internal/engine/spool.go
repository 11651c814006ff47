package engine

import (
	"bufio"
	"context"
	"fmt"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// Spool holds rows on disk, in the form that the engine loads fastest. So
// memory stays bounded, and a load can be repeated without reading its source again.
type Spool struct {
	Rows int64

	// What a Driver needs to encode and to load them.
	Table   *ir.Table
	Dialect emit.Dialect
	Conceal bool // see Options
	File    *scratch.File
	Longest int // the bytes of the longest row

	driver Driver
	out    *bufio.Writer
	row    []byte
}

// NewSpool starts an empty spool for a table.
func (c *Conn) NewSpool(t *ir.Table) (*Spool, error) {
	conceal := c.db.options.Conceal
	if conceal && c.Capabilities().RowsAsText {
		return nil, program.ErrSecretAsText
	}
	file, err := scratch.Create()
	if err != nil {
		return nil, err
	}
	out := bufio.NewWriterSize(file, 256<<10)
	return &Spool{Table: t, Dialect: c.dialect, Conceal: conceal, File: file, driver: c.db.driver, out: out}, nil
}

// Add appends a row of canonical values, one for each column of the table.
func (s *Spool) Add(row []value.Value) error {
	s.row = s.driver.Encode(s.row[:0], s, row)
	s.Rows, s.Longest = s.Rows+1, max(s.Longest, len(s.row))
	_, err := s.out.Write(s.row)
	return scratch.Explain(err)
}

// Close removes the rows.
func (s *Spool) Close() { s.File.Discard() }

// EachChunk is for a driver that sends rows in the text of statements. It joins the lines with commas, up to a size
// that only a single line may pass. Respell, if set, changes each line first.
func (s *Spool) EachChunk(size int, respell func(line []byte) []byte, each func(chunk []byte) error) error {
	var chunk []byte
	lines := bufio.NewScanner(s.File.FromStart())
	lines.Buffer(make([]byte, 64<<10), s.Longest+1)
	for lines.Scan() {
		line := lines.Bytes()
		if respell != nil {
			line = respell(line)
		}
		if len(chunk) > 0 && len(chunk)+len(line) > size {
			if err := each(chunk[1:]); err != nil {
				return err
			}
			chunk = chunk[:0]
		}
		chunk = append(append(chunk, ','), line...)
	}
	if err := lines.Err(); err != nil || len(chunk) == 0 {
		return err
	}
	return each(chunk[1:])
}

// Load inserts the spooled rows into their table.
func (c *Conn) Load(ctx context.Context, s *Spool) error {
	if err := s.out.Flush(); err != nil || s.Rows == 0 {
		return scratch.Explain(err)
	}
	err := s.driver.Load(ctx, c, s)
	c.noteWrite(s.Table, s.Rows, err == nil)
	if err != nil {
		return fmt.Errorf("loading rows: %w", err)
	}
	return nil
}

// ParquetRow is the column of a Parquet file's rows that numbers them from 0.
var ParquetRow = ir.Col("file_row_number", ir.BigInt)

// ViewParquet makes a work table of an embedded database a view of a Parquet file, so that its rows are never copied.
// Outputs gives each column from the file's. If a row of the file is irregular, or has a NUL in a text or a value of
// more than maxBytes, it does nothing and returns false.
func (c *Conn) ViewParquet(
	ctx context.Context, t *ir.Table, path string, outputs []ir.Output, irregular ir.Expr, maxBytes int,
) (bool, error) {
	if !c.Embedded() {
		return false, nil
	}
	rows, faults := c.db.file.ReadParquet(c.dialect, path, outputs, irregular, maxBytes)
	if rows == "" {
		return false, nil
	}
	if found, err := c.Texts(ctx, faults); err != nil || len(found) > 0 {
		return false, err
	}
	if err := c.Exec(ctx, ir.Create{Table: t}, ir.Drop{Table: t}); err != nil { // whether it is a table or a view
		return false, err
	}
	c.view = t
	return true, c.ExecSQL(ctx, "CREATE TEMPORARY VIEW "+c.dialect.Quote(t.Name)+" AS "+rows)
}
