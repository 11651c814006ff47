package lower

import (
	"slices"

	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// digestOf is 64 hex digits that differ for different tuples and are the same
// on every engine. Surrogate keys and stored digests depend on this recipe: the
// SHA-256 of the parts joined by commas, a NULL as "-", and free text after its length and a colon.
func digestOf(parts ...ir.Expr) ir.Expr {
	texts := ir.Tuple(parts).Map(func(part ir.Expr) ir.Expr {
		spelled := part.AsText()
		if part.Type.Kind == value.Text || part.Type.Kind == value.JSON {
			spelled = ir.Concat(ir.Call(ir.OpLength, bigint, spelled).AsText(), ir.Str(":"), spelled)
		}
		return spelled.Else(ir.Str("-"))
	})
	if len(texts) == 1 {
		return ir.Call(ir.OpSHA256, digest, texts[0])
	}
	return ir.Call(ir.OpSHA256, digest, ir.List(",", texts...))
}

// keyDigest stands for a key where the key itself must not be kept.
func keyDigest(key ir.Tuple) ir.Expr {
	return digestOf(slices.Concat(ir.Tuple{ir.Str("key")}, key)...)
}

func prefixOf(e ir.Expr, length int64) ir.Expr {
	return ir.Call(ir.OpSubstring, value.Varchar(int(length)), e, ir.Int(1), ir.Int(length))
}

// described spells values for a message: id = 7, name = "Ann".
func described(names []string, values ir.Tuple) ir.Expr {
	parts := make([]ir.Expr, len(values))
	for i, v := range values {
		shown := v.AsText()
		if v.Type.Kind == value.Text {
			shown = ir.Concat(ir.Str(`"`), shown, ir.Str(`"`))
		}
		parts[i] = ir.Concat(ir.Str(names[i]+" = "), shown.Else(ir.Str("NULL")))
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return ir.List(", ", parts...)
}

func (l *Flow) describedKey() ir.Expr { return described(l.keys.Names(), l.keys) }

func (l *Flow) describedSequence(seq ir.Tuple) ir.Expr { return described(l.sequenceNames(), seq) }

func (l *Flow) sequenceNames() []string {
	switch {
	case l.Snapshots():
		return []string{"version"}
	case l.LogOrdered():
		return []string{"epoch", "position", "position 2", "position 3"}
	}
	names := make([]string, len(l.Sequence))
	for i, part := range l.Sequence {
		names[i] = part.Label()
	}
	return names
}

// refuse fails the batch with the message of one of the rows.
func refuse(rows ir.Relation, order ir.Tuple, hint string, message ir.Expr, arrivals ...ir.Expr) ir.MustBeEmpty {
	outputs := []ir.Output{message.As("__scd2c_message")}
	for i, arrival := range arrivals {
		outputs = append(outputs, arrival.As([]string{"__scd2c_row", "__scd2c_other_row"}[i]))
	}
	return ir.MustBeEmpty{Rows: ir.Sort{Input: project(rows, outputs), Order: order.Ascending(), Limit: 1}, Hint: hint}
}
