package engine

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/scd2c/scd2c/internal/emit"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/scratch"
	"github.com/scd2c/scd2c/internal/value"
)

// Stage holds rows on disk, in the form that the engine loads fastest. So
// memory stays bounded, and a load can be repeated without reading its source again.
type Stage struct {
	Rows int64

	table   *ir.Table
	file    *scratch.File
	out     *bufio.Writer
	encoder encoder
	row     []byte
}

type encoder interface {
	encode(dst []byte, row []value.Value) []byte
	load(ctx context.Context, c *Conn, file *scratch.File) error
}

// NewStage starts an empty stage for a table.
func (c *Conn) NewStage(t *ir.Table) (*Stage, error) {
	file, err := scratch.Create()
	if err != nil {
		return nil, err
	}
	return &Stage{table: t, file: file, out: bufio.NewWriterSize(file, 256<<10), encoder: c.db.newEncoder(c.dialect, t)}, nil
}

// Add appends a row of canonical values, one for each column of the table.
func (s *Stage) Add(row []value.Value) error {
	s.Rows++
	s.row = s.encoder.encode(s.row[:0], row)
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
	if err := s.encoder.load(ctx, c, s.file); err != nil {
		return fmt.Errorf("loading rows: %w", err)
	}
	return nil
}

// insertEncoder loads by multi-row INSERT. LOAD DATA LOCAL is off by default,
// and only warns where it cuts a value.
type insertEncoder struct {
	dialect emit.Dialect
	table   *ir.Table
}

const insertBytes = 1 << 20 // well below any max_allowed_packet

func (s *server) newEncoder(d emit.Dialect, t *ir.Table) encoder { return insertEncoder{d, t} }

// encode writes a row's length, then its values.
func (e insertEncoder) encode(dst []byte, row []value.Value) []byte {
	dst = append(dst, 0, 0, 0, 0, '(')
	for i, v := range row {
		if v.Valid {
			dst = append(dst, e.dialect.Literal(v.Text, e.table.Columns[i].Type)...)
		} else {
			dst = append(dst, "NULL"...)
		}
		dst = append(dst, ',')
	}
	dst[len(dst)-1] = ')'
	binary.LittleEndian.PutUint32(dst, uint32(len(dst)-4))
	return dst
}

func (e insertEncoder) load(ctx context.Context, c *Conn, file *scratch.File) error {
	in := bufio.NewReaderSize(file.FromStart(), 256<<10)
	start := "INSERT INTO " + emit.TableName(e.dialect, e.table) + " VALUES "
	var sql strings.Builder
	for {
		var length uint32
		err := binary.Read(in, binary.LittleEndian, &length)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if sql.Len() > 0 && (err != nil || sql.Len()+int(length) > insertBytes) {
			if err := c.exec(ctx, sql.String()); err != nil {
				return err
			}
			sql.Reset()
		}
		switch {
		case err != nil:
			return nil
		case sql.Len() == 0:
			sql.WriteString(start)
		default:
			sql.WriteByte(',')
		}
		row := make([]byte, length)
		if _, err := io.ReadFull(in, row); err != nil {
			return err
		}
		sql.Write(row)
	}
}
