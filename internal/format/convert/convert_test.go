package convert

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
)

func TestACellIsItsValueOrNamesTheSettingThatDecides(t *testing.T) {
	for _, c := range []struct{ text, typ, want, hint string }{
		{"(1.234,5)", "decimal(9,2)", "-1234.50", ""},
		{"1,234", "int", "", "source.decimal_mark"},
		{"March 4th, 2025 5:06 PM", "timestamp", "2025-03-04T17:06:00", ""},
		{"03/04/2025", "date", "", "source.date_order"},
		{"1741064767000", "timestamptz", "2025-03-04T05:06:07Z", ""},
		{"45720", "date", "", "source.time_unit"},
		{"infinity", "date", "", "source.out_of_range"},
		{" Yes ", "boolean", "true", ""},
		{"N/A", "int", "", "source.null: 'N/A'"},
	} {
		typ, _ := value.ParseType(c.typ)
		cfg, cell := &record.Config{}, &record.Cell{Form: record.Untyped, Text: c.text}
		got, err := New(cfg).Convert(cell, &record.Column{Column: value.Column{Name: "v", Type: typ}})
		if got.Text != c.want || err != nil && !strings.Contains(Explain(err, cell, cfg).Hint, c.hint) {
			t.Errorf("%q as %s gives %q, %v", c.text, c.typ, got.Text, err)
		}
	}
}
