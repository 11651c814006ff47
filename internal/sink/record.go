package sink

import (
	"strconv"

	"github.com/scd2c/scd2c/internal/core/value"
)

// row returns New, or Old for a delete. Either has the key.
func (c Change) row() []value.Value {
	if c.New != nil {
		return c.New
	}
	return c.Old
}

// appendRecord appends the JSON object that the built-in writers send for a change.
func appendRecord(dst []byte, pid string, recID int64, change Change) []byte {
	dst = value.AppendJSON(append(dst, `{"pid":`...), value.Of(pid), value.Text.Type())
	dst = strconv.AppendInt(append(dst, `,"rec_id":`...), recID, 10)
	dst = appendKey(append(dst, `,"key":`...), change)
	dst = append(dst, `,"old":`...)
	if change.Old != nil && change.Shape.Bare != nil {
		dst = appendSome(dst, change.Shape, change.Old, change.Shape.Bare)
	} else {
		dst = appendRow(dst, change.Shape, change.Old)
	}
	dst = appendRow(append(dst, `,"new":`...), change.Shape, change.New)
	return append(dst, '}')
}

func appendKey(dst []byte, change Change) []byte {
	return appendSome(dst, change.Shape, change.row(), change.Shape.Key)
}

func appendSome(dst []byte, shape *Shape, row []value.Value, indexes []int) []byte {
	columns, values := make([]value.Column, 0, 4), make([]value.Value, 0, 4)
	for _, i := range indexes {
		columns, values = append(columns, shape.Columns[i]), append(values, row[i])
	}
	return value.AppendObject(dst, columns, values)
}

func appendRow(dst []byte, shape *Shape, row []value.Value) []byte {
	if row == nil {
		return append(dst, "null"...)
	}
	return value.AppendObject(dst, shape.Columns, row)
}
