package logorder

import (
	"cmp"
	"hash/crc32"
	"slices"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/record"
)

// change is a message in short, to be compared with the others at its position.
type change struct {
	At     position `json:"at"`
	Kind   string   `json:"kind"` // one of those below
	Key    uint32   `json:"key"`  // checksums
	Values uint32   `json:"values"`
	// CountsRows is set if At ends in the row's number within its statement.
	CountsRows bool   `json:"counts_rows,omitempty"`
	Partition  int32  `json:"partition,omitempty"`
	Cut        bool   `json:"cut,omitempty"`  // the position had more changes than are kept
	Load       uint32 `json:"load,omitempty"` // as in a mark

	from    location
	arrival int
}

const (
	inserted = "c"
	updated  = "u"
	deleted  = "d"
	moved    = "m" // the new key of an update
)

// How many changes are stored of one position, and in all, besides those of each partition's last position.
const mostAtPosition, mostChanges = 8, 32

func (l *Log) addChange(row *format.Row, p position, from location) {
	s := row.Event.Stamp
	isChange := !s.Snapshot && row.Event.Action != format.Truncate
	if !l.flow.LogOrdered() || s.Log == "" || s.Log == record.TiDB || !isChange {
		return
	}
	if s.Log == record.WAL && l.flow.TruncateWhen.IsZero() {
		l.noteSharedKey(row, p)
	}
	c := change{At: p, Kind: updated, CountsRows: s.CountsRows, Partition: l.partition, Load: l.load, from: from}
	if row.Event.Action == format.Delete {
		c.Kind = deleted
	} else if s.Insert {
		c.Kind = inserted
	}
	c.Key, c.Values = l.checksum(row, true), l.checksum(row, false)
	if last := len(l.Recent) - 1; row.Index > 0 && last >= 0 && l.Recent[last].from == from {
		c.Kind = moved
		if s.Unnumbered { // another row of its statement may have left this key
			c.Kind = inserted
		}
	}
	l.Recent = append(l.Recent, c)
}

func (l *Log) checksum(row *format.Row, keys bool) uint32 {
	return crc32.ChecksumIEEE(l.join(row, keys))
}

// join covers the keys, or else the other values.
// It leaves out NULLs, so that it stays the same when a column is added.
func (l *Log) join(row *format.Row, keys bool) []byte {
	l.buffer = l.buffer[:0]
	for i, v := range row.Values {
		if v.Valid && l.columns[i].Key == keys {
			l.buffer = append(append(l.buffer, v.Text...), 0)
		}
	}
	return l.buffer
}

// checkChanges checks the changes of each position together, and keeps the last to arrive.
func (l *Log) checkChanges() error {
	for i := range l.Recent {
		l.Recent[i].arrival = i
	}
	slices.SortFunc(l.Recent, func(a, b change) int {
		return cmp.Or(a.At.compare(b.At), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Kind, b.Kind),
			cmp.Compare(a.Values, b.Values), a.arrival-b.arrival)
	})
	var groups [][]change
	for rest := l.Recent; len(rest) > 0; {
		size := slices.IndexFunc(rest, func(c change) bool { return !c.At.sharesStatement(rest[0].At) })
		if size < 0 {
			size = len(rest)
		}
		group := slices.CompactFunc(rest[:size], func(a, b change) bool {
			return a.At == b.At && a.Key == b.Key && a.Kind == b.Kind && a.Values == b.Values
		})
		if err := l.checkPosition(group); err != nil {
			return err
		}
		groups, rest = append(groups, group), rest[size:]
	}
	l.Recent = latestOf(groups)
	return nil
}

// latestOf keeps the first changes of the positions that came last, in their order of arrival.
func latestOf(groups [][]change) (kept []change) {
	slices.SortFunc(groups, func(a, b []change) int { return b[0].arrival - a[0].arrival })
	covered := map[int32]bool{}
	for _, group := range groups {
		if len(kept) >= mostChanges &&
			!slices.ContainsFunc(group, func(c change) bool { return !covered[c.Partition] }) {
			continue
		}
		for i, c := range group {
			covered[c.Partition] = true
			if i < mostAtPosition {
				c.Cut = c.Cut || len(group) > mostAtPosition
				kept = append(kept, c)
			}
		}
	}
	slices.Reverse(kept)
	return kept
}

// checkPosition refuses two changes to a key that their position does not order.
func (l *Log) checkPosition(group []change) error {
	fresh := slices.IndexFunc(group, func(c change) bool { return c.from.isNew() })
	if len(group) < 2 || fresh < 0 {
		return nil
	}
	compressed := hasSeveralStatements(group)
	if compressed && slices.ContainsFunc(group, func(c change) bool { return c.Cut }) {
		return l.compressedError(group[fresh].from, location{})
	}
	last := map[uint32]change{}
	for _, c := range group {
		before, twice := last[c.Key]
		last[c.Key] = c
		switch {
		case !twice:
		case before.At != c.At:
			if compressed {
				return l.compressedError(cmp.Or(before.from, c.from, group[fresh].from), c.from)
			}
		case l.flow.LastWins || !before.from.isNew() && !c.from.isNew():
		case before.Kind == inserted && c.Kind == deleted && l.flow.DeleteTie == "":
			return diag.Data.Errorf("%s: a delete and an insert of one key have the same log position, so nothing "+
				"says which came last", l.where(before.from, c.from)).
				WithHint("if the source's primary key changed and the flow's keys did not, or one statement shifted "+
					"keys, set on_delete_tie: upsert; otherwise set Maxwell's output_xoffset=true, or %s",
					compressedHint)
		case compressed && before.Kind != deleted && c.Kind != deleted && before.Values != c.Values:
			return l.compressedError(before.from, c.from)
		}
	}
	return nil
}

// hasSeveralStatements reports whether a position has more than one first row.
// A change of key, which is a delete and an insert, is one row.
func hasSeveralStatements(group []change) bool {
	var firsts []change
	for _, c := range group {
		if c.CountsRows && c.At[3] == 0 && len(firsts) < 3 {
			firsts = append(firsts, c)
		}
	}
	if len(firsts) != 2 || firsts[0].Key == firsts[1].Key || firsts[0].rowsGained()*firsts[1].rowsGained() != -1 {
		return len(firsts) > 1
	}
	// One statement gives deletes and inserts in pairs, and a key's changes in the order of their rows. Either may
	// seem otherwise, since the rest is still to come, or the lines are shuffled; both do only for several statements.
	gained, contradicted, last := 0, false, map[uint32]change{}
	for _, c := range group {
		before, twice := last[c.Key]
		contradicted = contradicted || twice && before.from.isNew() && before.arrival > c.arrival
		gained, last[c.Key] = gained+c.rowsGained(), c
	}
	return !group[0].Cut && gained != 0 && contradicted
}

func (c change) rowsGained() int {
	switch c.Kind {
	case inserted, moved:
		return 1
	case deleted:
		return -1
	}
	return 0
}

const compressedHint = "set binlog_transaction_compression=OFF on MySQL, " +
	"or provide.transaction.metadata=true on Debezium, and have the changes sent again"

func (l *Log) compressedError(a, b location) error {
	return diag.Data.Errorf("%s: several statements share a binlog position, as in a compressed transaction, so "+
		"changes to a key that differ cannot be ordered", l.where(a, b)).
		WithHint("%s; or use a flow with sequence_by", compressedHint)
}
