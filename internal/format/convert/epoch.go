package convert

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
)

// Day is the unit of dates that arrive as numbers.
const Day = 24 * time.Hour

const lastDay = 2932896 // 9999-12-31, in days since 1970

var timeUnits = map[string]time.Duration{
	"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond,
}

// FromEpoch returns the time that is count units after 1970. A huge count gives a year out of range, not an overflow.
func FromEpoch(count int64, unit time.Duration) time.Time {
	const far = 1 << 40
	if unit >= time.Second {
		return time.Unix(max(-far, min(count, far))*int64(unit/time.Second), 0).UTC()
	}
	perSecond := int64(time.Second / unit)
	return time.Unix(count/perSecond, count%perSecond*int64(unit)).UTC()
}

// FormatCount writes a count of units since 1970, or since midnight for a time, in ISO 8601 and without rounding.
func FormatCount(count int64, unit time.Duration, kind value.Kind) string {
	at := FromEpoch(count, unit)
	switch kind {
	case value.Date:
		return at.Format(time.DateOnly)
	case value.Time:
		if count < 0 || at.Unix() >= int64(Day/time.Second) {
			return formatHours(count, unit)
		}
		return at.Format("15:04:05.999999999")
	case value.Timestamp:
		return at.Format("2006-01-02T15:04:05.999999999")
	}
	return at.Format(time.RFC3339Nano)
}

// formatHours writes a time that is not within a day as MySQL does: 25:00:00 or -01:30:00.
func formatHours(count int64, unit time.Duration) string {
	sign := ""
	if count < 0 {
		sign, count = "-", -max(count, -math.MaxInt64)
	}
	at := FromEpoch(count, unit)
	return fmt.Sprintf("%s%02d%s", sign, at.Unix()/3600, at.Format(":04:05.999999999"))
}

// debeziumInfinities are what Debezium writes for PostgreSQL's infinite timestamps.
var debeziumInfinities = map[string]string{"9223372036825200000": "infinity", "-9223372036832400000": "-infinity"}

// fromCount reads a number in a column of dates or times.
func (v *Converter) fromCount(text string, column *record.Column) (value.Value, error) {
	t, debezium := column.Type, v.cfg.Format == flow.Debezium
	whole, fraction, _ := strings.Cut(text, ".")
	count, err := strconv.ParseInt(whole, 10, 64)
	if err != nil {
		return value.Parse(text, t)
	}
	if infinity := debeziumInfinities[text]; infinity != "" {
		return value.Parse(infinity, t)
	}
	unit := v.statedUnit(column.Name)
	exact := strings.Trim(fraction, "0") == ""
	isCompactDate := t.IsMoment() && len(text) == 8 && count >= 1900_01_01 && count < 3000_00_00
	plausible := plausibleUnit(count, t.Kind, debezium)
	seemsOtherUnit := plausible != 0 && plausible != unit && count != 0
	switch {
	case isCompactDate && !debezium && (unit == 0 || t.Kind == value.Date):
		return v.parseTime(text[:4]+"-"+text[4:6]+"-"+text[6:], column)
	case t.Kind == value.Date && (debezium || unit != 0) && count >= -lastDay && count <= lastDay:
		unit = Day
	case unit == 0 && plausible == 0:
		return value.Value{}, Errorf(text, "is a number, and does not show which %s it stands for", t).
			WithHint("set source.time_unit to s, ms, us or ns if it counts from 1970; " +
				"export a spreadsheet's serial dates as text")
	case unit == 0, t.Kind == value.Time && debezium && unit == time.Millisecond && plausible != 0:
		unit = plausible
	case seemsOtherUnit && column.OnDelete: // it places events, and none is of 1970
		read := diag.Value(FormatCount(count, unit, t.Kind))
		return value.Value{}, Errorf(text, "would be read as %s, and seems to count in another unit", read).
			WithHint("correct source.time_unit, or the unit that ends the column's name")
	case seemsOtherUnit && !v.warnedUnit:
		v.warnedUnit = true
		v.cfg.Report(diag.Data.Errorf("column %q: %s is read as %s; if that is wrong, correct source.time_unit",
			column.Name, diag.Value(text), diag.Value(FormatCount(count, unit, t.Kind))))
	}
	if !exact && unit == time.Second && len(strings.TrimRight(fraction, "0")) > 6 {
		return value.Value{}, Errorf(text, "does not fit %s: %w", t, value.ErrTooFine)
	}
	if unit == time.Nanosecond && v.cfg.CutFinerTimes {
		count -= (count%1000 + 1000) % 1000
	}
	if !exact { // a fraction of a second, as many programs write it
		count, err = strconv.ParseInt(whole+(fraction + "00000")[:6], 10, 64)
		if err != nil || unit != time.Second {
			return value.Value{}, Errorf(text, "is not a whole number of microseconds").
				WithHint("write it as a whole number, or as an ISO 8601 time")
		}
		unit = time.Microsecond
	}
	if t.Kind == value.Time {
		return value.Parse(FormatCount(count, unit, t.Kind), t)
	}
	at := FromEpoch(count, unit)
	if t.Kind == value.Date || debezium { // which counts to a local time as if it were in UTC
		return value.OfTime(at, t)
	}
	if v.zone != time.UTC {
		return v.parseTime(at.Format(time.RFC3339Nano), column)
	}
	v.noteSpelling(column, record.OffsetTime, text)
	return value.OfTime(at, t)
}

// statedUnit is the unit that ends the column's name, as in __source_ts_ms, or else the spec's.
func (v *Converter) statedUnit(name string) time.Duration {
	if n := len(name); n > 3 && name[n-3] == '_' && timeUnits[name[n-2:]] != 0 {
		return timeUnits[name[n-2:]]
	}
	return timeUnits[v.cfg.TimeUnit]
}

// plausibleUnit returns the unit in which count is a year from 1900 to 2199, or 0 if there is none.
// The years 1960 to 1979 do not count, because any number that is read in too fine a unit lands near 1970.
func plausibleUnit(count int64, kind value.Kind, debezium bool) time.Duration {
	switch {
	case count == 0 && debezium:
		return time.Microsecond
	case kind == value.Time && debezium && count >= Day.Milliseconds() && count < Day.Microseconds():
		return time.Microsecond
	case kind == value.Time:
		return 0
	}
	for unit := time.Second; unit > 0; unit /= 1000 {
		year := FromEpoch(count, unit).Year()
		near := year >= 1960 && year < 1980
		if debezium && unit == time.Millisecond { // Debezium never counts in seconds, so fewer years are in doubt
			near = year == 1969 || year == 1970
		}
		if year >= 1900 && year < 2200 && !near && (!debezium || unit != time.Second) {
			return unit
		}
	}
	return 0
}
