package diag

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/hbollon/go-edlib"
)

// Suggest returns the candidate that name is most likely a typo for, or "" if none is close.
// It ignores case, spaces, hyphens and underscores. Of equally close candidates, the first wins.
func Suggest(name string, candidates []string) string {
	typed := letters(name)
	best, limit := "", min(3, (len(typed)+1)/3)
	for _, candidate := range candidates {
		meant := letters(candidate)
		if len(meant) > len(typed)+limit || len(typed) > len(meant)+limit {
			continue
		}
		if d := edlib.OSADamerauLevenshteinDistance(string(typed), string(meant)); d <= limit {
			best, limit = candidate, d-1
		}
	}
	return best
}

// Choose returns the hint for a name that is not among the candidates: either
// `did you mean "id"?`, or a list such as "the columns are id, name".
func Choose(name, plural string, candidates []string) string {
	const maxListed = 32
	if meant := Suggest(name, candidates); meant != "" {
		return "did you mean " + strconv.Quote(meant) + "?"
	}
	if len(candidates) == 0 {
		return "there are no " + plural
	}
	list := strings.Join(candidates[:min(len(candidates), maxListed)], ", ")
	if len(candidates) > maxListed {
		list += ", ..."
	}
	return "the " + plural + " are " + list
}

func letters(name string) []rune {
	return []rune(strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name))
}
