package postgres

import (
	"context"
	"encoding/hex"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

var escapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

// Encode writes the text format of COPY. The server takes every canonical value as it is.
func (*server) Encode(dst []byte, s *engine.Spool, row []value.Value) []byte {
	for i, v := range row {
		switch {
		case !v.Valid:
			dst = append(dst, `\N`...)
		case s.Table.Columns[i].Type.Kind == value.Blob:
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

func (*server) Load(ctx context.Context, c *engine.Conn, s *engine.Spool) error {
	sql := "COPY " + emit.TableName(s.Dialect, s.Table) + " FROM STDIN"
	return c.ExecRaw(ctx, sql, func(ctx context.Context, conn any) error {
		_, err := conn.(*stdlib.Conn).Conn().PgConn().CopyFrom(ctx, s.Lines(), sql)
		return err
	})
}
