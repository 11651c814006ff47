package parquet

import (
	"encoding/hex"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/scd2c/scd2c/internal/core/value"
)

const (
	groupRows    = 100_000 // a row group is held in memory
	decimalBytes = 16
)

// Writer writes rows of canonical values as a Parquet file.
type Writer struct {
	file    *parquet.GenericWriter[any] // the library's form for a schema that no Go type has
	columns []value.Column
	row     parquet.Row
}

// NewWriter starts a file with the columns, in their order. Each may hold NULL.
func NewWriter(to io.Writer, columns []value.Column) *Writer {
	root := ordered{Group: parquet.Group{}}
	for _, c := range columns {
		root.Group[c.Name] = parquet.Optional(nodeOf(c.Type))
		root.fields = append(root.fields, parquet.Group{c.Name: root.Group[c.Name]}.Fields()...)
	}
	file := parquet.NewGenericWriter[any](to, parquet.NewSchema("rows", root),
		parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(groupRows))
	return &Writer{file: file, columns: columns, row: make(parquet.Row, len(columns))}
}

// ordered is a group that does not sort its fields by name.
type ordered struct {
	parquet.Group
	fields []parquet.Field
}

func (o ordered) Fields() []parquet.Field { return slices.Clone(o.fields) }

// Add writes a row.
func (w *Writer) Add(row []value.Value) error {
	for i, c := range w.columns {
		w.row[i] = parquet.NullValue().Level(0, 0, i)
		if !row[i].Valid {
			continue
		}
		cell, err := cellOf(row[i].Text, c.Type)
		if err != nil {
			return fmt.Errorf("cannot write %s as Parquet: %w", c.Name, err)
		}
		w.row[i] = cell.Level(0, 1, i)
	}
	_, err := w.file.WriteRows([]parquet.Row{w.row})
	return err
}

// Close writes the end of the file, without which no reader takes it.
func (w *Writer) Close() error { return w.file.Close() }

func nodeOf(t value.Type) parquet.Node {
	switch t.Kind {
	case value.Boolean:
		return parquet.Leaf(parquet.BooleanType)
	case value.Int:
		return parquet.Int(32)
	case value.BigInt:
		return parquet.Int(64)
	case value.Decimal:
		return parquet.Decimal(t.Scale, t.Precision, parquet.FixedLenByteArrayType(decimalBytes))
	case value.Double:
		return parquet.Leaf(parquet.DoubleType)
	case value.Date:
		return parquet.Date()
	case value.Time:
		return parquet.TimeAdjusted(parquet.Microsecond, false)
	case value.Timestamp, value.TimestampTZ:
		return parquet.TimestampAdjusted(parquet.Microsecond, t.Kind == value.TimestampTZ)
	case value.UUID:
		return parquet.UUID()
	case value.JSON:
		return parquet.Encoded(parquet.JSON(), &parquet.Plain)
	case value.Blob:
		return parquet.Encoded(parquet.Leaf(parquet.ByteArrayType), &parquet.Plain)
	}
	return parquet.Encoded(parquet.String(), &parquet.Plain) // which more readers know than the library's default
}

func cellOf(text string, t value.Type) (parquet.Value, error) {
	switch t.Kind {
	case value.Boolean:
		return parquet.BooleanValue(text == "true"), nil
	case value.Int:
		n, err := strconv.ParseInt(text, 10, 32)
		return parquet.Int32Value(int32(n)), err
	case value.BigInt:
		n, err := strconv.ParseInt(text, 10, 64)
		return parquet.Int64Value(n), err
	case value.Decimal:
		return parquet.FixedLenByteArrayValue(unscaled(text)), nil
	case value.Double:
		x, err := strconv.ParseFloat(text, 64)
		return parquet.DoubleValue(x), err
	case value.Date:
		day, err := time.Parse(time.DateOnly, text)
		return parquet.Int32Value(int32(day.Unix() / (24 * 60 * 60))), err
	case value.Time:
		at, err := time.Parse(time.RFC3339, "1970-01-01T"+text+"Z")
		return parquet.Int64Value(at.UnixMicro()), err
	case value.Timestamp, value.TimestampTZ:
		at, err := time.Parse(time.RFC3339, strings.TrimSuffix(text, "Z")+"Z")
		return parquet.Int64Value(at.UnixMicro()), err
	case value.UUID:
		id, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
		return parquet.FixedLenByteArrayValue(id), err
	}
	return parquet.ByteArrayValue([]byte(text)), nil
}

// unscaled is a decimal's digits as a big-endian integer in two's complement.
func unscaled(text string) []byte {
	n, _ := new(big.Int).SetString(strings.Replace(text, ".", "", 1), 10) // canonical, so it has all of its scale
	if n.Sign() < 0 {
		n.Add(n, new(big.Int).Lsh(big.NewInt(1), 8*decimalBytes))
	}
	return n.FillBytes(make([]byte, decimalBytes))
}
