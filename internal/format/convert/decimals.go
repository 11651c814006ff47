package convert

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
)

// DecimalType returns decimal(precision,scale), or text if that is beyond the engines' limits.
func DecimalType(precision, scale int) value.Type {
	if precision < 1 || precision > value.MaxPrecision || scale < 0 || scale > min(precision, value.MaxScale) {
		return value.Text.Type()
	}
	return value.DecimalType(precision, scale)
}

// VariableScaleDecimal reads {"scale":2,"value":"B88="}.
func VariableScaleDecimal(c record.Cell) (string, bool) {
	if !c.IsObject() {
		return "", false
	}
	var fields struct {
		Scale *int
		Value string
	}
	if json.Unmarshal([]byte(c.Text), &fields) != nil || fields.Scale == nil {
		return "", false
	}
	return Base64Decimal(fields.Value, *fields.Scale)
}

// Base64Decimal reads one of Kafka Connect's decimals: "B88=" with scale 2 is 19.99.
func Base64Decimal(text string, scale int) (string, bool) {
	bytes, err := base64.StdEncoding.Strict().DecodeString(text)
	if err != nil {
		return "", false
	}
	return BytesDecimal(bytes, scale)
}

// BytesDecimal reads a decimal whose unscaled digits are a big-endian signed integer.
func BytesDecimal(bytes []byte, scale int) (string, bool) {
	const most = 1000 // far past any type, and short of what would be slow to print
	if len(bytes) == 0 || len(bytes) > most || scale > most || scale < -most {
		return "", false
	}
	return WithScale(TwosComplement(bytes), scale), true
}

// TwosComplement returns the digits of a big-endian signed integer.
func TwosComplement(bytes []byte) string {
	n := new(big.Int).SetBytes(bytes)
	if len(bytes) > 0 && bytes[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))))
	}
	return n.String()
}

// WithScale puts in the decimal point: 1999 with scale 2 is 19.99.
func WithScale(integer string, scale int) string {
	if scale <= 0 {
		return integer + strings.Repeat("0", -scale)
	}
	digits := strings.TrimPrefix(integer, "-")
	sign := integer[:len(integer)-len(digits)]
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	return sign + digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
}

// FormatFloat gives the shortest digits that read back, as a text export of the column would have them.
func FormatFloat(f float64, bits int) string {
	if size := math.Abs(f); size == 0 || size >= 1e-6 && size < 1e21 {
		return strconv.FormatFloat(f, 'f', -1, bits)
	}
	return strconv.FormatFloat(f, 'e', -1, bits)
}
