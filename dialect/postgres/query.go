package postgres

import "github.com/scd2c/scd2c/internal/sql/emit"

// settings spells all that the session has set. A query can change those, and with them the statements after it.
const settings = "(SELECT current_user || string_agg(name || setting, '' ORDER BY name) " +
	"FROM pg_settings WHERE source = 'session')"

// Guard parses the query by opening a cursor, which takes only one statement, and runs none until it is read.
func (d dialect) Guard(query string) emit.Guard {
	explain := dollarQuoted("EXPLAIN (COSTS OFF)\n" + query + "\n")
	parse := "DECLARE c REFCURSOR; BEGIN OPEN c FOR EXECUTE " + explain + "; END"
	changed := "SELECT 'it may not change a setting of the session'\n  WHERE current_setting('scd2c.settings') <> " +
		settings
	return emit.Guard{
		Rows: emit.Inline(query),
		Before: []string{"BEGIN READ ONLY", block(parse),
			"SELECT FROM set_config('scd2c.settings', " + settings + ", true)"},
		After: append(d.Raise(changed), "COMMIT"),
		Quoted: func(statement string) []string {
			return []string{block("BEGIN EXECUTE " + dollarQuoted(statement) + "; END")}
		},
	}
}
