package load

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/record"
)

// moves numbers the source rows whose key changes while the log leaves out one of their values.
// With that the plan can follow such a row through any number of keys.
type moves struct {
	left    []value.Value    // the last delete
	numbers map[string]int64 // by the key that the row has now
}

// takeUnchanged raises the doubts of a captured row. A change of key comes as a delete and an upsert on one line.
func (d *feed) takeUnchanged(arrival int64, row *format.Row) error {
	if row.Event.Action == format.Delete {
		d.moves.left = append(d.moves.left[:0], row.Values...)
	}
	if row.Problem != nil || !slices.ContainsFunc(row.Values, isUnchanged) {
		return nil
	}
	d.doubts.kinds[flow.Unchanged] = true
	if row.Index == 0 {
		return nil
	}
	from := d.keyText(d.moves.left)
	moved := record.Doubt{Kind: flow.Moved, Insert: cmp.Or(d.moves.numbers[from], arrival)}
	delete(d.moves.numbers, from)
	d.moves.numbers[d.keyText(row.Values)] = moved.Insert
	return cmp.Or(d.doubts.add(arrival-1, moved), d.doubts.add(arrival, moved))
}

func isUnchanged(v value.Value) bool {
	return v.Text == flow.CapturedUnavailable || v.Text == `"`+flow.CapturedUnavailable+`"`
}

func (d *feed) keyText(values []value.Value) (text string) {
	for i, c := range d.columns {
		if c.Key {
			text += strconv.Quote(values[i].Text)
		}
	}
	return text
}
