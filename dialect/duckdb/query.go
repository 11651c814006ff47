package duckdb

import "github.com/scd2c/scd2c/internal/sql/emit"

// readers are the table functions that only read. Others, such as checkpoint and enable_logging,
// write even in a read-only transaction, and some run SQL that the parser has not seen.
const readers = `read_.*|parquet_.*|.*_scan|duckdb_.*|range|generate_series|unnest|repeat|glob|json_each|json_tree`

// Guard looks through the query as the engine's parser gives it. The function query takes nothing but one SELECT.
func (d dialect) Guard(query string) emit.Guard {
	text := emit.QuotedLines(query)
	faults := "SELECT if(key = 'error_message', word, word || ' is not known to only read; a view may call it')\n" +
		"  FROM (SELECT key, path, atom ->> '$' AS word FROM json_tree(json_serialize_sql(" + text + ")))\n" +
		"  WHERE key = 'error_message' OR key = 'function_name' AND path LIKE '%.function'\n" +
		"    AND NOT regexp_full_match(word, '" + readers + "')"
	return emit.Guard{
		Rows:   emit.Function("query", text),
		Before: append([]string{"BEGIN TRANSACTION READ ONLY"}, d.Raise(faults)...),
		After:  []string{"COMMIT"},
	}
}
