package convert

import (
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
)

// checkCode guards against a code that reads as a number: a postal code 0123, a telephone number +49 or 555 123,
// a part 12E3. Inference takes those for text, but may not have met one before it chose the column's type.
// plain is text without its marks.
func (v *Converter) checkCode(text, plain string, number value.Value, column *record.Column) error {
	if text == number.Text {
		return nil
	}
	unsigned := strings.TrimLeft(text, "+-")
	leadingZero := len(unsigned) > 1 && unsigned[0] == '0' && IsDigits(unsigned[1:2])
	before, after, hasE := strings.Cut(strings.ToLower(text), "e")
	exponent := hasE && IsDigits(before) && IsDigits(after) && column.Type.Kind != value.Double
	marked := plain != text && v.decimal == "" && column.Type.IsInteger()
	switch {
	case column.Inferred && (leadingZero || text[0] == '+' && IsDigits(unsigned) || exponent || marked):
		return Errorf(text, "may be a code, and would be stored as %s, "+
			"since the type %s was inferred from earlier input", diag.Value(number.Text), column.Type).
			WithHint("if the column holds numbers, list it under columns as %s, without %s; "+
				"if it holds codes, list it as text and run scd2c migrate", column.Type, flow.GuessMark)
	case leadingZero && !v.warnedZero[column] && v.cfg.WarnOnce != nil:
		v.warnedZero[column] = true
		warning := diag.Data.Errorf("column %q is declared as %s, so leading zeros are dropped: %s is stored as %s",
			column.Name, column.Type, diag.Quote(text), diag.Value(number.Text)).
			WithHint("if it holds codes, declare it as text")
		v.cfg.WarnOnce("leading zeros in "+column.Name, v.cfg.Hidden(warning))
	}
	return nil
}
