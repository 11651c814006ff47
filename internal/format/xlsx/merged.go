package xlsx

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format/record"
)

// merge is a cell that is merged with those below it. Only the first has the value.
type merge struct {
	column      int
	first, last int64
	value       record.Cell
}

const maxMerges = 1 << 20

var (
	mergeTag         = regexp.MustCompile(`^(?:\w+:)?mergeCell\s+ref\s*=\s*["']([A-Z]+)(\d+):[A-Z]+(\d+)["']`)
	errTooManyMerges = diag.Data.Errorf("the sheet has more than the limit of 1,048,576 merged cells").
				WithHint("save it as CSV")
)

// merges lists those of a sheet from the top. They come after the rows, so it passes over the sheet's
// bytes once more. The XML decoder would double the time.
func (w *workbook) merges(name string) (found []merge) {
	p := w.open(name)
	p.budget = math.MaxInt
	for tags := bufio.NewReader(p); w.err == nil; {
		tag, err := tags.ReadSlice('<')
		if bytes.Contains(tag, []byte("mergeCell")) {
			found = appendMerge(found, mergeTag.FindStringSubmatch(string(tag)))
		}
		switch {
		case len(found) > maxMerges:
			w.fail(errTooManyMerges)
		case errors.Is(err, io.EOF):
			slices.SortFunc(found, func(a, b merge) int { return cmp.Compare(a.first, b.first) })
			return found
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			w.fail(record.Damaged(err))
		}
	}
	return nil
}

func appendMerge(merges []merge, match []string) []merge {
	if match == nil {
		return merges
	}
	m := merge{column: columnNumber(match[1])}
	m.first, _ = strconv.ParseInt(match[2], 10, 32) // a number that is too large gives the largest
	m.last, _ = strconv.ParseInt(match[3], 10, 32)
	if m.last <= m.first {
		return merges
	}
	return append(merges, m)
}

// fillMerged gives a row the value of each merged cell that reaches down into it.
func (s *sheet) fillMerged(r *row) {
	for ; len(s.merges) > 0 && s.merges[0].first <= r.line; s.merges = s.merges[1:] {
		if m := s.merges[0]; m.first == r.line && m.column < len(r.cells) {
			m.value = r.cells[m.column]
			s.merging[m.column] = m
		}
	}
	for column, m := range s.merging {
		if m.last < r.line {
			delete(s.merging, column)
			continue
		}
		r.cells = padded(r.cells, column+1)
		r.cells[column] = m.value
	}
}
