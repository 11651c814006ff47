package emit

import (
	"slices"
	"strings"
)

// A user's query is printed between two of these, which no other text has. So it is laid out as one word, and
// no engine takes the statement until Guarded has made it ready.
const queryMark = "\x00"

// Guard is how an engine reads a user's query so that it cannot write, whatever its text.
type Guard struct {
	// Rows follows FROM to read it.
	Rows string
	// Before and After go around each statement that does. They have the engine's parser refuse all but one
	// whole statement, which then cannot leave its parentheses; and they make a read-only transaction.
	Before, After []string
	// Quoted runs a statement from a literal. A script needs that where Rows has the text as it is,
	// since a client has rules of its own for where a statement ends, and commands of its own.
	Quoted func(statement string) []string
}

// Inline puts a query in parentheses. It may end in a comment.
func Inline(query string) string { return Block("\n" + query + "\n") }

// QuotedLines is a standard literal that keeps its line breaks.
func QuotedLines(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Guarded gives a statement as it is sent. If that reads a user's query, it also gives what must go around it.
func Guarded(d Dialect, statement string) (string, *Guard) {
	if !strings.Contains(statement, queryMark) {
		return statement, nil
	}
	query := strings.Split(statement, queryMark)[1] // a flow has only one
	guard := d.Guard(query)
	return strings.ReplaceAll(statement, queryMark+query+queryMark, guard.Rows), &guard
}

// write adds a statement that is laid out.
func (s *script) write(statement string) {
	statement, guard := Guarded(s.Dialect, statement)
	all := []string{statement}
	if guard != nil {
		if guard.Quoted != nil {
			all = guard.Quoted(statement)
		}
		all = slices.Concat(guard.Before, all, guard.After)
	}
	for _, one := range all {
		s.add(one, ";\n")
	}
}
