package ir

// Bucket is a column that a stored table with a Spread has on an engine that SkipsFiles. It holds BucketOf the row's
// keys, or NULL. The engine may keep its statistics for good, since it tells next to nothing of a key.
var Bucket = Col("__scd2c_bucket", BigInt)

// BucketOf is a hash of 16 bits. It belongs to the stored format.
func BucketOf(keys Tuple) Expr {
	text := Call(OpList, Text, append(Tuple{Str(",")}, keys.Map(Expr.AsText)...)...)
	return Call(OpHexValue, BigInt, Prefix(Call(OpSHA256, Digest, text), 4))
}
