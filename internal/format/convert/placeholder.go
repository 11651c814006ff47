package convert

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
)

// placeholder recognises the text that Debezium sends for a large value that did not
// change (source.unavailable). It arrives in a different shape for each type of column.
type placeholder struct {
	text     string
	expected bool // the flow has a placeholder; otherwise text is Debezium's, to be refused
	encoded  string
	nested   []string // in place of arrays of text, bytes, integers and uuids, and of an hstore
}

func newPlaceholder(unavailable string) placeholder {
	p := placeholder{text: cmp.Or(unavailable, flow.DebeziumUnavailable), expected: unavailable != ""}
	p.encoded = base64.StdEncoding.EncodeToString([]byte(p.text))
	id := md5.Sum([]byte(p.text)) // a name-based UUID, version 3
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	p.nested = []string{
		"[" + p.quoted() + "]",
		`["` + p.encoded + `"]`,
		strings.ReplaceAll(fmt.Sprintf("%d", []byte(p.text)), " ", ","),
		`["` + value.OfUUID(id).Text + `"]`,
		"{" + p.quoted() + ":" + p.quoted() + "}",
	}
	return p
}

func (p *placeholder) quoted() string { return string(value.AppendString(nil, p.text)) }

// IsPlaceholder reports whether the cell holds the placeholder for a value that was left out.
func (p *placeholder) IsPlaceholder(c *record.Cell) bool {
	switch {
	case len(c.Text) < len(p.text):
		return false
	case c.Text == p.text || c.Text == p.encoded:
		return true
	case c.Text[0] != '[' && c.Text[0] != '{' || len(c.Text) > 8*len(p.text)+40:
		return false
	}
	return slices.Contains(p.nested, c.Text) || slices.Contains(p.nested, strings.Join(strings.Fields(c.Text), ""))
}

// placeholderIn returns the value that stands for the placeholder in the column.
func (p *placeholder) placeholderIn(column *record.Column) (value.Value, error) {
	switch kind := column.Type.Kind; {
	case !p.expected:
		return value.Value{}, Errorf(p.text, "stands for a value that Debezium left out").
			WithHint(`set source.unavailable: %s, so that it means "as before"`, p.text)
	case column.Key || kind != value.Text && kind != value.JSON && kind != value.Blob:
		return value.Value{}, Errorf(p.text, "stands for a value that was left out, "+
			"which this column cannot take from an earlier row").
			WithHint("set REPLICA IDENTITY FULL on the source table")
	case !column.Placeholder: // the column is not stored
		return value.Value{}, nil
	case kind == value.JSON:
		return value.Of(p.quoted()), nil
	}
	return value.Of(p.text), nil
}
