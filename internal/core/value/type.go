package value

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Kind is a family of values that every engine can hold exactly.
type Kind uint8

// The kinds. The zero Kind is that of a bare NULL.
const (
	Boolean Kind = iota + 1
	Int
	BigInt
	Decimal
	Double
	Text
	Date
	Time
	Timestamp
	TimestampTZ
	UUID
	JSON
	Blob
	Address // of a stored row; only work tables have it
)

// MaxPrecision is the most digits in a decimal: DuckDB's limit, the lowest of the engines.
const MaxPrecision = 38

// MaxScale is the most digits after the point: MySQL's limit.
const MaxScale = 30

var kindNames = [...]string{
	"null", "boolean", "int", "bigint", "decimal", "double", "text",
	"date", "time", "timestamp", "timestamptz", "uuid", "json", "blob", "address",
}

// Type is a column's type. It is comparable.
type Type struct {
	Kind             Kind
	Precision, Scale int // of a Decimal
	Length           int // the most characters of a Text (varchar) or bytes of a Blob; 0 is no limit
}

// Type returns the kind's type without parameters.
func (k Kind) Type() Type { return Type{Kind: k} }

// DecimalType returns decimal(precision,scale).
func DecimalType(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// Varchar returns text of at most length characters.
func Varchar(length int) Type { return Type{Kind: Text, Length: length} }

// String spells the type as a spec does.
func (t Type) String() string {
	switch {
	case t.Kind == Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Kind == Text && t.Length > 0:
		return fmt.Sprintf("varchar(%d)", t.Length)
	}
	return kindNames[t.Kind]
}

// IsInteger reports whether the type is int or bigint.
func (t Type) IsInteger() bool { return t.Kind == Int || t.Kind == BigInt }

// IsNumber reports whether arithmetic applies to the type.
func (t Type) IsNumber() bool { return t.IsInteger() || t.Kind == Decimal || t.Kind == Double }

// IsMoment reports whether the type is date, timestamp or timestamptz.
func (t Type) IsMoment() bool { return t.Kind == Date || t.Kind == Timestamp || t.Kind == TimestampTZ }

// IsTimestamp reports whether the type is timestamp or timestamptz.
func (t Type) IsTimestamp() bool { return t.Kind == Timestamp || t.Kind == TimestampTZ }

// WholeDigits is the most digits that an exact number of this type has before the point.
func (t Type) WholeDigits() int {
	switch t.Kind {
	case Int:
		return 10
	case BigInt:
		return 19
	default:
		return t.Precision - t.Scale
	}
}

// WidensTo reports whether every value of t is the same value in wider.
func (t Type) WidensTo(wider Type) bool {
	switch {
	case t == wider:
		return true
	case t.Kind == Int && (wider.Kind == BigInt || wider.Kind == Double):
		return true
	case wider.Kind == Decimal && (t.IsInteger() || t.Kind == Decimal):
		return wider.Scale >= t.Scale && wider.WholeDigits() >= t.WholeDigits()
	case t.Kind == Text && wider.Kind == Text:
		return wider.Length == 0 || t.Length > 0 && wider.Length > t.Length
	default:
		return t.Kind == Date && (wider.Kind == Timestamp || wider.Kind == TimestampTZ)
	}
}

// MarshalText stores a type by its name.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (t *Type) UnmarshalText(text []byte) (err error) {
	*t, err = ParseType(string(text))
	return err
}

// TypeNames lists the types for messages.
const TypeNames = "boolean, int, bigint, decimal(p,s), double, text, varchar(n), " +
	"date, time, timestamp, timestamptz, uuid, json, blob"

// ErrUnknownType is returned by ParseType for a name that is no type at all.
var ErrUnknownType = errors.New("unknown type")

var typeSyntax = regexp.MustCompile(`^([a-z][a-z0-9_ ]*?) ?(?:\( ?(\d{1,9}) ?(?:, ?(\d{1,9}) ?)?\))?((?: [a-z]+)*)$`)

var synonyms = map[Kind][]string{
	Boolean: {"boolean", "bool"},
	Int: {"int", "integer", "int4", "int32", "int2", "smallint", "tinyint", "mediumint", "utinyint", "usmallint",
		"tinyint unsigned", "smallint unsigned", "mediumint unsigned", "year"},
	BigInt:  {"bigint", "int8", "int64", "long", "uinteger", "int unsigned", "integer unsigned"},
	Decimal: {"decimal", "numeric", "dec", "number"},
	Double:  {"double", "double precision", "float", "float4", "float8", "float64", "real"},
	Text: {"text", "string", "varchar", "char", "character", "character varying", "nvarchar", "nchar",
		"tinytext", "mediumtext", "longtext"},
	Date: {"date"},
	Time: {"time", "time without time zone"},
	Timestamp: {"timestamp", "datetime", "timestamp without time zone",
		"timestamp_ntz", "timestamp_s", "timestamp_ms", "timestamp_ns"},
	TimestampTZ: {"timestamptz", "timestamp with time zone", "timestamp_tz"},
	UUID:        {"uuid"},
	JSON:        {"json", "jsonb"},
	Blob:        {"blob", "bytea", "bytes", "binary", "varbinary", "tinyblob", "mediumblob", "longblob"},
}

var kindByName = func() map[string]Kind {
	kinds := map[string]Kind{}
	for kind, names := range synonyms {
		for _, name := range names {
			kinds[name] = kind
		}
	}
	return kinds
}()

// ParseType reads a type as a spec or an engine's catalog spells it.
func ParseType(text string) (Type, error) {
	if kind, plain := kindByName[text]; plain && kind != Decimal { // spares most columns the slow pattern
		return kind.Type(), nil
	}
	m := typeSyntax.FindStringSubmatch(strings.Join(strings.Fields(strings.ToLower(text)), " "))
	if m == nil {
		return Type{}, fmt.Errorf("%w %q", ErrUnknownType, text)
	}
	name := m[1] + m[4]
	first, _ := strconv.Atoi(m[2])
	second, _ := strconv.Atoi(m[3])
	switch name {
	case "ubigint", "bigint unsigned":
		return DecimalType(20, 0), nil
	case "hugeint":
		return DecimalType(MaxPrecision, 0), nil
	}
	kind, known := kindByName[name]
	switch {
	case !known:
		return Type{}, fmt.Errorf("%w %q", ErrUnknownType, text)
	case kind == Decimal && m[2] == "":
		return Type{}, fmt.Errorf("%q needs a precision and a scale, such as decimal(12,2)", text)
	case kind == Decimal && (first < 1 || first > MaxPrecision || second > first || second > MaxScale):
		return Type{}, fmt.Errorf("%q is out of range: the precision is 1 to %d, "+
			"and the scale at most the precision and at most %d", text, MaxPrecision, MaxScale)
	case kind == Decimal:
		return DecimalType(first, second), nil
	case kind == Text && (m[3] != "" || m[2] != "" && first == 0):
		return Type{}, fmt.Errorf("%q needs one length of at least 1, such as varchar(40)", text)
	case kind == Text:
		return Varchar(first), nil
	}
	return kind.Type(), nil
}
