package input

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/scd2c/scd2c/internal/value"
)

// parquetLeaf says what the values of a Parquet column mean.
type parquetLeaf struct {
	native value.Type
	exact  bool // an engine that reads the file gets the same type, with nothing rounded
	spell  func(parquet.Value) (form, string)
}

func leafOf(t value.Type, exact bool, f form, spell func(parquet.Value) string) parquetLeaf {
	return parquetLeaf{t, exact, func(v parquet.Value) (form, string) { return f, spell(v) }}
}

func newParquetLeaf(t parquet.Type, element *format.SchemaElement) parquetLeaf {
	logical := element.LogicalType.Value
	if logical == nil && element.ConvertedType.Valid && t.LogicalType() != nil {
		logical = t.LogicalType().Value
	}
	switch l := logical.(type) {
	case *format.StringType, *format.EnumType:
		return leafOf(value.Text.Type(), true, formPrinted, parquetBytes)
	case *format.JsonType:
		return leafOf(value.JSON.Type(), false, formPrinted, parquetBytes)
	case *format.UUIDType:
		return leafOf(value.UUID.Type(), true, formExact, func(v parquet.Value) string { return value.OfUUID([16]byte(v.ByteArray())).Text })
	case *format.NullType:
		return leafOf(value.Text.Type(), false, formNull, func(parquet.Value) string { return "" })
	case *format.Float16Type:
		return leafOf(value.Double.Type(), false, formNumber, parquetFloat16)
	case *format.DecimalType:
		native := decimalType(int(l.Precision), int(l.Scale))
		return leafOf(native, native.Kind == value.Decimal, formNumber, func(v parquet.Value) string { return scaled(parquetInteger(v), int(int16(l.Scale))) })
	case *format.DateType:
		return countLeaf(value.Date, day, true)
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
			return leafOf(value.DecimalType(20, 0), true, formNumber, func(v parquet.Value) string { return strconv.FormatUint(v.Uint64(), 10) })
		} else if !l.IsSigned && l.BitWidth == 32 {
			return leafOf(value.BigInt.Type(), true, formNumber, func(v parquet.Value) string { return strconv.FormatUint(uint64(v.Uint32()), 10) })
		}
	}
	if converted(element, deprecated.Interval) {
		return leafOf(value.Text.Type(), false, formString, parquetInterval)
	}
	return physicalLeaf(t.Kind(), logical == nil)
}

func physicalLeaf(kind parquet.Kind, bare bool) parquetLeaf {
	switch kind {
	case parquet.Boolean:
		return leafOf(value.Boolean.Type(), true, formBoolean, func(v parquet.Value) string { return strconv.FormatBool(v.Boolean()) })
	case parquet.Int32:
		return leafOf(value.Int.Type(), true, formNumber, parquetInteger)
	case parquet.Int64:
		return leafOf(value.BigInt.Type(), true, formNumber, parquetInteger)
	case parquet.Int96:
		return leafOf(value.Timestamp.Type(), false, formExact, parquetInt96)
	case parquet.Float:
		return leafOf(value.Double.Type(), false, formNumber, func(v parquet.Value) string { return spellFloat(float64(v.Float()), 32) })
	case parquet.Double:
		return leafOf(value.Double.Type(), true, formNumber, func(v parquet.Value) string { return spellFloat(v.Double(), 64) })
	}
	return leafOf(value.Blob.Type(), bare, formBytes, parquetBytes)
}

func countLeaf(kind value.Kind, unit time.Duration, exact bool) parquetLeaf {
	return leafOf(kind.Type(), exact && unit != time.Nanosecond, formExact, func(v parquet.Value) string {
		if v.Kind() == parquet.Int32 {
			return spellCount(int64(v.Int32()), unit, kind)
		}
		return spellCount(v.Int64(), unit, kind)
	})
}

func parquetBytes(v parquet.Value) string { return string(v.ByteArray()) }

func parquetInteger(v parquet.Value) string {
	switch v.Kind() {
	case parquet.Int32:
		return strconv.Itoa(int(v.Int32()))
	case parquet.Int64:
		return strconv.FormatInt(v.Int64(), 10)
	}
	return twosComplement(v.ByteArray())
}

// spellFloat gives the shortest digits that read back, as a text export of the column would have them.
func spellFloat(f float64, bits int) string {
	if size := math.Abs(f); size == 0 || size >= 1e-6 && size < 1e21 {
		return strconv.FormatFloat(f, 'f', -1, bits)
	}
	return strconv.FormatFloat(f, 'e', -1, bits)
}

func parquetFloat16(v parquet.Value) string {
	bits := int(binary.LittleEndian.Uint16(v.ByteArray()))
	sign, exponent, fraction := 1-2*(bits>>15), bits>>10&0x1f, bits&0x3ff
	switch exponent {
	case 0x1f:
		return "NaN or Inf"
	case 0:
		return spellFloat(math.Ldexp(float64(sign*fraction), -24), 64)
	}
	return spellFloat(math.Ldexp(float64(sign*(fraction|0x400)), exponent-25), 64)
}

// parquetInt96 reads nanoseconds of a day, and then the Julian day.
func parquetInt96(v parquet.Value) string {
	const julian1970 = 2440588
	parts := v.Int96()
	midnight := fromEpoch(int64(parts[2])-julian1970, day)
	return midnight.Add(time.Duration(int64(parts[1])<<32 | int64(parts[0]))).Format("2006-01-02T15:04:05.999999999")
}

// parquetInterval spells months, days and milliseconds as an ISO 8601 duration.
func parquetInterval(v parquet.Value) string {
	part := func(i int) uint32 { return binary.LittleEndian.Uint32(v.ByteArray()[4*i:]) }
	return fmt.Sprintf("P%dM%dDT%d.%03dS", part(0), part(1), part(2)/1000, part(2)%1000)
}
