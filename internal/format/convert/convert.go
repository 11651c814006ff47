package convert

import (
	"cmp"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
)

// Errorf returns an error that starts with a cell's text.
func Errorf(text, format string, args ...any) *diag.Error {
	return diag.Data.Errorf("%s %w", diag.Quote(text), diag.Data.Errorf(format, args...))
}

// nullMarkers are what exports commonly put for NULL.
var nullMarkers = []string{`\n`, "null", "na", "n/a", "nan", "none", "#n/a"}

// IsNullMarker reports whether text is a common spelling of NULL, such as N/A.
func IsNullMarker(text string) bool { return slices.Contains(nullMarkers, record.NormalizeName(text)) }

// Explain gives the error of a cell a hint, unless it has its own.
func Explain(err error, c *record.Cell, cfg *record.Config) *diag.Error {
	switch problem := diag.From(err); {
	case c.Form == record.Undecodable:
		return problem.OrHint("have the producer write the column in another way, or take it out of columns")
	case IsOutOfRange(err):
		return problem.OrHint("set source.out_of_range to as_null or clamp")
	case errors.Is(err, value.ErrTooFine):
		return problem.OrHint("set source.sub_microseconds: cut to drop the finer digits")
	case errors.Is(err, value.ErrSkippedTime), errors.Is(err, value.ErrRepeatedTime):
		return problem.OrHint("check source.time_zone; " +
			"or write the time with its offset, in a column of type timestamptz")
	case c.Form == record.Untyped && cfg.Null == nil && IsNullMarker(c.Text):
		marker := diag.Value("'" + strings.TrimSpace(c.Text) + "'")
		return problem.OrHint("if it stands for NULL, set source.null: %s", marker)
	default:
		return problem.OrHint("correct the value; or list the column with a type that holds it, " +
			"beside all the others under columns")
	}
}

// Converter converts the cells of one input.
type Converter struct {
	numberMarks
	cfg *record.Config
	placeholder
	warnedUnit bool
	warnedZero map[*record.Column]bool

	zone          *time.Location
	spelled       map[spelled]bool
	contradiction error // of Config.Spelled
}

// New returns a Converter that follows the settings in cfg.
func New(cfg *record.Config) *Converter {
	decimal := cmp.Or(cfg.DecimalMark, map[string]string{".": ",", ",": "."}[cfg.ThousandsMark])
	return &Converter{
		numberMarks: numberMarks{decimal: decimal, thousands: cfg.ThousandsMark},
		cfg:         cfg, placeholder: newPlaceholder(cfg.Unavailable),
		warnedZero: map[*record.Column]bool{}, zone: cfg.Zone(), spelled: map[spelled]bool{},
	}
}

// Convert returns the cell as a value of the column's type.
func (v *Converter) Convert(c *record.Cell, column *record.Column) (value.Value, error) {
	t := column.Type
	switch {
	case c.Form == record.Null:
		return value.Value{}, nil
	case c.Form == record.Undecodable:
		return value.Value{}, c.Problem
	case c.Form == record.Canonical:
		return value.Of(c.Text), nil
	case c.Form == record.Rounded && t.Kind != value.Double:
		return value.Value{}, Errorf(c.Text, "is a long number, of which a spreadsheet keeps only 15 digits").
			WithHint("format the cells as text and enter all the digits again, or list the column as double")
	case v.IsPlaceholder(c):
		return v.placeholderIn(column)
	case c.Form == record.Bytes && t.Kind == value.UUID && len(c.Text) == 16:
		return value.OfUUID([16]byte([]byte(c.Text))), nil
	}
	switch t.Kind {
	case value.Text:
		return toText(c, t)
	case value.JSON:
		return toJSON(c, t)
	case value.Blob:
		return toBlob(c, t)
	}
	text := c.Text
	if c.Form == record.Untyped || c.Form == record.String {
		text = strings.TrimSpace(text)
	}
	switch {
	case text == "" && c.Form == record.Untyped:
		return value.Value{}, nil
	case t.IsMoment() || t.Kind == value.Time:
		return v.toMoment(c, text, column)
	case c.Form == record.ISO || c.Form == record.Boolean:
	case t.IsNumber():
		return v.toNumber(c, text, column)
	case t.Kind == value.Boolean && len(text) <= 3:
		text = cmp.Or(booleanWords[strings.ToLower(text)], text)
	}
	return value.Parse(text, t)
}

