package value

import (
	"errors"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// HasOffset reports whether a date and time in ISO 8601 ends in an offset, Z or UTC.
func HasOffset(text string) bool {
	const clockStart = len("2025-03-04T")
	return len(text) > clockStart && strings.ContainsAny(text[clockStart:], "+-Zz ")
}

// ParseIn is Parse for a date, timestamp or timestamptz, with zone in place of UTC. A text without an offset is a
// time on that zone's clocks, and so is a date or a timestamp.
func ParseIn(text string, t Type, zone *time.Location) (Value, error) {
	isInstant := HasOffset(text)
	if zone == time.UTC || !isInstant && t.Kind == Date {
		return Parse(text, t)
	}
	inUTC, err := Parse(text, TimestampTZ.Type())
	if err != nil {
		return Parse(text, t) // for an error that names t
	}
	clock, _ := time.Parse(time.RFC3339Nano, inUTC.Text) // it is canonical
	switch {
	case isInstant && t.Kind == TimestampTZ:
		return inUTC, nil
	case clock.Year() == 1 || clock.Year() == 9999: // these stand for "ever", and a shift could take them out of range
		return Parse(text, t)
	case isInstant:
		clock = clock.Add(offsetAt(clock, zone))
	}
	instant, err := instantOf(clock, zone)
	if err != nil {
		return Value{}, diag.Data.Errorf("%s %w in %s", diag.Quote(text), err, zone)
	}
	if t.Kind == TimestampTZ {
		return OfTime(instant, t)
	}
	return OfTime(clock, t)
}

// The errors of a time at which a zone's clocks are changed.
var (
	ErrSkippedTime  = errors.New("is in an hour that never comes")
	ErrRepeatedTime = errors.New("is in an hour that comes twice")
)

func offsetAt(instant time.Time, zone *time.Location) time.Duration {
	_, seconds := instant.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// instantOf returns the one instant at which the zone's clocks show what clock does in UTC.
// time.Date would pick some instant where there are two or none.
func instantOf(clock time.Time, zone *time.Location) (time.Time, error) {
	const day = 24 * time.Hour
	before, after := offsetAt(clock.Add(-day), zone), offsetAt(clock.Add(day), zone)
	holds := func(offset time.Duration) bool { return offsetAt(clock.Add(-offset), zone) == offset }
	switch {
	case before != after && holds(before) && holds(after):
		return time.Time{}, ErrRepeatedTime
	case holds(before):
		return clock.Add(-before), nil
	case holds(after):
		return clock.Add(-after), nil
	}
	return time.Time{}, ErrSkippedTime
}
