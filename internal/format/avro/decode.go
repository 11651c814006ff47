package avro

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hamba/avro/v2"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/record"
)

var errNotUTF8 = diag.Data.Errorf("a string in the record is not UTF-8").
	WithHint("have the producer write it as UTF-8, or as bytes")

var errDecimal = diag.Data.Errorf("a decimal in the record has no digits, or far too many").
	WithHint("have the producer write the column in another way")

// AppendMessage appends the JSON of a message that is one record. If there is a problem, the JSON only shows it.
func (s *Schema) AppendMessage(dst, message []byte) (text []byte, problem *diag.Error) {
	d := s.decoder(message)
	text, problem = d.next(dst)
	if err := d.finish(); err != nil {
		return AppendUnread(dst, message), diag.Data.Errorf("the message does not fit its Avro schema: %w", err).
			OrHint("check that source.kafka.registry is the registry that the producer uses")
	}
	return text, problem
}

// AppendUnread appends bytes that could not be decoded, as a JSON string of their base64.
func AppendUnread(dst, message []byte) []byte {
	return appendBase64(dst, message[:min(len(message), record.MaxRecordBytes/2)])
}

func appendBase64(dst, bytes []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), bytes), '"')
}

// A null takes no bytes, so a few bytes could ask for any amount of JSON. Real rows stay far below this.
const (
	maxExpansion = 1000
	freeBytes    = 64 << 10
)

var errExpands = diag.Data.Errorf("the records are over %d times as long as JSON, which is the limit", maxExpansion).
	WithHint("look for a long array of nulls or of empty records")

// decoder rewrites the records in some bytes. After an error, which is in Error, it reads nothing more.
type decoder struct {
	*avro.Reader
	root    *node
	out     []byte
	limit   int // the length that out must not pass
	budget  int // how much more JSON the bytes may give
	problem *diag.Error
}

func (s *Schema) decoder(data []byte) *decoder {
	s.reader.Reset(data).Error = nil
	return &decoder{Reader: s.reader, root: s.root, budget: freeBytes + maxExpansion*len(data)}
}

func (d *decoder) next(dst []byte) (text []byte, problem *diag.Error) {
	d.out, d.limit, d.problem = dst, len(dst)+min(d.budget, record.MaxRecordBytes), nil
	d.value(d.root, 0)
	if d.problem != nil { // a value was lost, so it must not pass for a row if it is read again
		d.out = value.AppendString(d.out[:len(dst)], string(d.out[len(dst):]))
	}
	d.budget -= len(d.out) - len(dst)
	return d.out, d.problem
}

// finish returns the first error, or one for bytes that are left over.
func (d *decoder) finish() error {
	if d.Error != nil {
		return explain(d.Error)
	}
	if d.Peek(); d.Error == nil {
		return diag.Data.Errorf("bytes follow the end of a record")
	}
	return nil
}

func explain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return diag.Data.Errorf("a record ends too early")
	}
	return record.Cause(err)
}

func (d *decoder) fail(format string, args ...any) {
	if d.Error == nil {
		d.Error = diag.Data.Errorf(format, args...)
	}
}

func (d *decoder) value(n *node, depth int) {
	if len(d.out) > d.limit && d.budget < record.MaxRecordBytes {
		d.fail("%w", errExpands)
	} else if len(d.out) > d.limit {
		d.fail("a record is longer than the limit of %d MiB", record.MaxRecordBytes>>20)
	} else if depth > value.MaxDepth {
		d.fail("a record is nested more than %d deep", value.MaxDepth)
	}
	if d.Error != nil {
		return
	}
	switch n.encoding {
	case avro.Null:
		d.out = append(d.out, "null"...)
	case avro.Boolean:
		d.out = strconv.AppendBool(d.out, d.ReadBool())
	case avro.Int, avro.Long:
		if count := d.ReadLong(); n.unit == 0 {
			d.out = strconv.AppendInt(d.out, count, 10)
		} else {
			d.text(convert.CanonicalText(convert.FormatCount(count, n.unit, n.typ.Kind), n.typ))
		}
	case avro.Float:
		d.float(float64(d.ReadFloat()), 32)
	case avro.Double:
		d.float(d.ReadDouble(), 64)
	case avro.String:
		if n.typ.Kind == value.Date { // Debezium's IsoDate
			d.text(strings.TrimSuffix(d.ReadString(), "Z"))
		} else {
			d.text(d.ReadString())
		}
	case avro.Bytes:
		d.bytes(n, d.ReadBytes())
	case avro.Fixed:
		d.fixed(n)
	case avro.Enum:
		if i, ok := d.choice(len(n.names)); ok {
			d.text(n.names[i])
		}
	case avro.Union:
		if i, ok := d.choice(len(n.children)); ok {
			d.value(n.children[i], depth)
		}
	case avro.Record:
		d.record(n, depth)
	case avro.Array, avro.Map:
		d.collection(n, depth)
	}
}

