package value

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// ErrSyntax is wrapped by Parse's error for a text that is not spelled as a
// value of the type at all, as opposed to one that is and does not fit.
var ErrSyntax = errors.New("is not a valid")

// Parse reads text as a value of type t, in canonical form. It takes the ISO
// and plain spellings, and what MySQL and DuckDB print. The error quotes the
// text. A text that is already canonical comes back without a copy.
func Parse(text string, t Type) (Value, error) {
	canonical, err := canonicalize(text, t)
	switch {
	case err == nil:
		return Of(canonical), nil
	case errors.Is(err, ErrSyntax):
		return Value{}, diag.Data.Errorf("%s %w %s", diag.Quote(text), ErrSyntax, t)
	default:
		return Value{}, diag.Data.Errorf("%s does not fit %s: %w", diag.Quote(text), t, err)
	}
}

func canonicalize(text string, t Type) (string, error) {
	switch t.Kind {
	case Text:
		return text, checkText(text, t.Length)
	case Boolean:
		return parseBoolean(text)
	case Int:
		return parseInteger(text, 32)
	case BigInt:
		return parseInteger(text, 64)
	case Decimal:
		return parseDecimal(text, t)
	case Double:
		return parseDouble(text)
	case Date, Timestamp, TimestampTZ:
		canonical, err := parseMoment(text, t.Kind)
		return canonical, explainRange(text, t.Kind, err)
	case Time:
		canonical, err := parseTime(text)
		return canonical, explainRange(text, t.Kind, err)
	case UUID:
		return parseUUID(text)
	case JSON:
		return parseJSON(text)
	case Blob:
		if t.Length > 0 && len(text) > t.Length {
			return "", fmt.Errorf("it has %d bytes, and the limit is %d", len(text), t.Length)
		}
		return text, nil
	}
	return "", ErrSyntax
}

func checkText(text string, length int) error {
	switch {
	case !utf8.ValidString(text):
		return errors.New("it is not UTF-8")
	case strings.IndexByte(text, 0) >= 0:
		return errors.New("it holds a NUL character")
	case length > 0 && len(text) > length && utf8.RuneCountInString(text) > length:
		return fmt.Errorf("it has %d characters", utf8.RuneCountInString(text))
	}
	return nil
}

func parseBoolean(text string) (string, error) {
	switch {
	case text == "1" || len(text) == 4 && strings.EqualFold(text, "true"):
		return "true", nil
	case text == "0" || len(text) == 5 && strings.EqualFold(text, "false"):
		return "false", nil
	}
	return "", ErrSyntax
}

func parseUUID(text string) (string, error) {
	if len(text) == 38 && text[0] == '{' && text[37] == '}' {
		text = text[1:37]
	}
	if len(text) == 32 {
		text = text[:8] + "-" + text[8:12] + "-" + text[12:16] + "-" + text[16:20] + "-" + text[20:]
	}
	if len(text) != 36 {
		return "", ErrSyntax
	}
	for i := range len(text) {
		c := text[i]
		hyphen := i == 8 || i == 13 || i == 18 || i == 23
		if hyphen != (c == '-') || !hyphen && !isDigit(c) && (c|0x20 < 'a' || c|0x20 > 'f') {
			return "", ErrSyntax
		}
	}
	return strings.ToLower(text), nil
}

// OfUUID returns the uuid with the given bytes.
func OfUUID(id [16]byte) Value {
	text, _ := parseUUID(hex.EncodeToString(id[:]))
	return Of(text)
}

// reuse returns original if it equals built, so that canonical input costs no allocation.
func reuse(original string, built []byte) string {
	if string(built) == original {
		return original
	}
	return string(built)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// cutDigits splits text after its leading digits.
func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return text[:i], text[i:]
}

// ParseDuration reads a length of time as Go writes it, or a number of days such as 30d.
func ParseDuration(text string) (time.Duration, error) {
	scale := int64(1)
	if days, has := strings.CutSuffix(text, "d"); has && strings.Trim(days, "0123456789.") == "" {
		text, scale = days+"h", 24
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || int64(d) > math.MaxInt64/scale {
		return 0, errors.New("write a length of time such as 500ms, 10s, 5m, 24h or 30d")
	}
	return time.Duration(int64(d) * scale), nil
}
