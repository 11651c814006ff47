package binlog

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/replication"
)

// statement is one that the log has as text.
type statement struct {
	tokens
	schema string // the default one
	strict bool
}

func readStatement(e *replication.QueryEvent) statement {
	const noBackslashEscapes, strictTables = 1 << 20, 1<<21 | 1<<22
	var mode uint64
	if v := e.StatusVars; len(v) >= 14 && v[5] == 1 { // sql_mode follows the flags
		mode = binary.LittleEndian.Uint64(v[6:])
	}
	s := statement{tokenize(string(e.Query), mode&noBackslashEscapes == 0), string(e.Schema), mode&strictTables != 0}
	if s.starts("SET STATEMENT") {
		s.strict = s.strict && !s.has("SQL_MODE")
		s.skipPast("FOR")
	}
	s.skip("ANALYZE FORMAT = JSON", "ANALYZE") // MariaDB runs the write that follows
	return s
}

// named takes a table's name off some tokens, and reports whether it is this one's.
func (t *table) named(s *tokens, schema string) bool {
	name := s.next().text
	if s.skip(".") {
		schema, name = name, s.next().text
	}
	return t.is(schema, name)
}

// inSchema reports whether a statement runs in the table's database, or names that.
func (t *table) inSchema(s statement) bool {
	isOurs := func(name token) bool { return t.session.sameName(name.text, t.schema) }
	return isOurs(token{text: s.schema}) || slices.ContainsFunc(s.tokens, isOurs)
}

// judge says how a statement may have changed the table's rows without logging them, or nothing if it cannot have.
func (t *table) judge(s statement) (fault string, truncates bool) {
	names := func(item tokens) bool {
		return t.named(&item, s.schema) || item.skipPast("TO") && t.named(&item, s.schema)
	}
	isGarbled := func(name token) bool { return !utf8.ValidString(name.text) }
	switch {
	case s.starts("INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD", "SELECT", "WITH", "DO", "CALL", "("):
		if t.inSchema(s) { // a trigger, a view or a function may lead from another table to this one
			fault = "a session without binlog_format = ROW wrote to its database, and logged only the statement"
		}
	case !isASCII(t.schema+t.name.Name) && slices.ContainsFunc(s.tokens, isGarbled):
		fault = "a statement that is not in UTF-8 may have named it"
	case s.skip("TRUNCATE TABLE", "TRUNCATE"):
		truncates = t.named(&s.tokens, s.schema)
	case s.skip("DROP DATABASE", "DROP SCHEMA", "CREATE OR REPLACE DATABASE", "CREATE OR REPLACE SCHEMA"):
		s.skip("IF EXISTS")
		if t.session.sameName(s.next().text, t.schema) {
			fault = "its database was dropped"
		}
	case s.skip("DROP TABLE", "DROP TABLES", "RENAME TABLE", "RENAME TABLES", "CREATE OR REPLACE TABLE"):
		s.skip("IF EXISTS")
		if slices.ContainsFunc(s.list(), names) {
			fault = "it was dropped, renamed or replaced"
		}
	case s.skip("CREATE TEMPORARY TABLE", "CREATE OR REPLACE TEMPORARY TABLE"): // its TRUNCATE would look the same
		s.skip("IF NOT EXISTS")
		if t.named(&s.tokens, s.schema) {
			fault = "a session without binlog_format = ROW made a temporary table of the same name"
		}
	case s.skip("ALTER"):
		s.skip("ONLINE")
		ignores := s.skip("IGNORE")
		if !s.skip("TABLE IF EXISTS", "TABLE") {
			break
		}
		if !t.named(&s.tokens, s.schema) {
			if s.skipPast("RENAME TO", "RENAME AS", "RENAME", "TABLE") && t.named(&s.tokens, s.schema) {
				fault = "it was swapped with another table"
			}
			break
		}
		if s.skip("NOWAIT"); s.skip("WAIT") {
			s.next()
		}
		for _, clause := range s.list() {
			fault = cmp.Or(fault, t.judgeClause(clause, s.strict))
		}
		if ignores {
			fault = "ALTER IGNORE may have deleted rows"
		}
	}
	return fault, truncates
}

