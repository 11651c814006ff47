package emit

import (
	"fmt"

	"github.com/scd2c/scd2c/internal/core/value"
)

// OffsetPattern matches the zone at the end of a timestamp that Pattern accepts.
const OffsetPattern = `(Z|[+]00|[+-][01][0-9]:[0-5][0-9])`

const (
	day   = `[0-9]{4}-(0[1-9]|1[0-2])-[0-3][0-9]`
	clock = `([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,6}0*)?`
)

// Excluded is a regular expression for the texts that match Pattern and still do not fit, or "" if there are none:
// those out of a double's range, those in the year 0, and those that an offset may take out of the years 1 to 9999.
func Excluded(t value.Type) string {
	switch {
	case t.Kind == value.Double:
		return `[eE]([+]?(309|3[1-9][0-9])|-(32[5-9]|3[3-9][0-9])|[+-]?[4-9][0-9][0-9])`
	case t.IsMoment():
		return `^0000|^0001-01-01.*[+].*[1-9]|^9999-12-31.+-.*[1-9]`
	}
	return ""
}

// Pattern is a regular expression, in the syntax that all engines share, for
// the texts that a cast to t neither rounds nor cuts. Ranges are left to the dialect.
func Pattern(t value.Type) string {
	switch t.Kind {
	case value.Int, value.BigInt:
		return `[+-]?[0-9]{1,30}([.]0*)?`
	case value.Decimal:
		return fmt.Sprintf(`[+-]?(0*[0-9]{0,%d}[.][0-9]{0,%d}0*|0*[0-9]{0,%[1]d})`, t.WholeDigits(), t.Scale)
	case value.Double:
		return `[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]{1,3})?`
	case value.Date:
		return day + `([ T]00:00:00([.]0+)?)?`
	case value.Time:
		return clock
	case value.Timestamp, value.TimestampTZ:
		return day + `([ T]` + clock + OffsetPattern + `?)?`
	case value.UUID:
		return `[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}`
	}
	return "" // the others have no syntax that a pattern could check
}

// FitsByPattern spells OpFits with regexp_like, and a condition that the text converts to the type.
func (c Call) FitsByPattern(t value.Type, converts string) string {
	like := func(pattern string) string { return Function("regexp_like", c.Texts[0], Text(c.dialect, pattern)) }
	if t.Kind == value.Decimal {
		converts += " AND " + like("[0-9]")
	}
	if excluded := Excluded(t); excluded != "" {
		converts += " AND NOT " + like(excluded)
	}
	return Block(like(`\A(`+Pattern(t)+`)\z`) + " AND " + converts)
}
