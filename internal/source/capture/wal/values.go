package wal

import (
	"encoding/hex"
	"strings"

	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// layout is a Shape, and how to read its values. A copy and the log both have the text of each type's output function.
type layout struct {
	dblog.Shape
	outputs []string
}

func newLayout(columns []column) *layout {
	l := &layout{}
	for _, c := range columns {
		l.Columns = append(l.Columns, value.Column{Name: c.Name, Type: engine.Holding(c.Type)})
		l.outputs = append(l.outputs, c.Output)
	}
	return l
}

// value spells a column's output as a cast to text does, which is how source.table is read.
func (l *layout) value(column int, text string) dblog.Value {
	switch function := l.outputs[column]; {
	case function == "boolout" && text == "t":
		text = "true"
	case function == "boolout":
		text = "false"
	case function == "bpcharout":
		text = strings.TrimRight(text, " ")
	case function == "inet_out" && !strings.Contains(text, "/") && strings.Contains(text, ":"):
		text += "/128"
	case function == "inet_out" && !strings.Contains(text, "/"):
		text += "/32"
	case function == "byteaout" && l.Columns[column].Type.Kind == value.Blob:
		bytes, _ := hex.DecodeString(text[len(`\x`):]) // bytea_output is hex
		text = string(bytes)
	}
	return dblog.Value{Text: text, State: dblog.Given}
}
