package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const maxPrinted = 50 // errors of a list

// List is every mistake that was found in a file.
type List []*Error

// Sorted returns the list in source order, without repeats.
func (l List) Sorted() List {
	sorted := slices.Clone(l)
	slices.SortStableFunc(sorted, func(first, second *Error) int {
		a, b := first.Place, second.Place
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	seen := map[string]bool{}
	return slices.DeleteFunc(sorted, func(e *Error) bool {
		repeat := seen[e.Error()]
		seen[e.Error()] = true
		return repeat
	})
}

func (l List) Error() string {
	var lines []string
	for _, e := range l[:min(len(l), maxPrinted)] {
		shown := Error{Message: printable(e.Headline()), Hint: printable(e.Hint)}
		lines = append(lines, shown.Error())
	}
	if len(l) > maxPrinted {
		lines = append(lines, fmt.Sprintf("and %d more", len(l)-maxPrinted))
	}
	return strings.Join(lines, "\n")
}

func (l List) Unwrap() []error {
	errs := make([]error, len(l))
	for i, e := range l {
		errs[i] = e
	}
	return errs
}

// printable escapes control characters, which a terminal would act on instead of showing.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
