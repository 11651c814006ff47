package value

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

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
