package engine

import (
	"bufio"
	"context"
	"fmt"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// Stage holds rows on disk, in the form that the engine loads fastest. So
// memory stays bounded, and a load can be repeated without reading its source again.
type Stage struct {
	Rows int64

	table   *ir.Table
	file    *scratch.File
	out     *bufio.Writer
	encoder Encoder
	row     []byte
}

// NewStage starts an empty stage for a table.
func (c *Conn) NewStage(t *ir.Table) (*Stage, error) {
	encoder := c.db.driver.NewEncoder(c.dialect, t)
	if c.db.options.Conceal {
		if c.Capabilities().RowsAsText {
			return nil, program.ErrSecretAsText
		}
		if concealer, must := c.db.driver.(Concealer); must {
			encoder = concealer.NewConcealingEncoder(c.dialect, t)
		}
	}
	file, err := scratch.Create()
	if err != nil {
		return nil, err
	}
	return &Stage{table: t, file: file, out: bufio.NewWriterSize(file, 256<<10), encoder: encoder}, nil
}

// Add appends a row of canonical values, one for each column of the table.
func (s *Stage) Add(row []value.Value) error {
	s.Rows++
	s.row = s.encoder.Encode(s.row[:0], row)
	_, err := s.out.Write(s.row)
	return scratch.Explain(err)
}

// Close removes the rows.
func (s *Stage) Close() { s.file.Discard() }

// Load inserts the staged rows into their table.
func (c *Conn) Load(ctx context.Context, s *Stage) error {
	if err := s.out.Flush(); err != nil || s.Rows == 0 {
		return scratch.Explain(err)
	}
	if err := s.encoder.Load(ctx, c, s.file); err != nil {
		return fmt.Errorf("loading rows: %w", err)
	}
	return nil
}
