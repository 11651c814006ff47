package convert

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
)

// toMoment reads a date or a time, under source.sub_microseconds and source.out_of_range.
func (v *Converter) toMoment(c *record.Cell, text string, column *record.Column) (read value.Value, err error) {
	text = v.CutFinerDigits(text)
	if c.Form == record.ISO {
		read, err = v.parseTime(text, column)
	} else {
		read, err = v.toTime(text, column)
	}
	switch {
	case err == nil || v.cfg.OutOfRange == "" || !IsOutOfRange(err):
		return read, err
	case v.cfg.OutOfRange == flow.RangeAsNull:
		return value.Value{}, nil
	}
	first, last := value.Bounds(column.Type)
	if errors.Is(err, value.ErrTooEarly) {
		return first, nil
	}
	return last, nil
}

// IsOutOfRange reports whether value.Parse refused a value that source.out_of_range would take.
func IsOutOfRange(err error) bool {
	return errors.Is(err, value.ErrTooEarly) || errors.Is(err, value.ErrTooLate)
}

// CutFinerDigits drops the digits after a time's microseconds, if the spec says so.
func (v *Converter) CutFinerDigits(text string) string {
	if !v.cfg.CutFinerTimes {
		return text
	}
	start := strings.LastIndexAny(text, ".,") + 1
	rest := strings.TrimLeft(text[start:], "0123456789")
	if digits := len(text) - start - len(rest); start == 0 || digits <= 6 {
		return text
	}
	return text[:start+6] + rest
}

// spelled is a spelling that a column has shown in this input.
type spelled struct {
	column   *record.Column
	spelling record.Spelling
}

// noteSpelling tells Config.Spelled of a column's first value of each spelling.
func (v *Converter) noteSpelling(column *record.Column, spelling record.Spelling, text string) {
	if v.cfg.Spelled == nil || v.spelled[spelled{column, spelling}] || v.contradiction != nil {
		return
	}
	v.spelled[spelled{column, spelling}] = true
	if err := v.cfg.Spelled(*column, spelling); err != nil {
		v.contradiction = diag.Data.Errorf("column %q: %s %w", column.Name, diag.Quote(text), err)
	}
}

// parseTime reads a date or a time in ISO 8601, under source.time_zone.
func (v *Converter) parseTime(text string, column *record.Column) (value.Value, error) {
	if column.Type.Kind == value.Time {
		return value.Parse(text, column.Type)
	}
	read, err := value.ParseIn(text, column.Type, v.zone)
	switch {
	case err != nil, column.Type.Kind == value.Date:
	case len(text) == len("2025-03-04") && (!column.Inferred || text == "9999-12-31"): // a date is no time of day
	case value.HasOffset(text):
		v.noteSpelling(column, record.OffsetTime, text)
	default:
		v.noteSpelling(column, record.LocalTime, text)
	}
	return read, err
}

// toTime reads a date or a time in any spelling.
func (v *Converter) toTime(text string, column *record.Column) (value.Value, error) {
	t := column.Type
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	if IsDigits(whole) && (fraction == "" || IsDigits(fraction)) {
		return v.fromCount(text, column)
	}
	parsed, err := v.parseTime(text, column)
	if !errors.Is(err, value.ErrSyntax) {
		return parsed, err
	}
	iso, ok := isoTime(text)
	if t.Kind != value.Time {
		var ambiguity error
		iso, ok, ambiguity = ISODateTime(text, v.cfg.DateOrder)
		if ambiguity != nil {
			return value.Value{}, ambiguity
		}
	}
	if !ok {
		return value.Value{}, err
	}
	parsed, err = v.parseTime(iso, column)
	if err != nil && v.cfg.DateOrder != "" {
		return parsed, diag.Data.Errorf("%s, with source.date_order %s: %w", diag.Quote(text), v.cfg.DateOrder, err)
	} else if err != nil {
		return parsed, diag.Data.Errorf("%s: %w", diag.Quote(text), err)
	}
	return parsed, nil
}

var (
	// Three numbers or month names, after a weekday at most, and then perhaps a time.
	dateFields = regexp.MustCompile(`(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?` +
		`(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/. ]|\. )` +
		`(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?([-/. ]|[.,] )(\d{1,4})(?:(?:T|,? +)(\d.*))?$`)
	clockFields = regexp.MustCompile(`(?i)^(\d{1,2})(:\d\d(?::\d\d(?:[.,]\d+)?)?)` +
		`(?:[ \x{202f}]?([ap])m)?(Z| UTC| GMT| ?[-+][\d:]+)?$`)
)

// isoTime rewrites 5:06 PM as 17:06.
func isoTime(text string) (string, bool) {
	m := clockFields.FindStringSubmatch(text)
	if m == nil {
		return "", false
	}
	hour, _ := strconv.Atoi(m[1])
	if m[3] != "" {
		if hour < 1 || hour > 12 {
			return "", false
		}
		hour %= 12
		if strings.EqualFold(m[3], "p") {
			hour += 12
		}
	}
	return fmt.Sprintf("%02d%s%s", hour, strings.Replace(m[2], ",", ".", 1), m[4]), true
}

// ISODateTime rewrites a date such as 24.03.2025 or March 4th, 2025, with or without a time, in ISO 8601.
// order is source.date_order. ok is false if text is no date, and err is set if it is an ambiguous one.
func ISODateTime(text, order string) (iso string, ok bool, err error) {
	m := dateFields.FindStringSubmatch(text)
	if m == nil {
		return "", false, nil
	}
	year, month, day := m[5], m[3], m[1]
	numeric := IsDigits(m[1]) && IsDigits(m[3])
	switch {
	case numeric && m[2] != m[4], numeric && m[2] == " ":
		return "", false, nil
	case len(m[1]) == 4 && IsDigits(m[1]):
		year, day = m[1], m[5]
	case !IsDigits(m[1]), numeric && order == "mdy", numeric && order == "" && monthNumber(month) == 0:
		month, day = m[1], m[3]
	}
	dayNumber, _ := strconv.Atoi(day)
	number, isOrdered := monthNumber(month), order == "dmy" || order == "mdy"
	switch {
	case len(day) > 2 || dayNumber == 0 || number == 0 && (!numeric || order == ""):
		return "", false, nil
	case len(year) == 2 && (m[2] != "." || len(text) >= len("03.04.25")):
		return "", false, Errorf(text, "does not say its century").
			WithHint("export years with four digits; source.date_order settles the day and the month")
	case len(year) != 4:
		return "", false, nil
	case numeric && year == m[5] && !isOrdered && dayNumber <= 12 && dayNumber != number:
		return "", false, Errorf(text, "may have the day or the month first").
			WithHint("set source.date_order to dmy or mdy")
	case numeric: // a month past 12 is for value.Parse to refuse
		number, _ = strconv.Atoi(month)
	}
	iso = fmt.Sprintf("%s-%02d-%02d", year, number, dayNumber)
	if m[6] == "" {
		return iso, true, nil
	}
	clock, ok := isoTime(m[6])
	return iso + "T" + clock, ok, nil
}

// monthNumber reads 3, Mar or March, and gives 0 for what is no month.
func monthNumber(text string) int {
	if n, err := strconv.Atoi(text); err == nil && n <= 12 {
		return n
	}
	for month := time.January; month <= time.December; month++ {
		if name := month.String(); len(text) >= 3 && strings.EqualFold(text, name[:min(len(text), len(name))]) {
			return int(month)
		}
	}
	return 0
}
