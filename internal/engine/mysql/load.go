package mysql

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// insertEncoder loads by multi-row INSERT. LOAD DATA LOCAL is off by default,
// and only warns where it cuts a value.
type insertEncoder struct {
	dialect emit.Dialect
	table   *ir.Table
}

const insertBytes = 1 << 20 // well below any max_allowed_packet

func (s *server) NewEncoder(d emit.Dialect, t *ir.Table) engine.Encoder { return insertEncoder{d, t} }

// Encode writes a row's length, then its values.
func (e insertEncoder) Encode(dst []byte, row []value.Value) []byte {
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

func (e insertEncoder) Load(ctx context.Context, c *engine.Conn, file *scratch.File) error {
	return e.insert(ctx, c, file, func(row []byte) []byte { return row })
}

// speller gives the SQL of an encoded row.
type speller func(row []byte) []byte

func (e insertEncoder) insert(ctx context.Context, c *engine.Conn, file *scratch.File, spell speller) error {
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
			if err := c.ExecSQL(ctx, sql.String()); err != nil {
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
		sql.Write(spell(row))
	}
}
