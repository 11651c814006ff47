package convert

import (
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
)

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
