package render

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"github.com/rivo/uniseg"
)

var plainWord = regexp.MustCompile(`^[\pL\pN_@%+=:,./-]+$`)

// ShellWord quotes an argument of a command in a hint, if a shell would take it apart.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Printable escapes control characters and those that reverse the direction of text, except for the ones in keep.
func Printable(text, keep string) string {
	unsafe := func(r rune) bool {
		acts := unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == utf8.RuneError
		return acts && !strings.ContainsRune(keep, r)
	}
	if !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if unsafe(r) {
			quoted := fmt.Sprintf("%+q", r)
			safe.WriteString(quoted[1 : len(quoted)-1])
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

var passwordInURL = regexp.MustCompile(`(://[^\s:/@]*:)\S*(@)|(?i)(;(?:token|authorization)=)[^;\s"']*`)

// WithoutPasswords hides the password or the token of each URL in a text.
func WithoutPasswords(text string) string { return passwordInURL.ReplaceAllString(text, "$1$3***$2") }

// Tail shortens text from its start, until it fits in so many columns of a terminal.
func Tail(text string, width int) string {
	if uniseg.StringWidth(text) <= width {
		return text
	}
	for text != "" && uniseg.StringWidth(text) >= width {
		_, text, _, _ = uniseg.FirstGraphemeClusterInString(text, -1)
	}
	return "…" + text
}

// Counted writes a count with its noun: 1 row, 2 rows.
func Counted(n int64, thing string) string {
	return fmt.Sprintf("%d %s", n, english.PluralWord(int(n), thing, ""))
}
