package convert

import (
	"regexp"
	"strings"

	"golang.org/x/text/width"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
)

// MarksHint is the hint for a number such as 1,234.
const MarksHint = `set source.decimal_mark to "." or ","`

// numberMarks reads numbers with decimal and thousands marks. Each number is read by
// itself. The marks seen so far serve only CheckNumbers, and never change a value.
type numberMarks struct {
	decimal, thousands string
	Delimiter          string // of a CSV file; those with semicolons often have decimal commas
	Line               int64  // of the current cells

	ambiguous     string // a number like 1.234 that was read as a fraction
	ambiguousLine int64
	comma         string // a number that has a decimal comma for certain
	point         bool   // some number has a decimal point for certain

	last record.Spelling // of the last number, if it has one of note
}

// CheckNumbers refuses an input in which a number like 1.234 was read as a fraction, once
// its other numbers or its delimiter suggest that the point marks thousands. It also returns an error of
// Config.Spelled.
func (v *Converter) CheckNumbers(src record.Source, atEnd bool) error {
	switch m := &v.numberMarks; {
	case m.ambiguous != "" && m.comma != "":
		return src.Errorf(m.ambiguousLine, "%s %w, since %s has a decimal comma",
			diag.Quote(m.ambiguous), record.ErrDecimalMark, diag.Quote(m.comma)).WithHint(MarksHint)
	case v.contradiction != nil:
		return src.Wrap(m.Line, v.contradiction)
	case atEnd && m.ambiguous != "" && m.Delimiter == ";" && !m.point:
		return src.Errorf(m.ambiguousLine, "%s %w, as is usual in files with semicolons",
			diag.Quote(m.ambiguous), record.ErrDecimalMark).WithHint(MarksHint)
	}
	return nil
}

var typography = strings.NewReplacer("\u2212", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ", "\u2019", "'")

// NormalizeNumber rewrites a number such as 1.234,5 or (12) as value.Parse expects it. Other text stays as it is.
func (m *numberMarks) NormalizeNumber(text string) (string, error) {
	m.last = ""
	if m.decimal != "," && IsPlainNumber(text) {
		if m.decimal == "" {
			m.notePoint(text)
		}
		return text, nil
	}
	sign, body := cutSign(typography.Replace(width.Narrow.String(text)))
	var exponent string
	if i := strings.IndexAny(body, "eE"); i >= 0 {
		body, exponent = body[:i], body[i:]
	}
	decimal := m.decimal
	if decimal == "" {
		decimal = likelyDecimalMark(body)
		if decimal == "," && couldBeGrouped(body, ',') {
			return "", Errorf(text, "may have a decimal comma or a thousands mark").WithHint(MarksHint)
		}
	}
	whole, fraction, hasFraction := strings.Cut(body, decimal)
	whole, grouped := m.ungroup(whole)
	switch {
	case hasFraction && !IsDigits(fraction), !grouped && (whole != "" || !hasFraction):
		if m.decimal != "" && IsPlainNumber(text) {
			return "", Errorf(text, "does not have the marks that the spec names").
				WithHint("correct source.decimal_mark or source.thousands_mark")
		}
		return text, nil
	case m.decimal == "" && decimal == ",":
		m.comma, m.last = text, record.DecimalComma
	case m.decimal == "":
		m.notePoint(body)
	}
	if hasFraction {
		whole += "." + fraction
	}
	return sign + whole + exponent, nil
}

func (m *numberMarks) notePoint(text string) {
	if hasPoint := strings.IndexByte(text, '.') >= 0; !hasPoint || !couldBeGrouped(strings.TrimLeft(text, "+-"), '.') {
		m.point = m.point || hasPoint
		return
	}
	m.last = record.PointOrGroup
	if m.ambiguous == "" {
		m.ambiguous, m.ambiguousLine = text, m.Line
	}
}

// cutSign reads -1, +1, and the accountants' (1) and 1-.
func cutSign(text string) (sign, body string) {
	switch last := len(text) - 1; {
	case last < 1:
		return "", text
	case text[0] == '-' || text[0] == '+':
		return text[:1], text[1:]
	case text[0] == '(' && text[last] == ')':
		return "-", text[1:last]
	case text[last] == '-':
		return "-", text[:last]
	}
	return "", text
}

// likelyDecimalMark takes the last point or comma. If that repeats, as in 1,234,567, it takes the other.
func likelyDecimalMark(body string) string {
	i := strings.LastIndexAny(body, ".,")
	if i >= 0 && (body[i] == ',') == (strings.Count(body, body[i:i+1]) == 1) {
		return ","
	}
	return "."
}

// couldBeGrouped reports whether body is like 1,234, with that mark.
func couldBeGrouped(body string, mark byte) bool {
	i := len(body) - 4
	return i >= 1 && i <= 3 && body[i] == mark && body[0] != '0' && IsDigits(body[:i]) && IsDigits(body[i+1:])
}

// ungroup removes thousands marks. It reports false if they are in the wrong places, as in 1,23,4.
func (m *numberMarks) ungroup(whole string) (digits string, ok bool) {
	i := strings.IndexAny(whole, ",. '")
	if i < 0 {
		return whole, IsDigits(whole)
	}
	mark := whole[i : i+1]
	groups := strings.Split(whole, mark)
	for n, group := range groups {
		lakh := mark == "," && n < len(groups)-1 && len(group) == 2 // 12,34,567
		if !IsDigits(group) || n == 0 && (len(group) > 3 || group[0] == '0') || n > 0 && len(group) != 3 && !lakh {
			return whole, false
		}
	}
	return strings.Join(groups, ""), m.thousands == "" || m.thousands == mark
}

// IsDigits reports whether text is one or more ASCII digits.
func IsDigits(text string) bool {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return false
		}
	}
	return text != ""
}

// IsPlainNumber reports whether text needs no normalizing: it has only digits, signs, exponents and at most one point.
func IsPlainNumber(text string) bool {
	points := 0
	for i := range len(text) {
		switch c := text[i]; {
		case c == '.':
			points++
		case (c < '0' || c > '9') && (i == len(text)-1 || c != '-' && c != '+' && c != 'e' && c != 'E'):
			return false
		}
	}
	return points <= 1
}

var spreadsheetNumber = regexp.MustCompile(`^\d[.,]\d{1,5}E\+(1[1-9]|[2-9]\d)$`)

// IsSpreadsheetRounded recognises what a spreadsheet makes of an id of twelve digits or more: 1.23457E+15.
func IsSpreadsheetRounded(text string) bool {
	return len(text) > 6 && text[len(text)-4] == 'E' && spreadsheetNumber.MatchString(text)
}

// checkCode guards against a code that reads as a number: a postal code 0123, a telephone number +49 or 555 123,
// an item 12E3. Inference takes those for text, but may not have met one before it chose the type.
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
