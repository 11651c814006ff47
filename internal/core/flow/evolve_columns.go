package flow

import (
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/internal/core/value"
)

func (c Column) declaration() string { return c.Name + ": " + c.Type.String() }

// mergeColumns keeps every stored column in its place, and appends the new ones.
func (e *comparison) mergeColumns(nextBatch int64) []Column {
	var merged, gone []Column
	for _, old := range e.old.Columns {
		next, listed := e.next.Column(old.Name)
		if listed {
			merged = append(merged, e.mergeColumn(old, next, nextBatch))
			continue
		}
		if e.renames[old.Name] != "" { // the column of its new name takes its values
			old.Stored, old.Tracked = false, false
		} else if !old.Retired {
			gone = append(gone, old)
			e.addChange(Safe, "columns", old.declaration(), none,
				pick(old.Stored, "the column is kept, and is NULL from now on", "the column is no longer read"))
		}
		old.Retired, old.Computed, old.ReadType = true, false, value.Type{}
		merged = append(merged, old)
	}
	e.compareRoles(merged)
	for _, next := range e.next.Columns {
		if _, known := e.old.Column(next.Name); !known {
			next.Since = nextBatch
			merged = append(merged, next)
		}
	}
	whole := e.next
	whole.Columns = merged
	fills := whole.FillFormulas(&e.old)
	for _, next := range merged[len(e.old.Columns):] {
		note := "the column is added, and " +
			pick(fills[next.Name].Exists(), "filled from the stored ones", "is NULL in earlier rows")
		e.addChange(Safe, "columns", none, next.declaration(),
			pick(next.Stored, note, "the column is read, and not stored"))
		gone = e.suspectRename(gone, next)
	}
	return merged
}

// suspectRename keeps a run from splitting a column's history in two.
// It returns the columns that are gone and not yet paired.
func (e *comparison) suspectRename(gone []Column, next Column) []Column {
	i := slices.IndexFunc(gone, func(old Column) bool {
		return old.Stored && next.Stored && SameKind(old.Type, next.Type)
	})
	if i < 0 {
		return gone
	}
	e.addChange(Migration, "columns", gone[i].declaration(), next.declaration(),
		"without --rename these are two columns, and each is NULL where the other has values")
	e.changes[len(e.changes)-1].Rename = gone[i].Name + "=" + next.Name
	return slices.Delete(gone, i, i+1)
}

func (e *comparison) mergeColumn(old, next Column, nextBatch int64) Column {
	next.Since = old.Since
	switch {
	case old.Retired:
		next.Since = nextBatch
		e.addChange(Safe, "columns", none, next.declaration(), "the column is read again")
	case old.Found != next.Found:
		const found = " (found in the input)"
		e.addChange(Safe, "columns", old.Name+pick(old.Found, found, ""), next.Name+pick(next.Found, found, ""),
			pick(next.Found, "an input may now lack the column", "every input must now have the column"))
	}
	switch {
	case old.Stored && !next.Stored:
		e.addChange(Migration, "store", old.Name+" is stored", next.Name+" is not stored",
			"the column is dropped, and its values are lost from the whole history")
	case next.Stored && !old.Stored:
		next.Since = nextBatch
		e.addChange(Migration, "store", old.Name+" is not stored", next.Name+" is stored",
			"the column is added, and is NULL in earlier rows unless derive can fill it")
	}
	if old.Type != next.Type {
		needs, note := e.retyping(old, next)
		e.addChange(needs, "columns", old.declaration(), next.declaration(), note)
	}
	return next
}

func (e *comparison) retyping(old, next Column) (Need, string) {
	inSequence := e.old.IsSequenceField(old.Name)
	if old.Stored && next.Stored || inSequence || old.Name == e.old.ValidTime {
		return e.typeChange(old.Type, next.Type, e.old.IsKey(old), inSequence)
	}
	return Safe, "no stored value has the old type"
}

// compareRoles compares track and ignore_null_updates for the columns that are stored both before and after.
func (e *comparison) compareRoles(merged []Column) {
	if e.old.SCD != e.next.SCD || !slices.Equal(e.old.Keys, e.next.Keys) {
		return
	}
	compare := func(needs Need, key, note string, has func(Column) bool) {
		var before, after []string
		for i, old := range e.old.Columns {
			isKept := old.Stored && merged[i].Stored && !merged[i].Retired
			if isKept && has(old) {
				before = append(before, old.Name)
			}
			if isKept && has(merged[i]) {
				after = append(after, merged[i].Name)
			}
		}
		e.compareLists(needs, key, before, after, note)
	}
	compare(Migration, "track", recomputed, func(c Column) bool { return c.Tracked })
	needs, note := Migration, recomputed
	const confused = `, in which a NULL that meant "as before" cannot be told from %s, and still does`
	switch {
	case e.old.SCD == 1:
		needs, note = Impossible, "scd 1 has not kept the events that values would be inherited from"+newTargetHint
	case e.old.Unavailable != "":
		note += fmt.Sprintf(confused, "source.unavailable")
	case e.old.AbsentUnchanged || e.next.AbsentUnchanged:
		note += fmt.Sprintf(confused, "an absent field")
	}
	compare(needs, "ignore_null_updates", note, func(c Column) bool { return c.IgnoreNull })
}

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
