package program

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Copy brings a source table from another database into a work table, as text. Batch.Read then takes it from there.
type Copy struct {
	// Rows is the query for the source's database. With a cursor it is an ir.Sort, and reads the cursor's variables.
	Rows ir.Relation
	// Table has a row's number, what is wrong with it, and then the outputs of Rows.
	Table *ir.Table
	Names []string // of the flow's columns that those outputs are for
}

// Append adds the cells of Table for an output row of Rows. A text that not every engine can hold makes the row bad.
func (c *Copy) Append(cells []value.Value, number int64, row []value.Value) []value.Value {
	cells = append(append(cells, value.Of(strconv.FormatInt(number, 10)), value.Value{}), row...)
	first := len(cells) - len(row)
	for i, v := range row {
		isText := c.Table.Columns[2+i].Type.Kind == value.Text
		if isText && (strings.ContainsRune(v.Text, 0) || !utf8.ValidString(v.Text)) {
			const problem = ": the value holds a NUL or a byte that is not UTF-8"
			cells[first-1] = value.Of("column " + strconv.Quote(c.Names[i]) + problem)
			cells[first+i].Text = strings.ReplaceAll(strings.ToValidUTF8(v.Text, "\uFFFD"), "\x00", "\uFFFD")
		}
	}
	return cells
}