// noColumns are the other things that a table may gain or lose.
var noColumns = []string{"INDEX", "KEY", "UNIQUE", "PRIMARY", "FOREIGN", "FULLTEXT", "SPATIAL", "VECTOR INDEX",
	"CONSTRAINT", "CHECK", "PARTITION", "PERIOD FOR"}

// judgeClause judges a part of an ALTER TABLE.
func (t *table) judgeClause(s tokens, strict bool) (fault string) {

	switch {
	case s.cascades() && !t.session.logsCascades():
		return "it got a foreign key that cascades, which the server does not log"
	case s.has("DROP PARTITION", "TRUNCATE PARTITION", "EXCHANGE PARTITION", "CONVERT PARTITION", "CONVERT TABLE"),
		s.starts("DISCARD", "IMPORT"):
		return "a partition or its tablespace was dropped, emptied or swapped"
	case s.has("SYSTEM VERSIONING"):
		return "its system versioning changed"
	case s.starts("RENAME INDEX", "RENAME KEY"), s.starts("ALTER", "ORDER BY"):
	case s.starts("RENAME"):
		return "it or one of its columns was renamed"
	case s.skip("ADD"):
		if s.starts(noColumns...) {
			break
		}
		s.skip("COLUMN")
		s.skip("IF NOT EXISTS")
		s.skip("(")
		for _, definition := range s.list() {
			fault = cmp.Or(fault, t.judgeAdded(definition.next().text, definition))
		}
	case s.skip("DROP"):
		if !s.starts(noColumns...) {
			s.skip("COLUMN")
			s.skip("IF EXISTS")
			t.dropped = append(t.dropped, strings.ToLower(s.next().text))
		}
	case s.starts("MODIFY", "CHANGE"):
		renames := s.next().word == "CHANGE"
		s.skip("COLUMN")
		s.skip("IF EXISTS")
		name := s.next().text
		if renames && !strings.EqualFold(s.next().text, name) {
			return fmt.Sprintf("its column %q was renamed", name)
		}
		return t.judgeModified(name, s, strict)
	case s.skip("CONVERT TO CHARACTER SET", "CONVERT TO CHARSET"):
		if charset := s.next().text; !strings.EqualFold(charset, "utf8mb4") {
			return "its text was converted to " + charset
		}
	case s.skipPast("ENGINE =", "ENGINE") && !strings.EqualFold(s.next().text, "InnoDB"):
		return "it was moved to another engine than InnoDB"
	}
	return fault
}

func (t *table) judgeAdded(name string, definition tokens) string {
	key, added := strings.ToLower(name), parseType(definition)
	now, exists := t.known[key]
	t.learn(key, added, true)
	switch {
	case slices.Contains(t.dropped, key):
		return fmt.Sprintf("its column %q was dropped and added again", name)
	case definition.has("NOT NULL", "PRIMARY", "AUTO_INCREMENT", "SERIAL", "AS ("),
		definition.has("DEFAULT") && !definition.has("DEFAULT NULL"),
		added.name == "timestamp" && exists && !now.nullable: // some servers make that NOT NULL unasked
		return fmt.Sprintf("it got the column %q, with a value in each row", name)
	}
	return ""
}

// judgeModified knows the old type only if the statement is later than the stream's start. Before that it has the
// type at the start, to which Compare has seen the column widen, and refuses a detour through a narrower one.
func (t *table) judgeModified(name string, definition tokens, strict bool) string {
	key, to, required := strings.ToLower(name), parseType(definition), definition.has("NOT NULL", "PRIMARY")
	if to.name == "json" && t.session.isMariaDB {
		to.name = "longtext"
	}
	was, exists := t.known[key]
	t.learn(key, to, !required)
	switch {
	case definition.has("AS ("):
		return fmt.Sprintf("its column %q was computed anew", name)
	case exists && !was.widensTo(to) && (!strict || !was.failsOrFits(to)):
		return fmt.Sprintf("its column %q was converted in a way that can change values", name)
	case required && !strict && (was.nullable || t.session.isStrict()):
		return fmt.Sprintf("its column %q was made NOT NULL without a strict sql_mode", name)
	}
	return ""
}
