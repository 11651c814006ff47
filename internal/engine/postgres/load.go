package postgres

import (
	"context"
	"encoding/hex"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// copyEncoder loads by COPY, in its text format. The server takes every canonical value as it is.
type copyEncoder struct {
	dialect emit.Dialect
	table   *ir.Table
}

func (s *server) NewEncoder(d emit.Dialect, t *ir.Table) engine.Encoder { return copyEncoder{d, t} }

var escapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func (e copyEncoder) Encode(dst []byte, row []value.Value) []byte {
	for i, v := range row {
		switch {
		case !v.Valid:
			dst = append(dst, `\N`...)
		case e.table.Columns[i].Type.Kind == value.Blob:
			dst = hex.AppendEncode(append(dst, `\\x`...), []byte(v.Text))
		default:
			for _, b := range []byte(v.Text) {
				if escapes[b] != 0 {
					dst, b = append(dst, '\\'), escapes[b]
				}
				dst = append(dst, b)
			}
		}
		dst = append(dst, '\t')
	}
	dst[len(dst)-1] = '\n'
	return dst
}

func (e copyEncoder) Load(ctx context.Context, c *engine.Conn, file *scratch.File) error {
	sql := "COPY " + emit.TableName(e.dialect, e.table) + " FROM STDIN"
	return c.ExecRaw(ctx, sql, func(ctx context.Context, conn any) error {
		_, err := conn.(*stdlib.Conn).Conn().PgConn().CopyFrom(ctx, file.FromStart(), sql)
		return err
	})
}
