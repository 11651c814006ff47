package csv

import (
	"bufio"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/format/textio"
)

// layout is how a CSV file is laid out, as judged from its first records.
type layout struct {
	delimiter string
	padded    bool
	start     int64 // the line of the header, or of the first row if there is no header
	titles    int   // how many rows above it are not blank
}

// SampleRows is how many rows are looked at to find the header.
const SampleRows = 60

// sampleRow is one of the first records that are not blank.
type sampleRow struct {
	line   int64
	fields []field
}

var (
	usualDelimiters = []string{",", ";", "\t", "|"}
	separatorLine   = regexp.MustCompile(`^"?sep=(.)"?[\r\n]`) // Excel's "sep=;"
)

// findLayout tries each delimiter. It prefers the one that finds the most of the flow's
// column names in one row, and then the one that gives the most rows the same number of fields.
func findLayout(s *textio.Input, cfg *record.Config) layout {
	delimiters, first := usualDelimiters, int64(1)
	if m := separatorLine.FindStringSubmatch(s.Head); m != nil {
		delimiters, first = m[1:], 2
	}
	if cfg.Delimiter != "" {
		delimiters = []string{cfg.Delimiter}
	}
	best, bestScore := layout{delimiter: delimiters[0], start: first}, []int{0, 0, 1}
	for _, delimiter := range delimiters {
		rows := sampleRows(s, scanner{delimiter: delimiter, escapes: cfg.Escape != ""}, first)
		if len(rows) == 0 {
			continue
		}
		width, regular := usualWidth(rows)
		at, known := 0, 0
		switch {
		case cfg.Headerless && len(cfg.Columns) > 0 && width == len(cfg.HeaderlessColumns(width)):
			known = width
		case !cfg.Headerless:
			at, known = headerByNames(rows, cfg)
			if known == 0 {
				at = headerByShape(rows, width)
			}
		}
		if width == 1 {
			regular = 0
		}
		if score := []int{known, regular, width}; slices.Compare(score, bestScore) > 0 {
			padded := cfg.Delimiter == "" && !cfg.Headerless && isPadded(rows[at].fields)
			best, bestScore = layout{delimiter, padded, rows[at].line, at}, score
			if at == 0 {
				best.start = first
			}
		}
	}
	return best
}

func sampleRows(s *textio.Input, scanner scanner, first int64) (rows []sampleRow) {
	head := *s
	head.Reader = bufio.NewReader(strings.NewReader(s.Head))
	scanner.lines = head.Lines()
	for len(rows) < SampleRows && scanner.scan() == nil {
		if scanner.line >= first && !scanner.blank() {
			rows = append(rows, sampleRow{scanner.line, slices.Clone(scanner.fields)})
		}
	}
	return rows
}

// FindHeader returns the index of the header among the first rows of a sheet, none of which is blank.
func FindHeader(sheet [][]string, lines []int64, cfg *record.Config) int {
	width := len(slices.MaxFunc(sheet, func(a, b []string) int { return len(a) - len(b) }))
	rows := make([]sampleRow, len(sheet))
	for i, texts := range sheet {
		rows[i] = sampleRow{lines[i], make([]field, width)}
		for column, text := range texts {
			rows[i].fields[column].text = text
		}
	}
	if at, known := headerByNames(rows, cfg); known > 0 {
		return at
	}
	return headerByShape(rows, width)
}

// usualWidth returns the commonest number of fields, and how many rows have it.
func usualWidth(rows []sampleRow) (width, count int) {
	counts := map[int]int{}
	for _, row := range rows {
		n := len(row.fields)
		counts[n]++
		if counts[n] > count || counts[n] == count && width == 1 {
			width, count = n, counts[n]
		}
	}
	return width, count
}

// headerByNames returns the row that has the most of the flow's column names, and
// how many it has. The rows above it must be no data.
func headerByNames(rows []sampleRow, cfg *record.Config) (at, known int) {
	names, needed := map[string]bool{}, 0
	for _, c := range cfg.Columns {
		mapping := cfg.Mappings.Of(c.Name)
		for _, from := range mapping.From {
			names[record.NormalizeName(from)] = true
		}
		if !mapping.HasDefault && !cfg.IsPlaced(c) {
			needed++
		}
	}
	for i, row := range rows {
		found := map[string]bool{}
		for _, f := range row.fields {
			if name := record.NormalizeName(headerName(f)); names[name] {
				found[name] = true
			}
		}
		if len(found) <= known {
			continue
		}
		if i == 0 || 2*len(found) > needed && allTitles(rows[:i], row) ||
			len(found) >= needed && allNotes(rows[:i], row, cfg) {
			at, known = i, len(found)
		}
	}
	return at, known
}

