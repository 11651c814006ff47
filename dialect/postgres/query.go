package postgres

import "github.com/scd2c/scd2c/internal/sql/emit"

// settings is a digest of all that the session has set. A query can change that, and so the statements after it.
const settings = "(SELECT encode(sha224(textsend(concat(current_user,\n" +
	"  string_agg(name || setting, '' ORDER BY name)))), 'hex') FROM pg_settings WHERE source = 'session')"

// Guard parses the query by opening a cursor, which takes only one statement, and runs none until it is read.
// The cursor's name remembers the settings, since the query could overwrite a variable as well.
func (d dialect) Guard(query string) emit.Guard {
	explain := dollarQuoted("EXPLAIN (COSTS OFF)\n" + query + "\n")
	parse := "DECLARE c REFCURSOR := " + settings + ";\nBEGIN OPEN c FOR EXECUTE " + explain + "; END"
	changed := "SELECT 'it may not change a setting of the session'\n  WHERE " + settings +
		" NOT IN (SELECT name FROM pg_cursors)"
	return emit.Guard{
		Rows:   emit.Inline(query),
		Before: []string{"BEGIN READ ONLY", block(parse)},
		After:  append(d.Raise(changed), "COMMIT"),
		Quoted: func(statement string) []string {
			return []string{block("BEGIN EXECUTE " + dollarQuoted(statement) + "; END")}
		},
	}
}
