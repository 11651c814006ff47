package logorder

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
)

// snapshotColumns are those in which the rows of Debezium's latest snapshot had values.
type snapshotColumns struct {
	At    position `json:"at"`
	Names []string `json:"names"`

	listed []bool // by the index of the column
}

// checkColumns makes a bad row of an insert that lacks such a column, as it does a generated one of PostgreSQL.
// The plan judges an update by its key's row, but an insert has none.
func (l *Log) checkColumns(row *format.Row, p position) {
	s, read := row.Event.Stamp, &l.Read
	if s.Snapshot && !s.Incremental && p.compare(read.At) > 0 || s.Snapshot && read.Names == nil {
		*read = snapshotColumns{At: p, Names: []string{}}
	}
	if s.Snapshot && p == read.At {
		if read.listed == nil {
			read.listed = make([]bool, len(l.columns))
		}
		for i, v := range row.Values {
			if v.Valid && !read.listed[i] && !slices.Contains(read.Names, l.columns[i].Name) {
				read.Names = append(read.Names, l.columns[i].Name)
			}
			read.listed[i] = read.listed[i] || v.Valid
		}
	}
	for _, doubt := range row.Doubts {
		c, _ := l.flow.Column(l.columns[doubt.Column].Name)
		isLater := s.Insert && p.compare(read.At) > 0
		if doubt.Kind == flow.LeftOut && isLater && c.Stored && slices.Contains(read.Names, c.Name) {
			row.Problem = diag.Data.Errorf("column %q: the row lacks it, though the snapshot had it", c.Name).
				WithHint("%s", flow.LeftOutHint)
		}
	}
}
