package engine

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// spoolBuffer is the most bytes that a spool keeps in memory, besides one row. A small batch needs no file.
const spoolBuffer = 256 << 10

// Spool holds rows, on disk if they are many, in the form that the engine loads fastest. So
// memory stays bounded, and a load can be repeated without reading its source again.
type Spool struct {
	Rows int64

	// What a Driver needs to encode and to load them.
	Table   *ir.Table
	Dialect emit.Dialect
	Conceal bool // see Options

	Longest int // the bytes of the longest row

	driver Driver
	file   *scratch.File // nil until it is needed
	buffer []byte        // the rows after those in the file
	early  *earlyLoad    // see StartFill
}

// NewSpool starts an empty spool for a table.
func (c *Conn) NewSpool(t *ir.Table) (*Spool, error) {
	conceal := c.db.options.Conceal
	if conceal && c.Capabilities().RowsAsText {
		return nil, program.ErrSecretAsText
	}
	return &Spool{Table: t, Dialect: c.dialect, Conceal: conceal, driver: c.db.driver}, nil
}

// Add appends a row of canonical values, one for each column of the table.
func (s *Spool) Add(row []value.Value) error {
	before := len(s.buffer)
	s.buffer = s.driver.Encode(s.buffer, s, row)
	s.Rows, s.Longest = s.Rows+1, max(s.Longest, len(s.buffer)-before)
	if len(s.buffer) < spoolBuffer {
		return nil
	}
	s.loadEarly()
	return s.flush()
}

// AppendJSON is a Driver's Encode: it writes an array of texts, with blobs in hex and each ' as quote.
func (s *Spool) AppendJSON(dst []byte, row []value.Value, quote string) []byte {
	dst = append(dst, '[')
	for i, v := range row {
		switch {
		case !v.Valid:
			dst = append(dst, "null"...)
		case s.Table.Columns[i].Type.Kind == value.Blob:
			dst = append(hex.AppendEncode(append(dst, '"'), []byte(v.Text)), '"')
		default:
			quoted, _ := json.Marshal(v.Text) // a string always can be
			dst = append(dst, bytes.ReplaceAll(quoted, []byte("'"), []byte(quote))...)
		}
		dst = append(dst, ',')
	}
	return append(dst[:len(dst)-1], "]\n"...)
}

func (s *Spool) flush() (err error) {
	if s.file == nil {
		s.file, err = scratch.Create()
		if err != nil {
			return err
		}
	}
	written, err := s.file.Write(s.buffer)
	s.buffer = slices.Delete(s.buffer, 0, written)
	return scratch.Explain(err)
}

// Lines reads the rows from the start.
func (s *Spool) Lines() io.Reader {
	if s.file == nil {
		return bytes.NewReader(s.buffer)
	}
	return io.MultiReader(s.file.FromStart(), bytes.NewReader(s.buffer))
}

// Path names a file that has all the rows.
func (s *Spool) Path() (string, error) {
	if err := s.flush(); err != nil {
		return "", err
	}
	return s.file.Path(), nil
}

// Close removes the rows.
func (s *Spool) Close() {
	s.Wait()
	if s.file != nil {
		s.file.Discard()
	}
}

// EachChunk is for a driver that sends rows in the text of statements. It joins the lines with commas, up to a size
// that only a single line may pass. Respell, if set, changes each line first.
func (s *Spool) EachChunk(size int, respell func(line []byte) []byte, each func(chunk []byte) error) error {
	var chunk []byte
	lines := bufio.NewScanner(s.Lines())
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
	if s.Rows == 0 {
		return nil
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
