package source

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Version is a snapshot's version before the flow's type is applied. Eight digits can be a date or a number.
type Version struct {
	moment, number string     // canonical: a timestamp, a bigint
	Natural        value.Kind // the type that its spelling suggests
	// Bare is set for a number that only stands in a file's name, and so might be that of a part.
	Bare bool
	// hasOffset is set for a time that gave its own zone.
	hasOffset bool
}

// Before reports whether a version is known to be earlier than another.
func (v Version) Before(other Version) bool {
	if v.moment != "" && other.moment != "" {
		return value.Compare(v.moment, other.moment, value.Timestamp.Type()) < 0
	}
	return v.number != "" && other.number != "" && value.Compare(v.number, other.number, value.BigInt.Type()) < 0
}

// IsAfter reports whether a version is a time that has not come.
// It may be local time, and a date may be anywhere's today.
func (v Version) IsAfter(now time.Time) bool {
	const clockSkew, furthestEast = 5 * time.Minute, 14 * time.Hour
	_, offset := now.Zone()
	ahead := max(time.Duration(offset)*time.Second, 0) + clockSkew
	if strings.HasSuffix(v.moment, "T00:00:00") {
		ahead = furthestEast
	}
	return Version{moment: now.UTC().Add(ahead).Format("2006-01-02T15:04:05")}.Before(v)
}

// Same reports whether two versions are equal in either reading.
func (v Version) Same(other Version) bool {
	return v.moment != "" && v.moment == other.moment || v.number != "" && v.number == other.number
}

// In reads a date or time without an offset as one on a zone's clocks, and gives it in UTC.
func (v Version) In(zoneName string) (Version, error) {
	if zoneName == "" || v.moment == "" || v.hasOffset {
		return v, nil
	}
	zone, err := time.LoadLocation(zoneName)
	if err != nil {
		return v, err
	}
	instant, err := value.ParseIn(v.moment, value.TimestampTZ.Type(), zone)
	if err != nil {
		return v, diag.Spec.Errorf("the snapshot's version %w", err).
			WithHint("give it with its offset, in the name or with --at")
	}
	return ParseVersion(instant.Text)
}

// As gives the version in the flow's type.
func (v Version) As(t value.Type) (value.Value, error) {
	text := v.number
	if t.IsMoment() {
		text = v.moment
	}
	typed, err := value.Parse(text, t)
	if err != nil {
		return typed, diag.Spec.Errorf("the snapshot's version, %s, is no %s, as the flow's versions are", v, t).
			WithHint("give a %s with --at", t)
	}
	return typed, nil
}

func (v Version) String() string {
	if v.Natural == value.BigInt {
		return v.number
	}
	return strings.TrimSuffix(v.moment, "T00:00:00")
}

var (
	// A date, with the time after it if there is one, as file names spell them.
	momentInName = regexp.MustCompile(`(?:^|\D)((?:19|2\d)\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?([0-3]\d)` +
		`(?:[-_T ]?([0-2]\d)[-_:.]?([0-5]\d)(?:[-_:.]?([0-5]\d)(\.\d{1,6}|\d{3})?)?` +
		`(Z|\+\d\d:?\d\d|-\d\d:\d\d)?)?(?:\D|$)`)
	digits = regexp.MustCompile(`\d+`)
)

// ParseVersion reads the value of --at.
func ParseVersion(text string) (v Version, err error) {
	if number, err := value.Parse(text, value.BigInt.Type()); err == nil {
		if digits.FindString(text) == text {
			v = momentIn(text)
		}
		v.number, v.Natural = number.Text, value.BigInt
		return v, nil
	}
	moment, err := value.Parse(text, value.Timestamp.Type())
	if err != nil {
		return v, diag.Spec.Errorf("--at %q is no version", text).
			WithHint("give a whole number, a date such as 2025-03-04, or a time such as 2025-03-04T05:06:07")
	}
	v = Version{moment: moment.Text, Natural: value.Timestamp, hasOffset: value.HasOffset(text)}
	if len(text) == len("2006-01-02") {
		v.Natural = value.Date
	}
	return v, nil
}

func momentIn(name string) Version {
	m := momentInName.FindStringSubmatch(name)
	if m == nil {
		return Version{}
	}
	text, natural := m[1]+"-"+m[2]+"-"+m[3], value.Date
	if m[7] != "" && m[7][0] != '.' { // milliseconds
		m[7] = "." + m[7]
	}
	if m[4] != "" {
		text, natural = fmt.Sprintf("%sT%s:%s:%02s%s%s", text, m[4], m[5], m[6], m[7], m[8]), value.Timestamp
	}
	moment, err := value.Parse(text, value.Timestamp.Type())
	if err != nil {
		return Version{}
	}
	return Version{moment: moment.Text, Natural: natural, hasOffset: m[8] != ""}
}
