package spec

import (
	"regexp"
	"strings"
	"unicode"
)

// The YAML library drops a tab inside a plain scalar, which joins two words, and reports wrong
// columns after a tab inside double quotes. So it is given spaces, and we put the tabs back.

var indentation = regexp.MustCompile(`^[ \t]+[^ \t#\n]`)

// withoutTabs replaces each tab by a space, except in indentation, where the library must judge it.
func withoutTabs(text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		kept := indentation.FindString(line)
		b.WriteString(kept + strings.ReplaceAll(line[len(kept):], "\t", " "))
	}
	return b.String()
}

// restoreTabs puts back the tabs that withoutTabs replaced, by walking the parsed text and
// the source side by side. Within a line YAML keeps white space, so the two match one for one.
func (n *node) restoreTabs() {
	if !strings.Contains(n.text, " ") {
		return
	}
	text, rest := []rune(n.text), n.source[n.opening():]
	for i := 0; i < len(text); i++ {
		start := i
		for i < len(text) && unicode.IsSpace(text[i]) {
			i++
		}
		var spelled []byte // the last byte of each white character
		for space := true; space && rest != ""; {
			var width int
			width, space = n.nextCharacter(rest)
			width = min(width, len(rest))
			if space {
				spelled = append(spelled, rest[width-1])
			}
			rest = rest[width:]
		}
		if len(spelled) != i-start || strings.Contains(string(spelled), "\n") {
			continue
		}
		for j, last := range spelled {
			if last == '\t' {
				text[start+j] = '\t'
			}
		}
	}
	n.text = string(text)
}