// allTitles reports whether the rows above a header have so few values that they cannot be data.
func allTitles(above []sampleRow, header sampleRow) bool {
	names := countNonBlank(header.fields)
	return !slices.ContainsFunc(above, func(row sampleRow) bool {
		n := countNonBlank(row.fields)
		return n >= names || n > max(2, names/2) && len(row.fields) >= len(header.fields)
	})
}

// allNotes reports whether the rows above a header that names every column are no data, however full they are.
// Each must be nearly empty, or lack a digit where a number or a date belongs. Among columns of text, a blank row
// above the header must tell.
func allNotes(above []sampleRow, header sampleRow, cfg *record.Config) bool {
	var typed []int
	needsDigit := func(c record.Column) bool { return c.Type.IsNumber() || c.Type.IsMoment() }
	for i, f := range header.fields {
		if cfg.ReadsInto(headerName(f), needsDigit) {
			typed = append(typed, i)
		}
	}
	if len(typed) == 0 {
		return followsBlank(header, above)
	}
	return !slices.ContainsFunc(above, func(row sampleRow) bool {
		isWord := func(i int) bool { return i >= len(row.fields) || row.holdsWord(i) }
		return !allTitles([]sampleRow{row}, header) && !slices.ContainsFunc(typed, isWord)
	})
}

func followsBlank(row sampleRow, above []sampleRow) bool {
	return row.line > above[len(above)-1].line+1
}

// holdsWord reports whether a field starts with a letter, and is neither a date nor a word for NULL.
func (r sampleRow) holdsWord(i int) bool {
	text := strings.TrimSpace(r.fields[i].text)
	_, isDate, _ := convert.ISODateTime(text, "dmy")
	return text != "" && marksOf(text[:1]) == letter && !isDate && !convert.IsNullMarker(text)
}

// headerUnderNotes finds a header under several rows of notes and a blank row: a full row of words,
// with a number beneath it in a column that has had none. It returns 0 if there is no such row.
func headerUnderNotes(rows []sampleRow, width int) int {
	for at := 2; at+1 < len(rows); at++ {
		header, next := rows[at], rows[at+1]
		if !followsBlank(header, rows[:at]) || len(header.fields) != width || len(next.fields) != width {
			continue
		}
		allWords, startsNumbers := true, false
		for i := range width {
			hasNumber := func(row sampleRow) bool { return i < len(row.fields) && marksOf(row.fields[i].text) == digit }
			allWords = allWords && header.holdsWord(i)
			startsNumbers = startsNumbers || hasNumber(next) && !slices.ContainsFunc(rows[:at], hasNumber)
		}
		if allWords && startsNumbers {
			return at
		}
	}
	return 0
}

// headerByShape finds the header when no column name matches. It skips title rows:
// those that are mostly empty, and narrow ones that a blank line separates from the rest.
func headerByShape(rows []sampleRow, width int) int {
	if at := headerUnderNotes(rows, width); at > 0 {
		return at
	}
	fullest := 0
	for _, row := range rows {
		if len(row.fields) == width {
			fullest = max(fullest, countNonBlank(row.fields))
		}
	}
	at := max(0, slices.IndexFunc(rows, func(row sampleRow) bool { return 2*countNonBlank(row.fields) > fullest }))
	wide := slices.IndexFunc(rows, func(row sampleRow) bool { return len(row.fields) == width })
	if wide > at && rows[wide].line > rows[wide-1].line+1 {
		at = wide
	}
	if !allTitles(rows[:at], rows[at]) {
		return 0
	}
	return at
}

// isPadded reports whether a header has a space after each delimiter.
func isPadded(fields []field) bool {
	return len(fields) > 1 && !strings.HasPrefix(fields[0].text, " ") &&
		!slices.ContainsFunc(fields[1:], func(f field) bool { return f.quoted || !strings.HasPrefix(f.text, " ") })
}

func headerName(f field) string {
	name := strings.TrimSpace(f.text)
	if !f.quoted && len(name) > 1 && name[0] == '"' && name[len(name)-1] == '"' { // quoted after a space
		name = strings.TrimSpace(name[1 : len(name)-1])
	}
	return name
}
