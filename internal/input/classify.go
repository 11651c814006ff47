package input

import (
	"errors"
	"strings"

	"github.com/scd2c/scd2c/internal/value"
)

// class is a set of kinds of value.
type class uint16

const (
	classText class = 1 << iota
	classBoolean
	classInteger
	classFraction
	classExponent
	classDate
	classTimestamp
	classInstant
	classTime
	classUUID
	classNested
	classMarker // of NULL, perhaps

	numbers = classInteger | classFraction | classExponent
	moments = classDate | classTimestamp | classInstant
)

// sighting is what one cell shows of its column's type.
type sighting struct {
	class class
	doubt error // why the cell cannot be read as its class without a setting

	plain        string // a number, as value.Parse reads it
	whole, scale int    // its digits before and after the point
}

func (n *inferrer) classify(c *cell) sighting {
	switch c.form {
	case formNull:
		return sighting{}
	case formBoolean:
		return sighting{class: classBoolean}
	case formNumber:
		return classifyNumber(c.text)
	case formNested:
		if digits, ok := variableScaleDecimal(*c); ok && n.cfg.Format.HasEnvelope() {
			return classifyNumber(digits)
		}
		return sighting{class: classNested}
	case formCSV:
		return n.classifyCSV(strings.TrimSpace(c.text))
	}
	return n.classifyString(c.text)
}

func (n *inferrer) classifyCSV(text string) sighting {
	switch {
	case text == "":
		return sighting{}
	case strings.EqualFold(text, "true"), strings.EqualFold(text, "false"):
		return sighting{class: classBoolean}
	case text[0] > '9' && isNullMarker(text), text == "#N/A":
		return sighting{class: classMarker}
	}
	if seen := n.classifyString(text); seen.class != classText {
		return seen
	}
	plain, err := n.converter.marks.plain(text)
	if err != nil {
		return sighting{class: classFraction, doubt: err}
	}
	if strings.ContainsAny(plain, "eE") && !strings.ContainsAny(plain[1:], ".+-") { // 12E3 is as likely a code
		return sighting{class: classText}
	}
	seen := classifyNumber(plain)
	if len(text) == len("1.23457E+15") && isSpreadsheetRounded(text) {
		seen.doubt = doubtf(text, "export the column as text with all its digits, or list it as double", "looks like a long number that a spreadsheet has rounded")
	}
	// Marks and brackets also occur in lists, addresses and telephone numbers.
	grouped := len(plain) < len(text) && seen.class == classFraction
	commaOutOfPlace := n.delimiter == "," && !strings.Contains(text, ".")
	if plain != text && n.converter.marks.decimal == "" && n.cfg.ThousandsMark == "" && seen.class&numbers != 0 &&
		(seen.class == classInteger || commaOutOfPlace && !grouped) {
		seen.doubt = doubtf(text, marksHint+" if it is a number, or list the column as text", "may be the number %s, or text", plain)
	}
	return seen
}

// classifyNumber takes only what would be printed again with the same digits: not 007, nor +49.
func classifyNumber(plain string) sighting {
	mantissa, exponent := strings.TrimPrefix(plain, "-"), ""
	if i := strings.IndexAny(mantissa, "eE"); i >= 0 {
		mantissa, exponent = mantissa[:i], mantissa[i:]
	}
	whole, fraction, hasPoint := strings.Cut(mantissa, ".")
	seen := sighting{class: classText, plain: plain, whole: len(whole), scale: len(fraction)}
	switch {
	case !isDigits(whole) && (whole != "" || !hasPoint), len(whole) > 1 && whole[0] == '0', hasPoint && !isDigits(fraction):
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

func (n *inferrer) classifyString(text string) sighting {
	switch {
	case len(text) < len("1/2/25") || len(text) > 48 || isPlainNumber(text) && strings.LastIndexByte(text, '-') <= 0:
		return sighting{class: classText}
	case len(text) == 36 && text[8] == '-' && text == strings.ToLower(text) && fits(text, value.UUID):
		return sighting{class: classUUID}
	case len(text) >= 8 && text[2] == ':' && text[5] == ':' && !hasOffset(text) && fits(text, value.Time):
		return sighting{class: classTime}
	}
	_, err := value.Parse(text, value.Timestamp.Type())
	if errors.Is(err, value.ErrSyntax) {
		iso, ok, doubt := isoMoment(text, n.cfg.DateOrder)
		if doubt != nil {
			return sighting{class: classDate, doubt: doubt}
		} else if ok {
			text = iso
			_, err = value.Parse(text, value.Timestamp.Type())
		}
	}
	switch {
	case err != nil:
		return sighting{class: classText}
	case len(text) == len("2025-03-04"):
		return sighting{class: classDate}
	case hasOffset(text[len("2025-03-04T"):]):
		return sighting{class: classInstant}
	}
	return sighting{class: classTimestamp}
}

func hasOffset(clock string) bool { return strings.ContainsAny(clock, "+-Zz ") }

func fits(text string, kind value.Kind) bool {
	_, err := value.Parse(text, kind.Type())
	return err == nil
}
