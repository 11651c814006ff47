package input

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/value"
)

// doubt is the error for a value that can be read in more than one way.
type doubt struct{ what, hint string }

func (d *doubt) Error() string { return d.what }

func doubtf(text, hint, format string, args ...any) error {
	return &doubt{value.Quote(text) + " " + fmt.Sprintf(format, args...), hint}
}

// nullMarkers are what exports commonly put for NULL.
var nullMarkers = []string{`\n`, "null", "na", "n/a", "nan", "none", "#n/a"}

func isNullMarker(text string) bool { return slices.Contains(nullMarkers, fold(text)) }

// withHint adds the next step to the error of a cell.
func withHint(err error, c *cell, cfg *Config) string {
	hint := "correct the value, or give the column a type that holds it"
	if d, ok := errors.AsType[*doubt](err); ok {
		hint = d.hint
	} else if c.form == formCSV && cfg.Null == nil && isNullMarker(c.text) {
		hint = fmt.Sprintf("if it stands for NULL, set source.null: '%s'", strings.TrimSpace(c.text))
	}
	return err.Error() + "\nhint: " + hint
}

// converter makes values of cells.
type converter struct {
	cfg         *Config
	marks       marks
	placeholder placeholder
	warnedUnit  bool
}

func newConverter(cfg *Config) *converter {
	return &converter{cfg: cfg, marks: newMarks(cfg.Reading), placeholder: newPlaceholder(cfg.Unavailable)}
}

func (v *converter) convert(c *cell, column *Column) (value.Value, error) {
	t := column.Type
	switch {
	case c.form == formNull:
		return value.Value{}, nil
	case c.form == formBroken:
		return value.Value{}, &doubt{c.text, "have the producer write the column in another way, or take it out of columns"}
	case v.placeholder.matches(c):
		return v.placeholder.in(column)
	case c.form == formBytes && t.Kind == value.UUID && len(c.text) == 16:
		return value.OfUUID([16]byte([]byte(c.text))), nil
	}
	switch t.Kind {
	case value.Text:
		return toText(c, t)
	case value.JSON:
		return toJSON(c, t)
	case value.Blob:
		return toBlob(c, t)
	}
	text := c.text
	switch c.form {
	case formCSV:
		if text = strings.TrimSpace(text); text == "" {
			return value.Value{}, nil
		}
	case formString:
		text = strings.TrimSpace(text)
	case formExact, formBoolean:
		return value.Parse(text, t)
	}
	switch {
	case t.IsNumber():
		return v.toNumber(c, text, t)
	case t.IsMoment() || t.Kind == value.Time:
		return v.toTime(text, column)
	case t.Kind == value.Boolean:
		return toBoolean(text, t)
	}
	return value.Parse(text, t)
}

func toText(c *cell, t value.Type) (value.Value, error) {
	text := c.text
	if c.form == formNested || c.form == formExact {
		// One spelling, so that a producer's spacing or precision cannot open a version.
		natural := c.native
		if c.form == formNested {
			natural = value.JSON.Type()
		}
		if canonical, err := value.Parse(text, natural); err == nil {
			text = canonical.Text
		} else if c.form == formNested {
			return value.Value{}, err
		}
	}
	return value.Parse(text, t)
}

func toJSON(c *cell, t value.Type) (value.Value, error) {
	switch {
	case c.form == formCSV && strings.TrimSpace(c.text) == "":
		return value.Value{}, nil
	case c.form == formString, c.form == formExact:
		return value.Parse(string(c.appendJSON(nil)), t)
	}
	return value.Parse(c.text, t)
}

func toBlob(c *cell, t value.Type) (value.Value, error) {
	if c.form == formBytes || c.form == formPrinted && c.native.Kind == value.Text {
		return value.Parse(c.text, t)
	}
	bytes, err := base64.StdEncoding.DecodeString(strings.TrimSpace(c.text))
	if err != nil || c.form == formNumber || c.form == formBoolean {
		return value.Value{}, doubtf(c.text, "write a blob as base64, or declare the column as text", "is not base64")
	}
	return value.Parse(string(bytes), t)
}

var booleanWords = map[string]string{
	"t": "true", "yes": "true", "y": "true", "on": "true", "1.0": "true",
	"f": "false", "no": "false", "n": "false", "off": "false", "0.0": "false",
}

func toBoolean(text string, t value.Type) (value.Value, error) {
	if len(text) <= 3 {
		if word, ok := booleanWords[strings.ToLower(text)]; ok {
			return value.Of(word), nil
		}
	}
	return value.Parse(text, t)
}

func (v *converter) toNumber(c *cell, text string, t value.Type) (value.Value, error) {
	if digits, ok := variableScaleDecimal(*c); ok {
		return value.Parse(digits, t)
	}
	if t.Kind == value.Decimal && c.native.Kind == 0 && (c.form == formString || c.form == formPrinted) {
		if digits, isBase64, err := v.encodedDecimal(text, t); err != nil {
			return value.Value{}, err
		} else if isBase64 {
			return value.Parse(digits, t)
		}
	}
	if c.form == formCSV || c.form == formString || c.form == formPrinted && !v.cfg.Format.HasEnvelope() {
		plain, err := v.marks.plain(text)
		if err != nil {
			return value.Value{}, err
		}
		if t.Scale == 0 && t.Kind != value.Double && isSpreadsheetRounded(text) {
			return value.Value{}, doubtf(text, "export the column as text, with all its digits", "looks like a long number that a spreadsheet has rounded")
		}
		text = plain
	}
	return value.Parse(text, t)
}

// encodedDecimal decides whether a JSON string is one of Kafka Connect's base64 decimals.
func (v *converter) encodedDecimal(text string, t value.Type) (digits string, isBase64 bool, err error) {
	const hint = "set source.decimals to base64 (Debezium's default, read with the column's scale) or text"
	if v.cfg.Decimals == "text" {
		return "", false, nil
	}
	digits, isBase64 = base64Decimal(text, t.Scale)
	isNumber := isDigits(strings.TrimPrefix(text, "+"))
	switch debezium := v.cfg.Format == flow.Debezium; {
	case v.cfg.Decimals == "base64" && !isBase64:
		return "", false, doubtf(text, "correct source.decimals", "is not a base64 decimal")
	case v.cfg.Decimals == "base64", !isBase64, debezium && !isNumber:
		return digits, isBase64, nil
	case debezium:
		return "", false, doubtf(text, hint, "is %s if it is base64, and a number as it stands", digits)
	case !isNumber:
		return "", false, doubtf(text, hint, "is not a number, unless it is base64")
	}
	return "", false, nil
}