func (d *decoder) choice(among int) (int64, bool) {
	i := d.ReadLong()
	if i < 0 || i >= int64(among) {
		d.fail("a union or an enum has no choice %s", diag.Value(strconv.FormatInt(i, 10)))
	}
	return i, d.Error == nil
}

func (d *decoder) text(text string) {
	if !utf8.ValidString(text) {
		text, d.problem = strings.ToValidUTF8(text, "\uFFFD"), errNotUTF8
	}
	d.out = value.AppendString(d.out, text)
}

func (d *decoder) float(f float64, bits int) {
	if text := convert.FormatFloat(f, bits); math.IsNaN(f) || math.IsInf(f, 0) {
		d.text(text)
	} else {
		d.out = append(d.out, text...)
	}
}

func (d *decoder) fixed(n *node) {
	if n.size < 0 || n.size > record.MaxRecordBytes {
		d.fail("a fixed has the size %d", n.size)
		return
	}
	bytes := make([]byte, n.size)
	d.Read(bytes)
	d.bytes(n, bytes)
}

func (d *decoder) bytes(n *node, bytes []byte) {
	switch {
	case n.hasScale:
		d.bigDecimal(bytes)
	case n.isDecimal:
		d.decimal(bytes, n.scale)
	case n.typ.Kind == value.UUID:
		d.text(value.OfUUID([16]byte(bytes)).Text)
	default:
		d.out = appendBase64(d.out, bytes)
	}
}

// bigDecimal reads the length of the digits, the digits, and the scale.
func (d *decoder) bigDecimal(bytes []byte) {
	length, start := binary.Varint(bytes)
	if start <= 0 || length < 0 || length >= int64(len(bytes)-start) {
		d.fail("a big-decimal has no scale")
		return
	}
	end := start + int(length)
	scale, _ := binary.Varint(bytes[end:])
	d.decimal(bytes[start:end], int(scale))
}

func (d *decoder) decimal(bytes []byte, scale int) {
	if digits, ok := convert.BytesDecimal(bytes, scale); !ok {
		d.out, d.problem = append(d.out, "null"...), errDecimal
	} else if digits[0] == '0' && scale < 0 { // JSON has no 000
		d.out = append(d.out, '0')
	} else {
		d.out = append(d.out, digits...)
	}
}

func (d *decoder) record(n *node, depth int) {
	if n.isDecimal {
		scale := int(d.ReadInt())
		d.decimal(d.ReadBytes(), scale)
		return
	}
	d.out = append(d.out, '{')
	for i, field := range n.children {
		if i > 0 {
			d.out = append(d.out, ',')
		}
		d.out = append(append(d.out, n.labels[i]...), ':')
		d.value(field, depth+1)
	}
	d.out = append(d.out, '}')
}

func (d *decoder) collection(n *node, depth int) {
	brackets := "[]"
	if n.encoding == avro.Map {
		brackets = "{}"
	}
	d.out = append(d.out, brackets[0])
	first := true
	for count, _ := d.ReadBlockHeader(); count > 0 && d.Error == nil; count, _ = d.ReadBlockHeader() {
		for ; count > 0 && d.Error == nil; count, first = count-1, false {
			if !first {
				d.out = append(d.out, ',')
			}
			if n.encoding == avro.Map {
				d.text(d.ReadString())
				d.out = append(d.out, ':')
			}
			d.value(n.children[0], depth+1)
		}
	}
	d.out = append(d.out, brackets[1])
}
