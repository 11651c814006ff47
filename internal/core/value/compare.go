package value

import (
	"math/big"
	"strings"
)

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
