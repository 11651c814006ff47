// Package value defines the column types and the one spelling of each value.
//
// Text goes in (from a file, a flag or a database driver) and comes out in
// canonical form, so two values of one type are equal exactly when their
// canonical texts are. Parsing never rounds, cuts or zeroes.
//
//	boolean      true, false
//	int, bigint  -12
//	decimal      -12.50, with exactly the type's scale
//	double       the shortest digits that read back; finite; never -0
//	date         2025-03-04, in the years 1 to 9999
//	time         05:06:07, or 05:06:07.000120 when there is a fraction
//	timestamp    2025-03-04T05:06:07, with a fraction as for time
//	timestamptz  2025-03-04T05:06:07Z, always in UTC
//	uuid         lower case, with hyphens
//	json         compact, with object keys sorted
//	blob         the bytes themselves; base64 wherever they are shown
//
// The package imports only diag of the project.
package value

import (
	"math/big"
	"strings"
)

// Value is a cell. The zero Value is NULL.
type Value struct {
	Text  string
	Valid bool
}

// Of returns the value with the given canonical text.
func Of(text string) Value { return Value{Text: text, Valid: true} }

// Column is a name with a type.
type Column struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// Compare orders two canonical texts of one type as the engines do.
func Compare(a, b string, t Type) int {
	if !t.IsNumber() {
		if t.Kind == TimestampTZ {
			a, b = strings.TrimSuffix(a, "Z"), strings.TrimSuffix(b, "Z")
		}
		return strings.Compare(a, b)
	}
	x, _ := new(big.Rat).SetString(a) // a canonical number always is one
	y, _ := new(big.Rat).SetString(b)
	return x.Cmp(y)
}
