package binlog

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// position is a set of GTIDs. Its spans are in order, and none touches another.
type position []span

// span is some transactions with adjacent numbers.
type span struct {
	origin      string // MySQL's UUID, with any tag; or MariaDB's domain, which has one span from 1 on
	first, last uint64
	writer      string // the id of the MariaDB server that wrote the last
}

const emptyPosition = "none"

func parsePosition(text string) (p position, err error) {
	if text == emptyPosition {
		return nil, nil
	}
	for part := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		id, ranges, isMySQL := strings.Cut(part, ":")
		if pieces := strings.Split(part, "-"); !isMySQL && len(pieces) == 3 {
			last, failure := strconv.ParseUint(pieces[2], 10, 64)
			p, err = append(p, span{pieces[0], 1, last, pieces[1]}), cmp.Or(err, failure)
			continue
		}
		origin := id
		for piece := range strings.SplitSeq(ranges, ":") {
			if piece >= "_" { // a tag, which starts with no digit
				origin = id + ":" + piece
				continue
			}
			from, to, _ := strings.Cut(piece, "-")
			first, badFirst := strconv.ParseUint(from, 10, 64)
			last, badLast := strconv.ParseUint(cmp.Or(to, from), 10, 64)
			p, err = append(p, span{origin: origin, first: first, last: last}), cmp.Or(err, badFirst, badLast)
		}
	}
	if err != nil {
		return nil, dblog.Lost("%q is no position in a binlog", text)
	}
	return p.with(), nil
}

func (p position) String() string {
	parts := make([]string, len(p))
	for i, s := range p {
		if s.writer != "" {
			parts[i] = fmt.Sprintf("%s-%s-%d", s.origin, s.writer, s.last)
		} else {
			parts[i] = fmt.Sprintf("%s:%d-%d", s.origin, s.first, s.last)
		}
	}
	return cmp.Or(strings.Join(parts, ","), emptyPosition)
}

func (p position) Has(other dblog.Position) bool {
	for _, o := range other.(position) {
		holds := func(s span) bool { return s.first <= o.first && o.last <= s.last && s.origin == o.origin }
		if !slices.ContainsFunc(p, holds) {
			return false
		}
	}
	return true
}

func (p position) Earliest(other dblog.Position) dblog.Position {
	var both position
	for _, s := range p {
		for _, o := range other.(position) {
			common := o
			if s.last < o.last {
				common = s
			}
			common.first = max(s.first, o.first)
			if s.origin == o.origin && common.first <= common.last {
				both = append(both, common)
			}
		}
	}
	return both
}

func (p position) Latest(other dblog.Position) dblog.Position { return p.with(other.(position)...) }

func (p position) with(more ...span) position {
	all := slices.Concat(p, more)
	slices.SortStableFunc(all, func(a, b span) int {
		return cmp.Or(strings.Compare(a.origin, b.origin), cmp.Compare(a.first, b.first))
	})
	joined := all[:0]
	for _, s := range all {
		if n := len(joined) - 1; n < 0 || joined[n].origin != s.origin || joined[n].last+1 < s.first {
			joined = append(joined, s)
		} else if s.last > joined[n].last {
			joined[n].last, joined[n].writer = s.last, s.writer
		}
	}
	return joined
}
