package infer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/record"
)

// families are the classes that can share a type. Text is the last.
var families = [...]struct {
	classes class
	name    string
}{
	{numbers, "numbers"}, {datetimes, "dates"}, {classTime, "times"},
	{classBoolean, "booleans"}, {classUUID, "UUIDs"}, {classText, "text"},
}

// census counts a column's cells by family, to tell a column of text from one that a few odd cells spoil.
type census [len(families)]tally

type tally struct {
	cells int
	first string
	place diag.Place
}

// count returns the tally if the cell is its first, for the caller to locate.
func (c *census) count(seen observation, text string) *tally {
	// 007 is rightly text, and no odd cell among numbers.
	if seen.class == classText && convert.IsDigits(strings.TrimPrefix(seen.plain, "+")) {
		seen.class = classInteger
	}
	for i, family := range families {
		if t := &c[i]; seen.class&family.classes != 0 && strings.TrimSpace(text) != "" {
			t.cells++
			if t.cells == 1 {
				t.first = strings.Clone(text)
				return t
			}
		}
	}
	return nil
}

func (c *census) total() (cells int) {
	for i := range c {
		cells += c[i].cells
	}
	return cells
}

// isPlainlyText reports whether more cells need not be looked at.
func (c *census) isPlainlyText() bool {
	const enough = 100
	text := c[len(c)-1].cells
	return text >= enough && 2*text > c.total()
}

// As #DIV/0!, #NAME? and ###, in any language.
var spreadsheetError = regexp.MustCompile(`^#(\S+[!?]|#+)$`)

// warn names an odd cell, if at least half of the cells are of one type, or a spreadsheet left an error among them.
func (c *census) warn(column string, cfg *record.Config) {
	typed := c[:len(c)-1]
	most := slices.Index(typed, slices.MaxFunc(typed, func(a, b tally) int { return a.cells - b.cells }))
	if c[most].cells == 0 || 2*c[most].cells < c.total() && !spreadsheetError.MatchString(c[len(c)-1].first) {
		return
	}
	for i, odd := range slices.Backward(c[:]) {
		if i != most && odd.cells > 0 {
			cfg.Report(diag.Data.Errorf("column %s is text because it holds %s among %s",
				cfg.QuoteName(column), diag.Quote(odd.first), families[most].name).At(odd.place).
				WithHint("if that is a mistake, correct it; " +
					"or list the column with its real type, so that such a row is a bad row"))
			return
		}
	}
}
