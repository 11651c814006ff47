package value

import "fmt"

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
)

// MaxPrecision is the most digits in a decimal: DuckDB's limit, the lowest of the engines.
const MaxPrecision = 38

// MaxScale is the most digits after the point: MySQL's limit.
const MaxScale = 30

var kindNames = [...]string{
	"null", "boolean", "int", "bigint", "decimal", "double", "text",
	"date", "time", "timestamp", "timestamptz", "uuid", "json", "blob",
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
