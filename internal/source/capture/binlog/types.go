package binlog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// state is Table.State. It need not say which table it is, since the log tells of a swap.
type state struct {
	Columns []column `json:"columns"`
	Strict  bool     `json:"strict"` // an ALTER TABLE fails by default, and does not replace a NULL
}

// column is as the catalog has it.
type column struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Charset  string `json:"charset,omitempty"`
	Nullable bool   `json:"nullable,omitempty"`
}

func (c column) sqlType() sqlType { return parseType(tokenize(c.Type, true)) }

// Compare judges a change of type by its outcome, since the statement in the log does not name the old type.
func (*server) Compare(table flow.TableName, before, now string, _ bool) error {
	var old, present state
	if cmp.Or(json.Unmarshal([]byte(before), &old), json.Unmarshal([]byte(now), &present)) != nil {
		return dblog.Lost("%s was captured from another kind of server", table)
	}
	for _, was := range old.Columns {
		for _, is := range present.Columns {
			switch {
			case !strings.EqualFold(was.Name, is.Name):
			case !was.sqlType().widensTo(is.sqlType()):
				return dblog.Lost("the column %q of %s went from %s to %s, which can change values without the log",
					is.Name, table, was.Type, is.Type)
			case was.Charset != is.Charset && is.Charset != "utf8mb4":
				return dblog.Lost("the column %q of %s went from %s to %s, which can change values without the log",
					is.Name, table, was.Charset, is.Charset)
			case was.Nullable && !is.Nullable && !present.Strict:
				return dblog.Lost("the column %q of %s became NOT NULL without a strict sql_mode, "+
					"which replaces NULLs without the log", is.Name, table)
			}
		}
	}
	return nil
}

// sqlType is a column's type, however it was spelled.
type sqlType struct {
	name        string
	size, scale int
	unsigned    bool
	labels      []string
}

var (
	synonyms = map[string]string{
		"integer": "int", "int1": "tinyint", "int2": "smallint", "int3": "mediumint", "int4": "int", "int8": "bigint",
		"dec": "decimal", "numeric": "decimal", "fixed": "decimal", "real": "double", "float8": "double",
		"float4": "float", "character": "char", "nchar": "char", "nvarchar": "varchar",
	}
	integerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
	// The most that each holds, or 0 where its size says that.
	texts = map[string]int{"char": 0, "varchar": 0, "tinytext": 1<<8 - 1, "text": 1<<16 - 1, "mediumtext": 1<<24 - 1,
		"longtext": 1<<31 - 1}
	blobs = map[string]int{"binary": 0, "varbinary": 0, "tinyblob": 1<<8 - 1, "blob": 1<<16 - 1,
		"mediumblob": 1<<24 - 1, "longblob": 1<<31 - 1}
	otherBytes = []string{"bit", "vector", "geometry", "point", "linestring", "polygon", "multipoint",
		"multilinestring", "multipolygon", "geometrycollection", "geomcollection"}
)

// parseType reads the start of a column's definition.
func parseType(s tokens) sqlType {
	s.skip("NATIONAL")
	name := strings.ToLower(s.next().text)
	t := sqlType{name: cmp.Or(synonyms[name], name)}
	if s.skip("VARYING") {
		t.name = "varchar"
	}
	s.skip("PRECISION")
	if s.skip("(") {
		for _, argument := range s.list() {
			t.labels = append(t.labels, argument.next().text)
		}
		t.size, _ = strconv.Atoi(t.labels[0])
		if len(t.labels) > 1 {
			t.scale, _ = strconv.Atoi(t.labels[1])
		}
	}
	t.unsigned = s.skip("UNSIGNED") || s.skip("ZEROFILL")
	switch t.name {
	case "bool", "boolean":
		t.name, t.size = "tinyint", 1
	case "serial":
		t.name, t.unsigned = "bigint", true
	case "decimal":
		t.size = cmp.Or(t.size, 10)
	case "char", "binary", "bit":
		t.size = cmp.Or(t.size, 1)
	case "year":
		t.size = 0
	}
	return t
}

func (t sqlType) isText() bool { _, is := texts[t.name]; return is }
func (t sqlType) isBlob() bool { _, is := blobs[t.name]; return is }

// held is the type of a flow's column.
func (t sqlType) held() value.Type {
	spelled := t.name
	switch {
	case t.name == "tinyint" && t.size == 1 && !t.unsigned:
		return value.Boolean.Type()
	case t.name == "timestamp": // whose values have an offset, so that source.time_zone does not shift them
		return value.TimestampTZ.Type()
	case slices.Contains(otherBytes, t.name):
		return value.Blob.Type()
	case t.unsigned:
		spelled += " unsigned"
	case t.name == "decimal":
		spelled = fmt.Sprintf("decimal(%d,%d)", t.size, t.scale)
	}
	return engine.Holding(spelled)
}

// widensTo reports whether a conversion leaves each value as it is.
func (t sqlType) widensTo(to sqlType) bool {
	bits, toBits, keepsSign := integerBits[t.name], integerBits[to.name], t.unsigned || !to.unsigned
	switch {
	case bits > 0 && toBits > 0:
		return keepsSign && (toBits > bits || toBits == bits && t.unsigned == to.unsigned)
	case bits > 0 && to.name == "decimal":
		return keepsSign && to.size-to.scale > bits*3/10
	case t.name == "decimal" && to.name == t.name:
		return keepsSign && to.scale >= t.scale && to.size-to.scale >= t.size-t.scale
	case t.isText() && to.isText(): // a CHAR drops trailing spaces
		return (to.name != "char" || t.name == "char") &&
			cmp.Or(texts[to.name], to.size) >= cmp.Or(texts[t.name], t.size)
	case t.isBlob() && to.isBlob() && to.name != "binary": // which pads
		return cmp.Or(blobs[to.name], to.size) >= cmp.Or(blobs[t.name], t.size)
	case t.name == "enum" && to.isText():
		return !slices.ContainsFunc(t.labels, func(l string) bool { return len(l) > cmp.Or(texts[to.name], to.size) })
	case t.name == "enum" && to.name == t.name:
		return !slices.ContainsFunc(t.labels, func(label string) bool { return !slices.Contains(to.labels, label) })
	case t.name == "set" && to.name == t.name: // its values list their labels in the type's order
		return len(to.labels) >= len(t.labels) && slices.Equal(t.labels, to.labels[:len(t.labels)])
	case t.name == "time" || t.name == "datetime" || t.name == "timestamp":
		return to.name == t.name && to.size >= t.size
	}
	return t.name == "date" && to.name == "datetime" ||
		t.name == to.name && t.size == to.size && t.scale == to.scale && keepsSign
}

// failsOrFits reports whether a strict sql_mode fails a conversion before it would change a value.
func (t sqlType) failsOrFits(to sqlType) bool {
	return integerBits[t.name] > 0 && integerBits[to.name] > 0 || t.name == "enum" && to.name == t.name ||
		t.isText() && to.isText() && to.name != "char"
}