func toText(c *record.Cell, t value.Type) (value.Value, error) {
	text := c.Text
	// Store the canonical text, so that a change in the producer's spacing or precision opens no version.
	switch c.Form {
	case record.ISO:
		text = CanonicalText(text, c.SchemaType)
	case record.Nested:
		canonical, err := value.Parse(text, value.JSON.Type())
		if err != nil {
			return value.Value{}, err
		}
		text = canonical.Text
	}
	return value.Parse(text, t)
}

// CanonicalText returns a value's canonical text, or else text as it is, for the column that reads it to refuse.
func CanonicalText(text string, t value.Type) string {
	if canonical, err := value.Parse(text, t); err == nil {
		return canonical.Text
	}
	return text
}

func toJSON(c *record.Cell, t value.Type) (value.Value, error) {
	switch {
	case c.Form == record.Untyped && strings.TrimSpace(c.Text) == "":
		return value.Value{}, nil
	case c.Form == record.String, c.Form == record.ISO:
		return value.Parse(string(c.AppendJSON(nil)), t)
	}
	return value.Parse(c.Text, t)
}

func toBlob(c *record.Cell, t value.Type) (value.Value, error) {
	if c.Form == record.Bytes || c.Form == record.DatabaseText && c.SchemaType.Kind == value.Text {
		return value.Parse(c.Text, t)
	}
	bytes, err := base64.StdEncoding.DecodeString(strings.TrimSpace(c.Text))
	if err != nil || c.Form == record.Number || c.Form == record.Boolean {
		return value.Value{}, Errorf(c.Text, "is not base64").
			WithHint("write a blob as base64, or declare the column as text")
	}
	return value.Parse(string(bytes), t)
}

var booleanWords = map[string]string{
	"t": "true", "yes": "true", "y": "true", "on": "true", "1.0": "true",
	"f": "false", "no": "false", "n": "false", "off": "false", "0.0": "false",
}

func (v *Converter) toNumber(c *record.Cell, text string, column *record.Column) (value.Value, error) {
	t := column.Type
	if digits, ok := VariableScaleDecimal(*c); ok {
		return value.Parse(digits, t)
	}
	isString := c.Form == record.String || c.Form == record.DatabaseText
	if t.Kind == value.Decimal && c.SchemaType.Kind == 0 && isString {
		if digits, isBase64, err := v.encodedDecimal(text, t); err != nil {
			return value.Value{}, err
		} else if isBase64 {
			return value.Parse(digits, t)
		}
	}
	plain := text
	if c.Form == record.Untyped || c.Form == record.String || isString && !v.cfg.Format.HasEnvelope() {
		var err error
		plain, err = v.NormalizeNumber(text)
		if err != nil {
			return value.Value{}, err
		}
		if v.last != "" && !t.IsInteger() {
			v.noteSpelling(column, v.last, text)
		}
		if t.Scale == 0 && t.Kind != value.Double && IsSpreadsheetRounded(text) {
			return value.Value{}, Errorf(text, "looks like a long number that a spreadsheet has rounded").
				WithHint("export the column as text, with all its digits")
		}
	}
	number, err := value.Parse(plain, t)
	if err == nil && c.Form != record.Number && !c.SchemaType.IsNumber() { // else the input says that it is a number
		err = v.checkCode(text, plain, number, column)
	}
	return number, err
}

// encodedDecimal decides whether a JSON string is one of Kafka Connect's base64 decimals.
func (v *Converter) encodedDecimal(text string, t value.Type) (digits string, isBase64 bool, err error) {
	const hint = "set source.decimals to base64 (Debezium's default, read with the column's scale) or text"
	if v.cfg.Decimals == "text" {
		return "", false, nil
	}
	digits, isBase64 = Base64Decimal(text, t.Scale)
	isNumber := IsDigits(strings.TrimPrefix(text, "+"))
	switch debezium := v.cfg.Format == flow.Debezium; {
	case v.cfg.Decimals == "base64" && !isBase64:
		return "", false, Errorf(text, "is not a base64 decimal").WithHint("correct source.decimals")
	case v.cfg.Decimals == "base64", !isBase64, debezium && !isNumber:
		return digits, isBase64, nil
	case debezium:
		return "", false, Errorf(text, "is %s if it is base64, and a number as it stands", diag.Value(digits)).
			WithHint(hint)
	case !isNumber:
		return "", false, Errorf(text, "is not a number, unless it is base64").WithHint(hint)
	}
	return "", false, nil
}
