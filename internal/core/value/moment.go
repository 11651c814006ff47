package value

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

// This file does not use time.Parse, which drops digits after the ninth without an error, and together with
// formatting costs up to three times as much (BenchmarkParseTimes).

// clock is a time of day.
type clock struct{ hour, minute, second, micro int }

// twoDigits reads the two digits at i, or returns -1.
func twoDigits(text string, i int) int {
	if i+2 > len(text) || !isDigit(text[i]) || !isDigit(text[i+1]) {
		return -1
	}
	return int(text[i]-'0')*10 + int(text[i+1]-'0')
}

// parseClock reads hh:mm[:ss[.fraction]], and then any offset from UTC.
func parseClock(text string) (c clock, offset int, err error) {
	c.hour, c.minute = twoDigits(text, 0), twoDigits(text, 3)
	if c.hour < 0 || c.minute < 0 || text[2] != ':' {
		return c, 0, ErrSyntax
	}
	fraction, rest := "", text[5:]
	if strings.HasPrefix(rest, ":") {
		c.second = twoDigits(rest, 1)
		if c.second < 0 {
			return c, 0, ErrSyntax
		}
		rest = rest[3:]
		if len(rest) > 1 && rest[0] == '.' && isDigit(rest[1]) {
			fraction, rest = cutDigits(rest[1:])
		}
	}
	if c.hour > 23 || c.minute > 59 || c.second > 59 {
		return c, 0, errors.New(outsideDay)
	}
	if len(fraction) > 6 && strings.Trim(fraction[6:], "0") != "" {
		return c, 0, ErrTooFine
	}
	for i := range 6 {
		c.micro *= 10
		if i < len(fraction) {
			c.micro += int(fraction[i] - '0')
		}
	}
	offset, err = parseOffset(rest)
	return c, offset, err
}

