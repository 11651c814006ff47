package flow

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/value"
)

// KeysHashAlike reports whether a key has the same digest under two meanings.
func KeysHashAlike(a, b *Meaning) bool {
	return slices.EqualFunc(a.KeyColumns(), b.KeyColumns(), func(x, y value.Column) bool {
		return hashesAlike(x.Type, y.Type)
	})
}

// hashesAlike reports whether a value has the same text in two types, and so the same digests and surrogate keys.
func hashesAlike(a, b value.Type) bool {
	return a.Scale == b.Scale && (a.Kind == b.Kind || IsExact(a) && IsExact(b) || a.IsTimestamp() && b.IsTimestamp())
}

// SameKind reports whether two types differ at most in their size.
func SameKind(a, b value.Type) bool { return a.Kind == b.Kind || a.IsInteger() && b.IsInteger() }

// IsExact reports whether the type is an integer or a decimal.
func IsExact(t value.Type) bool { return t.IsInteger() || t.Kind == value.Decimal }

// typeChange says what it takes to change the type of a stored value.
// Whether each survives, only the database can tell.
func (e *comparison) typeChange(from, to value.Type, inKey, inSequence bool) (Need, string) {
	respelled := !hashesAlike(from, to)
	switch {
	case from.Kind == value.Blob || to.Kind == value.Blob:
		return Impossible, "bytes are no value of another type; give the column another name"
	case inSequence && to.Kind == value.Text && from.Kind != value.Text:
		return Impossible, "as text, the events would be in another order" + newTargetHint
	case respelled && inKey && e.old.Forgets:
		return Impossible, "forgotten keys are known by a hash of their text, which the new type spells differently" +
			newTargetHint
	case respelled && (inKey || inSequence) && e.old.Output.SurrogateKey != "" && e.next.Output.SurrogateKey != "":
		return Impossible, "surrogate keys are made from this value's text, which the new type spells differently; " +
			"to have new ones, migrate without output.surrogate_key, and then with it"
	case from.WidensTo(to):
		return Safe, "the type is widened"
	case to.Kind == value.Text && from.Kind != value.Text:
		return Migration, "each stored value becomes the text that show prints"
	}
	return Migration, "the stored values are converted, if each stays the same"
}

// convertHorizon gives the bound of the last compaction the sequence's new types.
func (e *comparison) convertHorizon(merged *Meaning) {
	types := merged.SequenceTypes()
	for i := range min(len(merged.Horizon), len(types)) {
		v, err := value.Parse(merged.Horizon[i], types[i])
		if err != nil {
			e.addChange(Impossible, "sequence_by", "compacted before "+merged.Horizon[i], types[i].String(),
				"that bound is no value of the new type; compact again at one that is")
		} else {
			merged.Horizon[i] = v.Text
		}
	}
}
