package spark

import (
	"bytes"
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"io"
	"math/big"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// rows is a result, of which one batch is in memory.
type rows struct {
	*operation
	names  []string
	types  []arrow.DataType
	reader *ipc.Reader // nil after the last batch
	record arrow.RecordBatch
	next   int
}

func (s *session) query(ctx context.Context, sql string) (*rows, error) {
	if beginsRead(sql) {
		if err := s.renew(ctx); err != nil {
			return nil, err
		}
	}
	o, err := s.start(ctx, relationOf(sql))
	if err != nil {
		return nil, err
	}
	r := &rows{operation: o}
	if err := r.fetch(); err != nil {
		r.end()
		return nil, err
	}
	if r.reader != nil {
		for _, f := range r.reader.Schema().Fields() {
			r.names, r.types = append(r.names, f.Name), append(r.types, f.Type)
		}
	}
	return r, nil
}

func (r *rows) fetch() error {
	batch, err := r.nextBatch()
	r.reader = nil
	if batch != nil {
		r.reader, err = ipc.NewReader(bytes.NewReader(batch))
	}
	return err
}

func (r *rows) Columns() []string { return r.names }

var arrowNames = map[arrow.Type]string{
	arrow.BOOL: "boolean", arrow.INT8: "tinyint", arrow.INT16: "smallint", arrow.INT32: "int", arrow.INT64: "bigint",
	arrow.FLOAT32: "float", arrow.FLOAT64: "double", arrow.DATE32: "date", arrow.BINARY: "blob",
}

// ColumnTypeDatabaseTypeName has the names that ListTypes has.
func (r *rows) ColumnTypeDatabaseTypeName(i int) string {
	switch t := r.types[i].(type) {
	case *arrow.Decimal128Type:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return "timestamp"
		}
		return "timestamptz"
	}
	return cmp.Or(arrowNames[r.types[i].ID()], "string")
}

func (r *rows) Close() error {
	r.end()
	return nil
}

func (r *rows) Next(row []driver.Value) error {
	for r.record == nil || r.next == int(r.record.NumRows()) {
		if r.reader == nil {
			return io.EOF
		}
		r.record, r.next = nil, 0
		if r.reader.Next() {
			r.record = r.reader.RecordBatch()
		} else if err := r.reader.Err(); err != nil {
			return err
		} else if err := r.fetch(); err != nil {
			return err
		}
	}
	for i := range row {
		row[i] = cell(r.record.Column(i), r.next)
	}
	r.next++
	return nil
}

func cell(column arrow.Array, i int) driver.Value {
	if column.IsNull(i) || column.DataType().ID() == arrow.NULL {
		return nil
	}
	switch c := column.(type) {
	case *array.Int64:
		return c.Value(i)
	case *array.Binary:
		return bytes.Clone(c.Value(i))
	case *array.Timestamp:
		return time.UnixMicro(int64(c.Value(i))).UTC()
	case *array.Decimal128: // the library's own text goes by way of a float
		scale := c.DataType().(arrow.DecimalType).GetScale()
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
		return new(big.Rat).SetFrac(c.Value(i).BigInt(), unit).FloatString(int(scale))
	}
	return strings.Clone(column.ValueStr(i))
}