func appendTwo(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

func (c clock) append(dst []byte) []byte {
	dst = append(appendTwo(dst, c.hour), ':')
	dst = append(appendTwo(dst, c.minute), ':')
	dst = appendTwo(dst, c.second)
	if c.micro == 0 {
		return dst
	}
	return appendTwo(appendTwo(appendTwo(append(dst, '.'), c.micro/10000), c.micro/100%100), c.micro%100)
}

// parseOffset reads nothing, Z, UTC or +hh[[:]mm[:ss]], as seconds east of UTC.
func parseOffset(text string) (int, error) {
	switch text {
	case "", "Z", "z", " UTC", " GMT":
		return 0, nil
	}
	text = strings.TrimPrefix(text, " ")
	hours, minutes, seconds := twoDigits(text, 1), 0, 0
	switch {
	case len(text) == 3:
	case len(text) == 5:
		minutes = twoDigits(text, 3)
	case len(text) == 6 && text[3] == ':':
		minutes = twoDigits(text, 4)
	case len(text) == 9 && text[3] == ':' && text[6] == ':':
		minutes, seconds = twoDigits(text, 4), twoDigits(text, 7)
	default:
		return 0, ErrSyntax
	}
	hasSign := text[0] == '+' || text[0] == '-'
	if !hasSign || min(hours, minutes, seconds) < 0 || hours > 23 || max(minutes, seconds) > 59 {
		return 0, ErrSyntax
	}
	offset := hours*3600 + minutes*60 + seconds
	if text[0] == '-' {
		offset = -offset
	}
	return offset, nil
}

func parseTime(text string) (string, error) {
	c, offset, err := parseClock(text)
	if err != nil {
		return "", err
	} else if offset != 0 {
		return "", errors.New("it has an offset from UTC")
	}
	var built [16]byte
	return reuse(text, c.append(built[:0])), nil
}

func parseMoment(text string, kind Kind) (string, error) {
	century, year, month, day := twoDigits(text, 0), twoDigits(text, 2), twoDigits(text, 5), twoDigits(text, 8)
	if min(century, year, month, day) < 0 || text[4] != '-' || text[7] != '-' {
		return "", ErrSyntax
	}
	year += century * 100
	var c clock
	var offset int
	if rest := text[10:]; rest != "" {
		if rest[0] != 'T' && rest[0] != 't' && rest[0] != ' ' {
			return "", ErrSyntax
		}
		var err error
		c, offset, err = parseClock(rest[1:])
		if err != nil {
			return "", err
		}
	}
	at := time.Date(year, time.Month(month), day, c.hour, c.minute, c.second, c.micro*1000, time.UTC)
	if month < 1 || month > 12 || day < 1 || day > 28 && at.Day() != day {
		return "", errors.New("there is no such day")
	}
	var built [32]byte
	canonical, err := appendMoment(built[:0], at.Add(-time.Duration(offset)*time.Second), kind)
	return reuse(text, canonical), err
}

func appendMoment(dst []byte, at time.Time, kind Kind) ([]byte, error) {
	year, month, day := at.Date()
	c := clock{micro: at.Nanosecond() / 1000}
	c.hour, c.minute, c.second = at.Clock()
	switch {
	case year < 1:
		return nil, rangeError{outsideYears, ErrTooEarly}
	case year > 9999:
		return nil, rangeError{outsideYears, ErrTooLate}
	case at.Nanosecond()%1000 != 0:
		return nil, ErrTooFine
	case kind == Date && c != clock{}:
		return nil, errors.New("it has a time of day")
	}
	dst = append(appendTwo(appendTwo(dst, year/100), year%100), '-')
	dst = appendTwo(append(appendTwo(dst, int(month)), '-'), day)
	if kind != Date {
		dst = c.append(append(dst, 'T'))
	}
	if kind == TimestampTZ {
		dst = append(dst, 'Z')
	}
	return dst, nil
}

// OfTime returns an instant, read in UTC, as a date, timestamp or timestamptz.
// It fails where Parse would.
func OfTime(at time.Time, t Type) (Value, error) {
	var built [32]byte
	if text, err := appendMoment(built[:0], at.UTC(), t.Kind); err == nil && t.IsMoment() {
		return Of(string(text)), nil
	}
	return Parse(at.UTC().Format(time.RFC3339Nano), t)
}

// Errors that Parse wraps for a date or time that is well spelled, but that its type does not hold.
var (
	ErrTooFine  = errors.New("it is finer than a microsecond")
	ErrTooEarly = errors.New("too early")
	ErrTooLate  = errors.New("too late")
)

// rangeError says why, and is ErrTooEarly or ErrTooLate.
type rangeError struct {
	why  string
	side error
}

func (e rangeError) Error() string { return e.why }
func (e rangeError) Unwrap() error { return e.side }

const (
	outsideYears = "it is outside the years 1 to 9999"
	outsideDay   = "there is no such time of day"
)

// As PostgreSQL, DuckDB, MySQL, Java and Go write them.
var (
	earlyMoment = regexp.MustCompile(`(?i)^(-infinity|(-\d{4,}|0000)-\d\d-\d\d([T ].*)?|\d{4,}-\d\d-\d\d.* \(?BC\b.*)$`)
	lateMoment  = regexp.MustCompile(`(?i)^(\+?infinity|\+?[1-9]\d{4,}-\d\d-\d\d([T ].*)?)$`)
	earlyTime   = regexp.MustCompile(`^-\d+:[0-5]\d(:[0-5]\d(\.\d+)?)?$`)
	lateTime    = regexp.MustCompile(`^(2[4-9]|[3-9]\d|[1-9]\d\d+):[0-5]\d(:[0-5]\d(\.\d+)?)?$`)
)

// explainRange replaces the error of a text that spells a value beyond the kind's first or last.
func explainRange(text string, kind Kind, err error) error {
	early, late, why := earlyMoment, lateMoment, outsideYears
	if kind == Time {
		early, late, why = earlyTime, lateTime, outsideDay
	}
	switch {
	case err == nil, text == "", strings.IndexByte("0123456789+-iI", text[0]) < 0:
	case early.MatchString(text):
		return rangeError{why, ErrTooEarly}
	case late.MatchString(text):
		return rangeError{why, ErrTooLate}
	}
	return err
}

// Bounds returns the first and the last value of a date, time, timestamp or timestamptz.
func Bounds(t Type) (first, last Value) {
	switch t.Kind {
	case Time:
		return Of("00:00:00"), Of("23:59:59.999999")
	case Date:
		return Of("0001-01-01"), Of("9999-12-31")
	case Timestamp:
		return Of("0001-01-01T00:00:00"), Of("9999-12-31T23:59:59.999999")
	}
	return Of("0001-01-01T00:00:00Z"), Of("9999-12-31T23:59:59.999999Z")
}
