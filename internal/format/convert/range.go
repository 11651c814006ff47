package convert

import (
	"errors"
	"strings"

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
