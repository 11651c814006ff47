package scaffold

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
)

var (
	clearOpNames = patterns(`(^|_)(op|operation|op_type|change_type)$`,
		`^(cdc|dml|change|iud|op|operation)_(flag|type|action|code)$`)
	opNames      = slices.Concat(clearOpNames, patterns(`^(action|event|event_type|event_name|type|change)$`))
	deletedNames = patterns(`^(is_|fivetran_)?(deleted|removed)(_flag)?$`)

	// vocabularies are the words that feeds use together. Each starts with an insert and ends with a delete.
	vocabularies = [][]string{
		{"i", "u", "d"}, {"c", "u", "r", "d"}, {"insert", "update", "delete"}, {"insert", "modify", "remove"},
		{"create", "update", "delete"}, {"upsert", "delete"}, {"inserted", "updated", "deleted"},
		{"created", "updated", "deleted"},
	}
	insertWords = []string{"i", "c", "r", "insert", "inserted", "create", "created", "add", "added"}
	updateWords = []string{"u", "update", "updated", "upsert", "change", "changed", "modify", "modified"}
	deleteWords = []string{"d", "delete", "deleted", "remove", "removed"}
	clearWords  = []string{"t", "truncate"}
	opWords     = slices.Concat(insertWords, updateWords, deleteWords, clearWords)

	// flagWords are the pairs for no and yes.
	flagWords = [][]string{{"false", "true"}, {"n", "y"}, {"no", "yes"}, {"f", "t"}, {"0", "1"}}
)

// mostWords is how many values a column can have that says what happened to a row.
const mostWords = 12

// guessDeletes finds the column that says what happened to a row, and returns it or nil.
// It lists the column's values, so that a word which the sample lacks is refused, and does not pass for an upsert.
func (d *draft) guessDeletes() *column {
	for _, c := range d.named(opNames) {
		if d.readOps(c) {
			d.op = c
			d.exclude(c)
			return c
		}
	}
	for _, c := range d.named(deletedNames) {
		if d.readFlag(c) {
			d.exclude(c)
			return c
		}
	}
	for _, c := range d.named(slices.Concat(clearOpNames, deletedNames)) {
		if words := c.words(); len(words) <= mostWords && (c.isText() || c.Type.IsInteger()) {
			c.values = words
		}
		d.notef("The column %s may mark deletes, but in words that are not known. If it does, write delete_when.",
			c.Name)
	}
	return nil
}

// words returns a column's distinct values. It stops once there are more than mostWords.
func (c *column) words() (words []string) {
	for _, v := range c.cells {
		if v.Valid && len(words) <= mostWords && !slices.Contains(words, v.Text) {
			words = append(words, v.Text)
		}
	}
	return words
}

func isAmong(words []string, text string) bool { return slices.Contains(words, strings.ToLower(text)) }

func among(words, texts []string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return !isAmong(words, text) })
}

func notAmong(words, texts []string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return isAmong(words, text) })
}

// complete adds to seen the rest of the first vocabulary that has them all, in the case of the first.
func complete(seen []string, vocabularies [][]string) []string {
	at := slices.IndexFunc(vocabularies, func(words []string) bool { return len(among(words, seen)) == len(seen) })
	if at < 0 {
		return seen
	}
	var all []string
	for _, word := range vocabularies[at] {
		switch {
		case len(seen) == 0 || seen[0] == strings.ToLower(seen[0]):
		case seen[0] == strings.ToUpper(seen[0]):
			word = strings.ToUpper(word)
		default:
			word = strings.ToUpper(word[:1]) + word[1:]
		}
		all = append(all, word)
	}
	inOtherCase := slices.DeleteFunc(slices.Clone(seen), func(word string) bool { return slices.Contains(all, word) })
	return append(all, inOtherCase...)
}

// readOps sets delete_when and truncate_when in the column's own words. It reports whether most of those are known.
func (d *draft) readOps(c *column) bool {
	seen := c.words()
	known, clears := among(opWords, seen), among(clearWords, seen)
	// Under a name such as type, C and D may as well be credit and debit.
	mayBeCodes := !c.isNamed(clearOpNames) && len(notAmong([]string{"c", "d", "r", "t"}, seen)) == 0
	if !c.isText() || len(seen) > mostWords || 2*len(known) <= len(seen) || mayBeCodes {
		return false
	}
	c.values = seen
	if others := notAmong(clearWords, seen); len(others) > 0 {
		c.values = append(complete(others, vocabularies), clears...)
	}
	d.deleteWhen, d.truncateWhen = isOneOf(c.Name, among(deleteWords, c.values)), isOneOf(c.Name, clears)
	if unknown := notAmong(opWords, seen); len(unknown) > 0 {
		// Left out of values, they are refused until the user has said what they mean.
		c.values = among(opWords, c.values)
		d.notef("It is not known what %s means in the column %s. Add it to the column's values, "+
			"and to delete_when if it is a delete.", diag.Quote(unknown[0]), c.Name)
	}
	return true
}

func (d *draft) readFlag(c *column) bool {
	seen := c.words()
	if c.Type.Kind == value.Boolean {
		d.deleteWhen = identifier(c.Name)
		return true
	}
	if c.Type.IsInteger() {
		seen = append(seen, "0")
	}
	both := complete(seen, flagWords)
	isPair := func(pair []string) bool { return len(both) == 2 && len(among(pair, both)) == 2 }
	if !slices.ContainsFunc(flagWords, isPair) || !c.isText() && !c.Type.IsInteger() {
		return false
	}
	c.values, d.deleteWhen = both, pick(c.isText(), isOneOf(c.Name, both[1:]), identifier(c.Name)+" = 1")
	return true
}

// isOneOf is the condition that a column holds one of these words, which need no escapes. It is empty for none.
func isOneOf(column string, words []string) string {
	switch len(words) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("%s = '%s'", identifier(column), words[0])
	}
	return fmt.Sprintf("%s IN ('%s')", identifier(column), strings.Join(words, "', '"))
}
