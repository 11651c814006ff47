package mysql

import (
	"strings"

	"github.com/scd2c/scd2c/internal/sql/emit"
)

// Guard parses the query by preparing it. TiDB has no read-only transactions, and no stored functions either.
func (d dialect) Guard(query string) emit.Guard {
	prepare := func(statement string) string {
		return "PREPARE scd2c_query FROM " + emit.QuotedLines(strings.ReplaceAll(statement, `\`, `\\`))
	}
	begin := "BEGIN"
	if d.innoDB {
		begin = "START TRANSACTION READ ONLY"
	}
	return emit.Guard{
		Rows:   emit.Inline(query),
		Before: []string{begin, prepare(query)},
		After:  []string{"DEALLOCATE PREPARE scd2c_query", "COMMIT"},
		Quoted: func(statement string) []string { return []string{prepare(statement), "EXECUTE scd2c_query"} },
	}
}
