//go:build cgo

package duckdb

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
)

// Stream goes by way of a file, since the library holds a whole result in memory.
// It is CSV in which every value but NULL is quoted.
func (f *file) Stream(
	ctx context.Context, c *engine.Conn, query string, types []value.Type, each func([]value.Value) error,
) error {
	temp, err := scratch.Create()
	if err != nil {
		return err
	}
	defer temp.Discard()
	const options = `FORMAT csv, HEADER false, FORCE_QUOTE *, NEW_LINE '\n', COMPRESSION 'none', USE_TMP_FILE false`
	path := c.Dialect().Literal(temp.Path(), ir.Text)
	if err := c.ExecSQL(ctx, fmt.Sprintf("COPY (%s) TO %s (%s)", query, path, options)); err != nil {
		return err
	}
	in, row := bufio.NewReaderSize(temp.FromStart(), 256<<10), make([]value.Value, len(types))
	for ctx.Err() == nil {
		if _, err := in.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		for i, t := range types {
			row[i], err = readField(in, t)
			if err != nil {
				return fmt.Errorf("reading the rows back from a temporary file: %w", err)
			}
		}
		if err := each(row); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// readField reads a field and the sign after it.
// encoding/csv cannot tell NULL from an empty text, and drops a carriage return.
func readField(in *bufio.Reader, t value.Type) (v value.Value, err error) {
	var text []byte
	for {
		next, err := in.ReadByte()
		if err != nil {
			return v, err
		} else if next != '"' {
			break
		}
		piece, err := in.ReadBytes('"')
		if err != nil {
			return v, err
		}
		text = append(text, piece...) // its last quote closes the field, or is the first of a pair
	}
	if text == nil {
		return v, nil
	}
	v = value.Of(string(text[:len(text)-1]))
	if t.Kind == value.Blob { // a quote, a backslash or an unprintable byte is written \xNN
		v.Text, err = strconv.Unquote(`"` + v.Text + `"`)
	}
	return v, err
}
