package diag

import (
	"slices"
	"strconv"
	"strings"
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
	var pairs []string
	if place := e.Place.String() + ": "; e.showsPlace { // a bare value may be the number of its own line
		pairs = append(pairs, place, place)
	}
	for _, v := range values {
		if v != "" {
			pairs = append(pairs, string(v), "(hidden)")
		}
	}
	hide := strings.NewReplacer(pairs...)
	e.Message, e.Hint, e.Values = hide.Replace(e.Message), hide.Replace(e.Hint), nil
	return e
}

// valuesIn lists the values of every Error that err holds.
func valuesIn(err error) (values []Value) {
	switch err := err.(type) { //nolint:errorlint // this is the walk down the chain
	case *Error:
		return slices.Clone(err.Values)
	case interface{ Unwrap() error }:
		return valuesIn(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, each := range err.Unwrap() {
			values = append(values, valuesIn(each)...)
		}
	}
	return values
}
