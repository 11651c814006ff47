package value

import (
	"errors"
	"regexp"
	"strings"
)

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
