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

// Error is one mistake. Line and Column count from 1, in characters; they are 0 for the file as a whole.
type Error struct {
	File         string
	Line, Column int
	Code         string
	Message      string
	Hint         string
}

func (e Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place = fmt.Sprintf("%s:%d:%d", e.File, e.Line, e.Column)
	}
	text := printable(fmt.Sprintf("%s: %s (%s)", place, e.Message, e.Code))
	if e.Hint != "" {
		text += "\nhint: " + printable(e.Hint)
	}
	return text
}

// List is every mistake that one run found.
type List []Error

// Sorted returns the list in source order, without repeats.
func (l List) Sorted() List {
	sorted := slices.Clone(l)
	slices.SortStableFunc(sorted, func(a, b Error) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	seen := map[Error]bool{}
	return slices.DeleteFunc(sorted, func(e Error) bool {
		repeat := seen[e]
		seen[e] = true
		return repeat
	})
}

func (l List) Error() string {
	var lines []string
	for _, e := range l[:min(len(l), maxPrinted)] {
		lines = append(lines, e.Error())
	}
	if len(l) > maxPrinted {
		lines = append(lines, fmt.Sprintf("and %d more", len(l)-maxPrinted))
	}
	return strings.Join(lines, "\n")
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
