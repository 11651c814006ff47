package csv

import (
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format/record"
)

// Trailer stands between the rows of a CSV file or a sheet and their Consumer. It holds back the rows that would be
// no data if they came last: totals, and notes such as when the export was made.
type Trailer struct {
	Source record.Source
	Config *record.Config
	Out    record.Consumer

	held   []heldRow
	rows   int  // passed on as data
	fewest int  // the fewest cells that one of them fills
	marks  mark // all that their first cells have shown
	quoted bool // the last of them starts with a quote
}

type heldRow struct {
	record.Record
	isNote bool // its words say so
}

var (
	totalsLabel = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum|summe|gesamt|(row |record )?count):?$`)
	figureLabel = regexp.MustCompile(`(?i)^(sum|count)$`) // a table of figures has such rows
	footerLabel = regexp.MustCompile(`(?i)^(trailer|trlr?|footer|eof)$`)
	noteText    = regexp.MustCompile(`(?i)^\W*(` +
		`((report|export|file|data|last) )?(generated|exported|created|printed|extracted|made|run|updated)( at| on` +
		`| by|:).*\d` +
		`|\d+ (rows?|records?)( \w+)?\W*$` +
		`|(((total|number of) )?(rows?|records?)( count)?|total|count) ?[:=] ?\d+\W*$` +
		`|end of (file|report|data|export)\W*$)`)
)

// mark is a set of kinds of character.
type mark uint8

const (
	space mark = 1 << iota
	letter
	digit
	punctuation
)

func marksOf(text string) (marks mark) {
	for i := range len(text) {
		switch c := text[i]; {
		case c == ' ':
			marks |= space
		case c >= '0' && c <= '9':
			marks |= digit
		case c == ':' || c == '=' || c == '*' || c == '#' || c == '(':
			marks |= punctuation
		case c >= 'A' && c != '_':
			marks |= letter
		}
	}
	return marks
}

func countFilled(cells []record.Cell) (filled int) {
	for i := range cells {
		if cells[i].IsFilled() {
			filled++
		}
	}
	return filled
}

// Record takes the next row, of a table that has width columns.
func (t *Trailer) Record(rec *record.Record, width int) error {
	const longest = 20
	if suspect, isNote := t.judge(rec, width); suspect && len(t.held) < longest {
		row := heldRow{*rec, isNote}
		row.Cells = slices.Clone(rec.Cells)
		t.held = append(t.held, row)
		return nil
	}
	for i := range t.held {
		if err := t.pass(&t.held[i].Record); err != nil {
			return err
		}
	}
	t.held = t.held[:0]
	return t.pass(rec)
}

func (t *Trailer) pass(rec *record.Record) error {
	if rec.Problem == nil && len(rec.Cells) > 0 {
		if filled := countFilled(rec.Cells); t.rows == 0 || filled < t.fewest {
			t.fewest = filled
		}
		t.rows, t.quoted = t.rows+1, strings.HasPrefix(rec.Raw, `"`)
		t.marks |= marksOf(strings.TrimSpace(rec.Cells[0].Text))
	}
	return t.Out.Record(rec)
}

func (t *Trailer) judge(rec *record.Record, width int) (suspect, isNote bool) {
	if len(rec.Cells) == 0 || strings.HasPrefix(rec.Raw, `"`) && t.quotesMeanData(rec) {
		return false, false
	}
	first, filled := strings.TrimSpace(rec.Cells[0].Text), countFilled(rec.Cells)
	marks := marksOf(first)
	unusual := marks &^ t.marks
	switch {
	case width < 2:
		return t.rows > 0 && unusual != 0 && noteText.MatchString(first), true
	case filled == width && marks&letter == 0: // as most rows are, which spares them the patterns
		return false, false
	case filled == width:
		standsOut := unusual != 0 || !slices.ContainsFunc(rec.Cells[1:], hasLetter) && !figureLabel.MatchString(first)
		return t.rows > 0 && standsOut && isLabelled(rec.Cells), false
	case marks&letter == 0 && (unusual&punctuation == 0 || filled > 2),
		2*filled > width+2 && len(first) > len("grand totals:"):
		return false, false
	case filled <= 2 && noteText.MatchString(joined(rec.Cells)):
		return true, filled == 1 || unusual != 0
	case isLabelled(rec.Cells):
		return true, false
	}
	// A row is held for its looks only if it is emptier than all the others, and starts with prose where they do not.
	isSentence := unusual&space != 0 && (marks&digit != 0 || filled == 1 && strings.Count(first, " ") > 1)
	isProse := unusual&punctuation != 0 || isSentence || unusual&letter != 0 && marks&digit == 0
	isSparse := 2*filled <= width && filled < t.fewest
	return isSparse && (isProse || len(t.held) > 0) && t.rows > 1 && t.Source.Location == nil, false
}

// quotesMeanData reports whether quotes around a row's first field can only be the user's, who says so that it is data.
func (t *Trailer) quotesMeanData(rec *record.Record) bool {
	return !t.quoted && !strings.ContainsAny(rec.Cells[0].Text, ",;\"\n")
}

// isLabelled reports whether a row starts with a word such as Trailer, or with Total and then has only numbers.
func isLabelled(cells []record.Cell) bool {
	first := strings.TrimSpace(cells[0].Text)
	return footerLabel.MatchString(first) ||
		totalsLabel.MatchString(first) && !slices.ContainsFunc(cells[1:], hasLetter)
}

func hasLetter(c record.Cell) bool {
	return c.Form != record.Undecodable && marksOf(c.Text)&letter != 0
}

func joined(cells []record.Cell) string {
	var texts []string
	for _, c := range cells {
		texts = append(texts, c.Text)
	}
	return strings.TrimSpace(strings.Join(texts, " "))
}

// End leaves out the held rows that are notes for certain, and makes bad rows of the others.
func (t *Trailer) End() error {
	for _, row := range t.held {
		if row.isNote {
			note := diag.Quote(joined(row.Cells))
			t.Config.Report(t.Source.Errorf(row.Line, "taking %s as a note under the rows", note))
			continue
		}
		way := "move it above another row"
		if row.Raw != "" && t.quotesMeanData(&row.Record) {
			way = "quote its first field"
		}
		row.Problem = diag.Data.Errorf("the last row looks like a row of totals or a note").
			WithHint("remove it, or %s if it is data", way)
		if err := t.Out.Record(&row.Record); err != nil {
			return err
		}
	}
	return nil
}
