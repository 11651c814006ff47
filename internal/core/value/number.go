package value

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

var errRange = errors.New("it is out of range")

// number is an exact decimal: 0.digits times ten to the power of point.
type number struct {
	negative bool
	digits   []byte // without leading or trailing zeros; empty for zero
	point    int
}

// scanNumber reads [+-]digits[.digits][e[+-]digits], keeping the digits in buffer if they fit.
func scanNumber(text string, buffer []byte) (number, error) {
	negative := strings.HasPrefix(text, "-")
	if negative || strings.HasPrefix(text, "+") {
		text = text[1:]
	}
	whole, rest := cutDigits(text)
	var fraction string
	if strings.HasPrefix(rest, ".") {
		fraction, rest = cutDigits(rest[1:])
	}
	if whole == "" && fraction == "" || rest != "" && rest[0]|0x20 != 'e' {
		return number{}, ErrSyntax
	}
	var exponent int64
	if rest != "" {
		var err error
		exponent, err = strconv.ParseInt(rest[1:], 10, 30)
		if errors.Is(err, strconv.ErrRange) {
			return number{}, errRange
		} else if err != nil {
			return number{}, ErrSyntax
		}
	}
	digits := append(append(buffer, whole...), fraction...)
	point := len(whole) + int(exponent)
	for len(digits) > 0 && digits[0] == '0' {
		digits, point = digits[1:], point-1
	}
	for len(digits) > 0 && digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	if len(digits) == 0 {
		return number{}, nil
	}
	return number{negative, digits, point}, nil
}

// scale is the number of digits needed after the point.
func (n number) scale() int { return max(len(n.digits)-n.point, 0) }

func (n number) appendFixed(dst []byte, scale int) []byte {
	if n.negative {
		dst = append(dst, '-')
	}
	if n.point <= 0 {
		dst = append(dst, '0')
	}
	for i := min(n.point, 0); i < n.point+scale; i++ {
		if i == n.point {
			dst = append(dst, '.')
		}
		if i >= 0 && i < len(n.digits) {
			dst = append(dst, n.digits[i])
		} else {
			dst = append(dst, '0')
		}
	}
	return dst
}

// appendShortest uses an exponent only in place of a long run of zeros.
func (n number) appendShortest(dst []byte) []byte {
	if n.point > -6 && n.point <= max(MaxPrecision, len(n.digits)) {
		return n.appendFixed(dst, n.scale())
	}
	return n.appendScientific(dst)
}

func (n number) appendScientific(dst []byte) []byte {
	dst = number{n.negative, n.digits, 1}.appendFixed(dst, len(n.digits)-1)
	dst = append(dst, 'e')
	if n.point > 0 {
		dst = append(dst, '+')
	}
	return strconv.AppendInt(dst, int64(n.point-1), 10)
}

func parseInteger(text string, bits int) (string, error) {
	safeDigits := 9 * bits / 32
	whole, rest := cutDigits(strings.TrimPrefix(text, "-"))
	if rest == "" && whole != "" && whole[0] != '0' && len(whole) <= safeDigits {
		return text, nil
	}
	var digits, built [48]byte
	n, err := scanNumber(text, digits[:0])
	switch {
	case err != nil:
		return "", err
	case n.scale() > 0:
		return "", errors.New("it is not a whole number")
	case n.point > 19:
		return "", errRange
	}
	canonical := reuse(text, n.appendFixed(built[:0], 0))
	if _, err := strconv.ParseInt(canonical, 10, bits); err != nil {
		return "", errRange
	}
	return canonical, nil
}

func parseDecimal(text string, t Type) (string, error) {
	var digits, built [48]byte
	n, err := scanNumber(text, digits[:0])
	switch {
	case err != nil:
		return "", err
	case n.scale() > t.Scale:
		return "", fmt.Errorf("it would be rounded to %d decimal places", t.Scale)
	case n.point > t.Precision-t.Scale:
		return "", errRange
	}
	return reuse(text, n.appendFixed(built[:0], t.Scale)), nil
}

func parseDouble(text string) (string, error) {
	var digits, shortest, built [48]byte
	n, err := scanNumber(text, digits[:0])
	if err != nil {
		return "", err
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || f == 0 && len(n.digits) > 0 {
		return "", errRange
	}
	if len(n.digits) > 15 || math.Abs(f) < 1e-307 { // a normal double keeps any 15 digits
		given := n
		n = floatDigits(f, -1, shortest[:0])
		if !bytes.Equal(given.digits, n.digits) && !isPrintedDouble(given, f) {
			return "", errors.New("it has more digits than a double holds")
		}
	}
	if n.point > -6 && n.point <= 21 {
		return reuse(text, n.appendFixed(built[:0], n.scale())), nil
	}
	return reuse(text, n.appendScientific(built[:0])), nil
}

// isPrintedDouble reports whether n is just f as some program prints it, and not a more
// precise number that f would round. Programs differ in the 17th digit, so any
// fraction of up to 17 digits passes.
func isPrintedDouble(n number, f float64) bool {
	if len(n.digits) <= 17 && n.scale() > 0 {
		return true
	}
	return bytes.Equal(n.digits, floatDigits(f, len(n.digits)-1, nil).digits)
}

func floatDigits(f float64, precision int, buffer []byte) number {
	var text [32]byte
	n, _ := scanNumber(string(strconv.AppendFloat(text[:0], f, 'e', precision, 64)), buffer)
	return n
}
