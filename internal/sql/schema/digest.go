package schema

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// DigestOf is 64 hex digits that differ for different tuples and are the same
// on every engine. Surrogate keys and stored digests depend on this recipe: the
// SHA-256 of the fields joined by commas, a NULL as "-", and free text after its length and a colon.
func DigestOf(fields ...ir.Expr) ir.Expr {
	texts := ir.Tuple(fields).Map(func(field ir.Expr) ir.Expr {
		spelled := field.AsText()
		if field.Type.Kind == value.Text || field.Type.Kind == value.JSON {
			spelled = ir.Concat(ir.Call(ir.OpLength, ir.BigInt, spelled).AsText(), ir.Str(":"), spelled)
		}
		return spelled.Else(ir.Str("-"))
	})
	if len(texts) == 1 {
		return ir.Call(ir.OpSHA256, ir.Digest, texts[0])
	}
	return ir.Call(ir.OpSHA256, ir.Digest, ir.List(",", texts...))
}

// KeyDigest stands for a key where the key itself must not be kept.
func KeyDigest(key ir.Tuple) ir.Expr {
	return DigestOf(slices.Concat(ir.Tuple{ir.Str("key")}, key)...)
}

// SurrogateKey is the id of the version of a key that starts at a sequence.
func SurrogateKey(key, first ir.Tuple) ir.Expr {
	return ir.Prefix(DigestOf(slices.Concat(key, first)...), flow.SurrogateDigits)
}

// DigestOfRows is an aggregate: a digest of the columns in all rows, whatever their order.
func DigestOfRows(columns ir.Tuple) ir.Expr { return digestOfSum(rowHash(columns)) }

// QuickDigestOfRows is DigestOfRows by the engine's own hash, if it has one that spares it spelling each value.
func QuickDigestOfRows(columns ir.Tuple) ir.Expr {
	widest := columns.Map(func(column ir.Expr) ir.Expr { // so that the digest outlasts a migration from int
		if column.Type.IsInteger() {
			return ir.Widened(column, ir.BigInt)
		}
		return column
	})
	return digestOfSum(ir.Call(ir.OpQuickHash, ir.BigInt, append(ir.Tuple{rowHash(columns)}, widest...)...))
}

func rowHash(columns ir.Tuple) ir.Expr {
	return ir.Call(ir.OpHexValue, ir.BigInt, ir.Prefix(DigestOf(columns...), 15))
}

func digestOfSum(row ir.Expr) ir.Expr {
	sum := ir.Call(ir.OpSum, value.DecimalType(value.MaxPrecision, 0), row).Else(ir.Int(0))
	return ir.Call(ir.OpSHA256, ir.Text, sum.AsText())
}
