package diag

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Value is a piece of the input as a message shows it, mostly in quotes. It may be a secret.
// Give it to Errorf or WithHint as an argument of its own, so that the error knows of it.
type Value string

// Quote makes a Value of the input's text, cut short if that is long.
func Quote(text string) Value {
	const most = 60
	count := 0
	for i := range text {
		count++
		if count > most {
			return Value(strconv.Quote(text[:i]) + "...")
		}
	}
	return Value(strconv.Quote(text))
}

// WithoutValues puts "(hidden)" in place of each value that e quotes, and returns e.
func (e *Error) WithoutValues() *Error {
	// The longest goes first, since one value may be the start of another.
	values := slices.SortedFunc(slices.Values(e.Values), func(a, b Value) int { return len(b) - len(a) })
	place := ""
	if e.showsPlace { // a bare value may be the number of its own line
		place = e.Place.String() + ": "
	}
	e.Message, e.Hint, e.Values = hide(e.Message, place, values), hide(e.Hint, place, values), nil
	return e
}

// hide replaces the values in a text, except inside keep or a longer word: the value 1 is not in "n1".
func hide(text, keep string, values []Value) string {
	var hidden strings.Builder
	for at := 0; at < len(text); {
		standsHere := func(v Value) bool {
			return v != "" && strings.HasPrefix(text[at:], string(v)) && !inWord(text, at) && !inWord(text, at+len(v))
		}
		shown, length := text[at:at+1], 1
		if keep != "" && strings.HasPrefix(text[at:], keep) {
			shown, length = keep, len(keep)
		} else if i := slices.IndexFunc(values, standsHere); i >= 0 {
			shown, length = "(hidden)", len(values[i])
		}
		hidden.WriteString(shown)
		at += length
	}
	return hidden.String()
}

// inWord reports whether there is a letter or a digit on each side of an offset.
func inWord(text string, at int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(text[at:])
	return unicode.In(before, unicode.Letter, unicode.Digit) && unicode.In(after, unicode.Letter, unicode.Digit)
}
