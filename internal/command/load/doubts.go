package load

import (
	"maps"
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// doubts gathers the rows of program.Doubts for one batch.
type doubts struct {
	conn    *engine.Conn
	flow    *flow.Flow
	columns []format.Column

	kinds map[flow.Doubt]bool
	spool *engine.Spool // nil while there are none
	own   [][3]string   // those of the current row

	// How many rows are upserts, and how many plain ones lack each column.
	rows    int64
	lacking map[int]int64
}

func newDoubts(conn *engine.Conn, f *flow.Flow, columns []format.Column) doubts {
	return doubts{conn: conn, flow: f, columns: columns, kinds: map[flow.Doubt]bool{}, lacking: map[int]int64{}}
}

// take hears of each row that goes into the input.
func (d *doubts) take(arrival int64, row *format.Row) error {
	if row.Problem != nil {
		return nil
	}
	d.own = d.own[:0]
	if row.Event.Action != format.Delete && row.Event.Action != format.Truncate {
		d.rows++
	}
	row.Doubts = slices.DeleteFunc(row.Doubts, func(doubt record.Doubt) bool {
		if doubt.Kind == flow.LostColumn {
			d.lacking[doubt.Column]++
		}
		return doubt.Kind == flow.LostColumn || d.flow.Snapshots()
	})
	for _, doubt := range row.Doubts {
		if err := d.add(arrival, doubt); err != nil {
			return err
		}
	}
	return nil
}

// finish doubts the columns that no record has.
func (d *doubts) finish() error {
	for _, column := range slices.Sorted(maps.Keys(d.lacking)) {
		if d.lacking[column] < d.rows || d.rows < d.flow.LeastCleared() {
			continue
		}
		if err := d.add(0, record.Doubt{Kind: flow.LostColumn, Column: column}); err != nil {
			return err
		}
	}
	return nil
}

func (d *doubts) add(arrival int64, doubt record.Doubt) (err error) {
	name := d.columns[doubt.Column].Name
	for _, field := range d.fields(doubt, name) {
		cells := [3]string{strconv.FormatInt(arrival, 10), string(doubt.Kind), strconv.FormatInt(field, 10)}
		if slices.Contains(d.own, cells) {
			continue
		}
		if d.spool == nil {
			d.spool, err = d.conn.NewSpool(program.Doubts)
		}
		if err == nil {
			quoted := value.Of(strconv.Quote(name))
			err = d.spool.Add([]value.Value{value.Of(cells[0]), value.Of(cells[1]), value.Of(cells[2]), quoted})
		}
		d.own, d.kinds[doubt.Kind] = append(d.own, cells), true
	}
	return err
}

// fields gives a doubt's values for program.DoubtField: the stored columns that show what an input column held.
func (d *doubts) fields(doubt record.Doubt, name string) (numbers []int64) {
	if !slices.Contains([]flow.Doubt{flow.LeftAsBefore, flow.LeftOut, flow.NulledArray, flow.LostColumn}, doubt.Kind) {
		return []int64{doubt.Insert}
	}
	f := d.flow
	input, _ := f.Column(name)
	_, replaced := f.Derivation(name)
	switch {
	case input.IgnoreNull || f.IsKey(input): // the spec says what NULL means there
		return nil
	case doubt.Kind == flow.LeftAsBefore && (replaced || !input.Stored):
		return []int64{0}
	}
	for i, c := range f.Columns {
		derivation, derived := f.Derivation(c.Name)
		if c.Stored && !f.IsKey(c) && (c.Name == name || !input.Stored && derived && derivation.Expr.Mentions(name)) {
			numbers = append(numbers, int64(i+1))
		}
	}
	return numbers
}
