package binlog

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// field is a column as a table map has it.
type field struct {
	sqlType
	column  string
	index   int
	charset *charset
}

var logTypes = map[byte]string{
	mysql.MYSQL_TYPE_TINY: "tinyint", mysql.MYSQL_TYPE_SHORT: "smallint", mysql.MYSQL_TYPE_INT24: "mediumint",
	mysql.MYSQL_TYPE_LONG: "int", mysql.MYSQL_TYPE_LONGLONG: "bigint", mysql.MYSQL_TYPE_NEWDECIMAL: "decimal",
	mysql.MYSQL_TYPE_FLOAT: "float", mysql.MYSQL_TYPE_DOUBLE: "double", mysql.MYSQL_TYPE_BIT: "bit",
	mysql.MYSQL_TYPE_YEAR: "year", mysql.MYSQL_TYPE_DATE: "date", mysql.MYSQL_TYPE_TIME2: "time",
	mysql.MYSQL_TYPE_DATETIME2: "datetime", mysql.MYSQL_TYPE_TIMESTAMP2: "timestamp", mysql.MYSQL_TYPE_JSON: "json",
	mysql.MYSQL_TYPE_GEOMETRY: "geometry",
}

// fieldsOf gives none for a map without names.
func (r *reader) fieldsOf(e *replication.TableMapEvent) (fields []field) {
	for i, logged := range e.ColumnType {
		if logged == mysql.MYSQL_TYPE_VECTOR { // it has a collation, which the library would give to the next text
			e.ColumnType[i] = mysql.MYSQL_TYPE_BLOB
		}
	}
	unsigned, collations, labelCollations := e.UnsignedMap(), e.CollationMap(), e.EnumSetCollationMap()
	enums, sets := e.EnumStrValueMap(), e.SetStrValueMap()
	for i, name := range e.ColumnNameString() {
		meta := int(e.ColumnMeta[i])
		t := sqlType{name: logTypes[e.ColumnType[i]], unsigned: unsigned[i]}
		charset := r.charsets.of(max(collations[i], labelCollations[i]))
		switch {
		case e.IsEnumColumn(i):
			t.name, t.labels = "enum", append([]string{""}, enums[i]...) // 0 stands for a value that did not fit
		case e.IsSetColumn(i):
			t.name, t.labels = "set", append([]string{}, sets[i]...)
		case t.name == "decimal":
			t.size, t.scale = meta>>8, meta&0xff
		case t.name == "bit":
			t.size = meta>>8*8 + meta&0xff
		case t.name == "time":
			t.size = meta
		case t.name == "year":
			t.unsigned = false
		case t.name != "":
		case charset.name != "binary":
			t.name = "text"
		case e.ColumnType[i] == mysql.MYSQL_TYPE_STRING:
			t.name, t.size = "binary", meta&0xff
		default:
			t.name = "blob"
		}
		fields = append(fields, field{t, name, i, charset})
	}
	return fields
}

// refine takes from the catalog what the log does not tell apart.
func (f *field) refine(known sqlType) {
	switch logged := f.name; {
	case logged == "tinyint" && known.name == logged:
		f.size = known.size
	case logged == "binary" && f.size == map[string]int{"uuid": 16, "inet6": 16, "inet4": 4}[known.name]:
		f.name = known.name
	}
}

// text spells a value as a copy does.
func (f *field) text(ctx context.Context, logged any) (string, error) {
	switch v := logged.(type) {
	case int8:
		return f.number(int64(v), 8), nil
	case int16:
		return f.number(int64(v), 16), nil
	case int32:
		return f.number(int64(v), integerBits[f.name]), nil
	case int64:
		return f.number(v, 64), nil
	case int:
		return fmt.Sprintf("%04d", v), nil
	case float32:
		return floatText(float64(v), 32), nil
	case float64:
		return floatText(v, 64), nil
	case []byte:
		return f.spell(ctx, string(v))
	}
	return f.spell(ctx, logged.(string))
}

func (f *field) number(n int64, bits int) string {
	switch f.name {
	case "enum":
		return f.labels[n]
	case "set":
		var chosen []string
		for i, label := range f.labels {
			if n>>i&1 != 0 {
				chosen = append(chosen, label)
			}
		}
		return strings.Join(chosen, ",")
	case "bit":
		return string(binary.BigEndian.AppendUint64(nil, uint64(n))[8-(f.size+7)/8:])
	}
	if f.unsigned {
		return strconv.FormatUint(uint64(n)<<(64-bits)>>(64-bits), 10)
	}
	return strconv.FormatInt(n, 10)
}

func floatText(n float64, bits int) string { return strconv.FormatFloat(n+0, 'g', -1, bits) } // -0 + 0 is 0

func (f *field) spell(ctx context.Context, text string) (string, error) {
	switch f.name {
	case "text":
		return f.charset.decode(ctx, text)
	case "json":
		return jsonText(text), nil
	case "timestamp":
		return withOffset(text), nil
	case "time":
		if f.size > 0 && !strings.Contains(text, ".") {
			text += "." + strings.Repeat("0", f.size)
		}
	case "binary", "uuid", "inet4", "inet6":
		padded := make([]byte, f.size) // the log drops trailing zeros
		copy(padded, text)
		switch f.name {
		case "uuid":
			return uuidText(padded), nil
		case "inet4", "inet6":
			return addressText(padded), nil
		}
		return string(padded), nil
	}
	return text, nil
}

func withOffset(timestamp string) string {
	if strings.HasPrefix(timestamp, "0000") {
		return timestamp
	}
	return timestamp + "+00:00"
}

func uuidText(b []byte) string {
	x := hex.EncodeToString(b)
	return x[:8] + "-" + x[8:12] + "-" + x[12:16] + "-" + x[16:20] + "-" + x[20:]
}

var loneZero = regexp.MustCompile(`(^|:)0(:|$)`)

// addressText differs from the standard as MariaDB does: it shortens a single 0, and ends an old IPv4 form in dots.
func addressText(b []byte) string {
	address, _ := netip.AddrFromSlice(b)
	text := address.String()
	if strings.HasPrefix(text, "::") && strings.Count(text, ":") == 3 && !address.Is4In6() {
		return "::" + addressText(b[12:])
	} else if at := loneZero.FindStringIndex(text); at != nil && !strings.Contains(text, "::") {
		return text[:at[0]] + "::" + text[at[1]:]
	}
	return text
}

// jsonText puts in MySQL's spaces, and takes out the escapes that only the library makes.
func jsonText(compact string) string {
	var out strings.Builder
	for i, inString := 0, false; i < len(compact); i++ {
		c := compact[i]
		if c == '\\' && compact[i+1] == 'u' && compact[i+2:i+6] >= "0020" {
			r, _ := strconv.ParseUint(compact[i+2:i+6], 16, 16)
			out.WriteRune(rune(r))
			i += 5
			continue
		}
		out.WriteByte(c)
		switch {
		case c == '\\':
			i++
			out.WriteByte(compact[i])
		case c == '"':
			inString = !inString
		case !inString && (c == ',' || c == ':'):
			out.WriteByte(' ')
		}
	}
	return cmp.Or(out.String(), "null") // as the server reads an empty value
}
