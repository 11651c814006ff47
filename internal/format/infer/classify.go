package infer

import (
	"errors"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/record"
)

// class is a bit set of what cells look like.
type class uint16

const (
	classText class = 1 << iota
	classBoolean
	classInteger
	classFraction
	classExponent
	classDate
	classTimestamp
	classTimestampTZ
	classTime
	classUUID
	classNested
	classNullMarker // such as N/A

	numbers   = classInteger | classFraction | classExponent
	datetimes = classDate | classTimestamp | classTimestampTZ
)

// observation is what one cell shows of its column's type.
type observation struct {
	class     class
	ambiguity error // why the cell cannot be read as its class without a setting

	plain        string // a number, as value.Parse reads it
	whole, scale int    // its digits before and after the point
}

func (n *inferrer) classify(c *record.Cell) observation {
	switch c.Form {
	case record.Null:
		return observation{}
	case record.Boolean:
		return observation{class: classBoolean}
	case record.Number, record.Rounded:
		return classifyNumber(c.Text)
	case record.Nested:
		if digits, ok := convert.VariableScaleDecimal(*c); ok && n.cfg.Format.HasEnvelope() {
			return classifyNumber(digits)
		}
		return observation{class: classNested}
	case record.Untyped:
		return n.classifyCSV(strings.TrimSpace(c.Text))
	}
	return n.classifyString(c.Text)
}

func (n *inferrer) classifyCSV(text string) observation {
	switch {
	case text == "":
		return observation{}
	case strings.EqualFold(text, "true"), strings.EqualFold(text, "false"):
		return observation{class: classBoolean}
	case text[0] > '9' && convert.IsNullMarker(text), text == "#N/A":
		return observation{class: classNullMarker}
	}
	if seen := n.classifyString(text); seen.class != classText {
		return seen
	}
	plain, err := n.converter.NormalizeNumber(text)
	if err != nil {
		return observation{class: classFraction, ambiguity: err}
	}
	if strings.ContainsAny(plain, "eE") && !strings.ContainsAny(plain[1:], ".+-") { // 12E3 is as likely a code
		return observation{class: classText}
	}
	seen := classifyNumber(plain)
	if len(text) == len("1.23457E+15") && convert.IsSpreadsheetRounded(text) {
		seen.ambiguity = convert.Errorf(text, "looks like a long number that a spreadsheet has rounded").
			WithHint("export the column as text with all its digits, or list it as double")
	}
	// Marks and brackets also occur in lists, addresses and telephone numbers.
	grouped := len(plain) < len(text) && seen.class == classFraction
	commaOutOfPlace := n.converter.Delimiter == "," && !strings.Contains(text, ".")
	if plain != text && n.cfg.DecimalMark == "" && n.cfg.ThousandsMark == "" && seen.class&numbers != 0 &&
		(seen.class == classInteger || commaOutOfPlace && !grouped) {
		seen.ambiguity = convert.Errorf(text, "may be the number %s, or text", diag.Value(plain)).
			WithHint(convert.MarksHint + " if it is a number, or list the column as text")
	}
	return seen
}

// classifyNumber counts as a number only what would be printed with the same characters. So 007 and +49 are text.
func classifyNumber(plain string) observation {
	mantissa, exponent := strings.TrimPrefix(plain, "-"), ""
	if i := strings.IndexAny(mantissa, "eE"); i >= 0 {
		mantissa, exponent = mantissa[:i], mantissa[i:]
	}
	whole, fraction, hasPoint := strings.Cut(mantissa, ".")
	seen := observation{class: classText, plain: plain, whole: len(whole), scale: len(fraction)}
	switch {
	case !convert.IsDigits(whole) && (whole != "" || !hasPoint), len(whole) > 1 && whole[0] == '0',
		hasPoint && !convert.IsDigits(fraction):
	case exponent != "":
		if fits(plain, value.Double) {
			seen.class = classExponent
		}
	case hasPoint:
		seen.class = classFraction
	default:
		seen.class = classInteger
	}
	return seen
}

func (n *inferrer) classifyString(text string) observation {
	if n.isAdmittedOutOfRange(text) {
		return observation{}
	}
	text = n.converter.CutFinerDigits(text)
	switch {
	case len(text) < len("1/2/25") || len(text) > 48,
		convert.IsPlainNumber(text) && strings.LastIndexByte(text, '-') <= 0:
		return observation{class: classText}
	case len(text) == 36 && text[8] == '-' && text == strings.ToLower(text) && fits(text, value.UUID):
		return observation{class: classUUID}
	case len(text) >= 8 && text[2] == ':' && text[5] == ':' && !strings.ContainsAny(text, "+-Zz ") &&
		fits(text, value.Time):
		return observation{class: classTime}
	}
	_, err := value.Parse(text, value.Timestamp.Type())
	if errors.Is(err, value.ErrSyntax) {
		iso, ok, ambiguity := convert.ISODateTime(text, n.cfg.DateOrder)
		if ambiguity != nil {
			return observation{class: classDate, ambiguity: ambiguity}
		} else if ok {
			text = iso
			_, err = value.Parse(text, value.Timestamp.Type())
		}
	}
	switch {
	case err != nil:
		return observation{class: classText}
	case len(text) == len("2025-03-04"):
		return observation{class: classDate}
	case value.HasOffset(text):
		return observation{class: classTimestampTZ}
	}
	return observation{class: classTimestamp}
}

// isAdmittedOutOfRange holds for infinity and the like under source.out_of_range. They fit any dates or times.
func (n *inferrer) isAdmittedOutOfRange(text string) bool {
	if n.cfg.OutOfRange == "" {
		return false
	}
	_, asMoment := value.Parse(text, value.Timestamp.Type())
	_, asTime := value.Parse(text, value.Time.Type())
	return convert.IsOutOfRange(asMoment) || convert.IsOutOfRange(asTime)
}

func fits(text string, kind value.Kind) bool {
	_, err := value.Parse(text, kind.Type())
	return err == nil
}
