package trino

import "github.com/scd2c/scd2c/internal/sql/emit"

// Guard needs no transaction, since nothing that can stand in parentheses writes.
func (dialect) Guard(query string) emit.Guard {
	execute := func(statement string) []string { return []string{"EXECUTE IMMEDIATE " + emit.QuotedLines(statement)} }
	return emit.Guard{Rows: emit.Inline(query), Before: execute("EXPLAIN (TYPE VALIDATE) " + query), Quoted: execute}
}
