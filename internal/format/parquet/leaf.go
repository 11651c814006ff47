package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/record"
)

// leaf says how to read the values of a Parquet column.
type leaf struct {
	typ    value.Type
	exact  bool // an engine that loads the file itself gets this type, with nothing rounded
	form   record.Form
	toText func(parquet.Value) string
}

func newLeaf(t parquet.Type, element *format.SchemaElement) leaf {
	logical := element.LogicalType.Value
	if logical == nil && element.ConvertedType.Valid && t.LogicalType() != nil {
		logical = t.LogicalType().Value
	}
	switch l := logical.(type) {
	case *format.StringType, *format.EnumType:
		return leaf{value.Text.Type(), true, record.DatabaseText, parquetBytes}
	case *format.JsonType:
		return leaf{value.JSON.Type(), false, record.DatabaseText, parquetBytes}
	case *format.UUIDType:
		return leaf{value.UUID.Type(), true, record.ISO, parquetUUID}
	case *format.NullType:
		return leaf{value.Text.Type(), false, record.Null, func(parquet.Value) string { return "" }}
	case *format.Float16Type:
		return leaf{value.Double.Type(), false, record.Number, parquetFloat16}
	case *format.DecimalType:
		native := convert.DecimalType(int(l.Precision), int(l.Scale))
		digits := func(v parquet.Value) string { return convert.WithScale(parquetInteger(v), int(int16(l.Scale))) }
		return leaf{native, native.Kind == value.Decimal, record.Number, digits}
	case *format.DateType:
		return countLeaf(value.Date, convert.Day, true)
	case *format.TimeType:
		return countLeaf(value.Time, l.Unit.Value.Duration(), !l.IsAdjustedToUTC)
	case *format.TimestampType:
		// The old annotations cannot say that a time is local, and engines read them as local.
		if l.IsAdjustedToUTC && element.LogicalType.Value != nil {
			return countLeaf(value.TimestampTZ, l.Unit.Value.Duration(), true)
		}
		return countLeaf(value.Timestamp, l.Unit.Value.Duration(), true)
	case *format.IntType:
		if !l.IsSigned && l.BitWidth == 64 {
			return leaf{value.DecimalType(20, 0), true, record.Number, parquetUint64}
		} else if !l.IsSigned && l.BitWidth == 32 {
			return leaf{value.BigInt.Type(), true, record.Number, parquetUint32}
		}
	}
	if converted(element, deprecated.Interval) {
		return leaf{value.Text.Type(), false, record.String, parquetInterval}
	}
	if physical, has := physicalLeaves[t.Kind()]; has {
		return physical
	}
	return leaf{value.Blob.Type(), logical == nil, record.Bytes, parquetBytes}
}

var physicalLeaves = map[parquet.Kind]leaf{
	parquet.Boolean: {value.Boolean.Type(), true, record.Boolean, parquetBoolean},
	parquet.Int32:   {value.Int.Type(), true, record.Number, parquetInteger},
	parquet.Int64:   {value.BigInt.Type(), true, record.Number, parquetInteger},
	parquet.Int96:   {value.Timestamp.Type(), false, record.ISO, parquetInt96},
	parquet.Float:   {value.Double.Type(), false, record.Number, parquetFloat},
	parquet.Double:  {value.Double.Type(), true, record.Number, parquetDouble},
}

func countLeaf(kind value.Kind, unit time.Duration, exact bool) leaf {
	return leaf{kind.Type(), exact && unit != time.Nanosecond, record.ISO, func(v parquet.Value) string {
		if v.Kind() == parquet.Int32 {
			return convert.FormatCount(int64(v.Int32()), unit, kind)
		}
		return convert.FormatCount(v.Int64(), unit, kind)
	}}
}

func parquetBytes(v parquet.Value) string   { return string(v.ByteArray()) }
func parquetUUID(v parquet.Value) string    { return value.OfUUID([16]byte(v.ByteArray())).Text }
func parquetBoolean(v parquet.Value) string { return strconv.FormatBool(v.Boolean()) }
func parquetUint32(v parquet.Value) string  { return strconv.FormatUint(uint64(v.Uint32()), 10) }
func parquetUint64(v parquet.Value) string  { return strconv.FormatUint(v.Uint64(), 10) }
func parquetFloat(v parquet.Value) string   { return convert.FormatFloat(float64(v.Float()), 32) }
func parquetDouble(v parquet.Value) string  { return convert.FormatFloat(v.Double(), 64) }

func parquetInteger(v parquet.Value) string {
	switch v.Kind() {
	case parquet.Int32:
		return strconv.Itoa(int(v.Int32()))
	case parquet.Int64:
		return strconv.FormatInt(v.Int64(), 10)
	}
	return convert.TwosComplement(v.ByteArray())
}

func parquetFloat16(v parquet.Value) string {
	bits := int(binary.LittleEndian.Uint16(v.ByteArray()))
	sign, exponent, fraction := 1-2*(bits>>15), bits>>10&0x1f, bits&0x3ff
	switch exponent {
	case 0x1f:
		return "NaN or Inf"
	case 0:
		return convert.FormatFloat(math.Ldexp(float64(sign*fraction), -24), 64)
	}
	return convert.FormatFloat(math.Ldexp(float64(sign*(fraction|0x400)), exponent-25), 64)
}

// parquetInt96 reads nanoseconds of a day, and then the Julian day.
func parquetInt96(v parquet.Value) string {
	const julian1970 = 2440588
	words := v.Int96()
	midnight := convert.FromEpoch(int64(words[2])-julian1970, convert.Day)
	return midnight.Add(time.Duration(int64(words[1])<<32 | int64(words[0]))).Format("2006-01-02T15:04:05.999999999")
}

// parquetInterval formats months, days and milliseconds as an ISO 8601 duration.
func parquetInterval(v parquet.Value) string {
	word := func(i int) uint32 { return binary.LittleEndian.Uint32(v.ByteArray()[4*i:]) }
	return fmt.Sprintf("P%dM%dDT%d.%03dS", word(0), word(1), word(2)/1000, word(2)%1000)
}
