// Package postgres spells plans for PostgreSQL 15 and later.
//
// Every text column has the collation "C", which compares code points.
//
// Work tables have no statistics, so the planner is left no choice that could
// go wrong without them. It joins work tables by hashing or merging, since
// nested loops are off, and each lookup in a stored table is written so that
// only a nested loop over its index can do it. Rows that change are fetched by
// a list of their addresses.
//
// No insert overwrites, because ON CONFLICT slows every insert, and an update writes a new row in any case.
//
// The package imports no driver.
package postgres

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/plan"
)

// Dialect returns the dialect of PostgreSQL 15 and later.
func Dialect() plan.Dialect { return plan.Dialect(emit.Seal(dialect{})) }

type dialect struct{ emit.Standard }

func (dialect) Name() string   { return "postgres" }
func (dialect) Client() string { return "psql -X -qAt -v ON_ERROR_STOP=1 DATABASE < this.sql" }

func (dialect) Capabilities() ir.Capabilities {
	return ir.Capabilities{
		Transactions: true, TemporaryTables: true, Variables: true, Locks: true,
		MostColumns: 1600, Indexes: true, HashJoins: true, RowSecurity: true, RowAddress: "ctid", WritesInQueries: true,
	}
}

// Session has several settings on a line, since each line is a round trip.
func (d dialect) Session(homes []*ir.Table) []string {
	var schemas []string
	for _, home := range homes {
		found := "SELECT relnamespace::REGNAMESPACE::TEXT FROM pg_class WHERE oid = to_regclass(" +
			quoteText(d.Quote(home.Name)) + ")"
		for _, c := range home.Columns {
			found += " AND " + quoteText(c.Name) + " IN (SELECT attname FROM pg_attribute WHERE attrelid = oid)"
		}
		if home.Schema == "" { // a schema that is made later can come before it in the path
			schemas = append(schemas, emit.Block(found))
		}
	}
	// A state schema with the account's name heads the path once it is made, as "$user", and is not for targets.
	if len(homes) > 0 && homes[0].Schema == "" && homes[0].Stem != nil {
		schemas = append(schemas, emit.Block("SELECT quote_ident((current_schemas(false))[2]) "+
			"WHERE current_schema() = current_user AND current_user = "+quoteText(homes[0].Stem.Schema)))
	}
	schema := "quote_ident(current_schema())"
	if len(schemas) > 0 {
		schema = emit.Function("COALESCE", append(schemas, schema)...)
	}
	return []string{
		"SET client_encoding = UTF8; SET standard_conforming_strings = on; SET array_nulls = on; " +
			"SET row_security = off",
		"SET TimeZone = UTC; SET DateStyle = ISO; SET extra_float_digits = 1; SET bytea_output = hex",
		"SET default_transaction_isolation = 'read committed'; SET client_min_messages = warning",
		"SET enable_nestloop = off; SET random_page_cost = 1; SET jit = off",
		"SET work_mem = '64MB'; SET hash_mem_multiplier = 4; SET temp_buffers = '256MB'; SET IntervalStyle = postgres",
		// Otherwise a name could find a table in one schema, and make one in another.
		"SELECT FROM set_config('search_path', " + schema + ", false)",
	}
}

func (dialect) RowSecurity(applies bool) []string {
	if applies {
		return []string{"SET row_security = on"}
	}
	return []string{"SET row_security = off"}
}

// Lock tries once a second, since the function that waits cannot give up.
func (dialect) Lock(target *ir.Table, seconds int) (take, release string) {
	schema := "current_schema()"
	if target.Schema != "" {
		schema = quoteText(target.Schema)
	}
	key := "hashtextextended(concat('scd2c ', " + schema + ", " + quoteText("."+target.Name) + "), 0)"
	take = "pg_try_advisory_lock(" + key + ")"
	if seconds > 0 {
		afterPause := "CASE WHEN pg_sleep(LEAST(n - 1, 1)) IS NOT NULL THEN " + take + " END"
		take = fmt.Sprintf("EXISTS (SELECT FROM generate_series(1, %d) AS n WHERE %s)", seconds, afterPause)
	}
	return take, "SELECT FROM pg_advisory_unlock(" + key + ")"
}

// Assign keeps the value in a setting, as an array of one, because a setting cannot be NULL.
func (dialect) Assign(variable, expression string, _ bool) string {
	return "SELECT FROM " + emit.Function("set_config", setting(variable), "ARRAY["+expression+"]::TEXT", "false")
}

// setting gives a variable's name the dot that a custom setting needs.
func setting(variable string) string { return "'" + strings.Replace(variable, "_", ".", 1) + "'" }

func (dialect) Raise(query string) []string {
	loop := "FOR __scd2c_refusal IN (" + query + ") LOOP RAISE '%', __scd2c_refusal; END LOOP;"
	return []string{block("DECLARE __scd2c_refusal TEXT; BEGIN " + loop + " END")}
}

// block runs PL/pgSQL.
func block(body string) string { return "DO " + dollarQuoted(body) }

// dollarQuoted quotes code, between spaces, with a tag that it does not hold.
func dollarQuoted(body string) string {
	tag := "$$"
	for strings.Contains(body, tag) {
		tag = "$x" + tag[1:]
	}
	return tag + " " + body + " " + tag
}

// Catalog has no join, unlike information_schema.columns,
// which without nested loops would read every column of the database.
func (dialect) Catalog() string {
	return "(SELECT attrelid, attname AS column_name, (SELECT relname FROM pg_class WHERE oid = attrelid) " +
		"AS table_name FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped) AS columns"
}

// CreateSchema looks first, since IF NOT EXISTS needs the right to make schemas even for one that exists.
func (dialect) CreateSchema(name string) string {
	isMissing := "to_regnamespace(" + quoteText(name) + ") IS NULL"
	return block("BEGIN IF " + isMissing + " THEN CREATE SCHEMA " + name + "; END IF; END")
}

// nameBytes is the length to which the server cuts a name, with only a notice.
const nameBytes = 63

// Allow refuses a table with a name that would be cut.
func (dialect) Allow(table *ir.Table) []string {
	for _, name := range append(table.All().Names(), table.Name, table.Schema) {
		if len(name) > nameBytes {
			const message = "the name %q is longer than the %d bytes that PostgreSQL allows; choose a shorter one"
			return []string{block("BEGIN RAISE '%', " + quoteText(fmt.Sprintf(message, name, nameBytes)) + "; END")}
		}
	}
	return nil
}

func (d dialect) Create(table *ir.Table, name string, definitions []string) []string {
	if table.Indexed() {
		definitions = emit.WithKeys(d, table, definitions)
	}
	if table.Work {
		return []string{"CREATE TEMPORARY TABLE " + name + " (" + emit.List(definitions) + ")"}
	}
	create := d.Standard.Create(table, name, definitions)
	if table.Amended { // a row whose new form fits on its page needs no new index entries
		create[0] += " WITH (fillfactor = 90)"
	}
	for _, index := range table.Indexes {
		on := " ON " + name + " (" + d.Quote(index.Column) + ")"
		if index.Only.Exists() {
			on += " WHERE " + emit.Expression(d, index.Only)
		}
		create = append(create, "CREATE INDEX IF NOT EXISTS "+d.Quote(index.Name)+on)
	}
	return create
}

// Move goes by way of names that are free in both schemas. Those of the keys' indexes, which the server chose, stay so.
func (d dialect) Move(s ir.Move, from, _ string) []string {
	before, after := []string{s.From.Name}, []string{s.To.Name}
	for i, index := range s.From.Indexes {
		before, after = append(before, index.Name), append(after, s.To.Indexes[i].Name)
	}
	rename := func(schema, from, to string) string {
		return "ALTER TABLE IF EXISTS " + d.Quote(schema) + "." + d.Quote(from) + " RENAME TO " + d.Quote(to) + ";"
	}
	sum := sha256.Sum256([]byte(from))
	free := func(i int) string { return fmt.Sprintf("__scd2c_%x_%d", sum[:4], i) }
	steps := []string{"DECLARE i REGCLASS; BEGIN FOR i IN SELECT indexrelid FROM pg_index WHERE indisunique AND " +
		"indrelid = " + quoteText(from) + "::REGCLASS LOOP " +
		"EXECUTE format('ALTER INDEX %s RENAME TO %I', i, '__scd2c_key_' || gen_random_uuid()); END LOOP;"}
	for i, name := range before {
		steps = append(steps, rename(s.From.Schema, name, free(i)))
	}
	steps = append(steps,
		"ALTER TABLE "+d.Quote(s.From.Schema)+"."+d.Quote(free(0))+" SET SCHEMA "+d.Quote(s.To.Schema)+";")
	for i, name := range after {
		steps = append(steps, rename(s.To.Schema, free(i), name))
	}
	return append(d.Allow(s.To), block(strings.Join(steps, " ")+" END"))
}

// AddIndex looks first, since IF NOT EXISTS would wait for the table's writers, and only its owner may say it.
func (d dialect) AddIndex(s ir.AddIndex) []string {
	var entries []string
	for _, name := range append([]string{s.Column}, s.Then...) {
		column, _ := s.Table.Column(name)
		entries = append(entries, "("+emit.Expression(d, ir.IndexEntry(ir.Col(name, column.Type)))+")")
	}
	create := "CREATE INDEX " + d.Quote(s.Name) + " ON " + emit.TableName(d, s.Table) + " (" + emit.List(entries) + ")"
	isMissing := "to_regclass(" + quoteText(d.index(s)) + ") IS NULL"
	return []string{block("BEGIN IF " + isMissing + " THEN " + create + "; END IF; END")}
}

func (d dialect) DropIndex(s ir.DropIndex) []string {
	return []string{"DROP INDEX IF EXISTS " + d.index(ir.AddIndex(s))}
}

func (d dialect) index(s ir.AddIndex) string {
	return emit.TableName(d, &ir.Table{Schema: s.Table.Schema, Name: s.Name})
}

func (dialect) Like(name string) string { return "LIKE " + name }

func (dialect) Clear(names []string) []string {
	return []string{"DROP TABLE IF EXISTS pg_temp." + strings.Join(names, ", pg_temp.")}
}

func (d dialect) Drop(table *ir.Table, name string) string {
	if table.Work {
		return d.Clear([]string{name})[0]
	}
	return "DROP TABLE IF EXISTS " + name
}

func (dialect) Retype(_ ir.Alter, column, columnType string) string {
	// A cast to a length would cut a text, where the column's own type refuses it.
	to, _, _ := strings.Cut(columnType, exact)
	if strings.HasPrefix(to, "VARCHAR") {
		to = "TEXT"
	}
	return "ALTER COLUMN " + column + " TYPE " + columnType + " USING " + column + "::" + to
}

// Fence implements emit.Fencer. Without a LIMIT or an OFFSET the planner would make it a plain join again.
func (dialect) Fence(rows, alias string, limited bool) string {
	if !limited {
		rows += " OFFSET 0"
	}
	return "LATERAL " + emit.Block(rows) + " AS " + alias
}

const (
	exact          = ` COLLATE "C"`
	longestVarchar = 10 << 20
)

func (d dialect) ColumnType(_ *ir.Table, c ir.Column) string {
	switch t := c.Type; {
	case t.Kind == value.Text && t.Length > 0 && t.Length <= longestVarchar:
		return fmt.Sprintf("VARCHAR(%d)", t.Length) + exact
	case isText(t):
		return "TEXT" + exact
	}
	return d.CastType(c.Type)
}

// isText holds for JSON too: the type json has no equality, and jsonb would respell values.
func isText(t value.Type) bool { return t.Kind == value.Text || t.Kind == value.JSON }

// CastType has no length for a text, since a cast would cut it.
func (dialect) CastType(t value.Type) string {
	switch t.Kind {
	case value.Text, value.JSON:
		return "TEXT"
	case value.Double:
		return "FLOAT8"
	case value.Blob:
		return "BYTEA"
	case value.Address:
		return "TID"
	}
	return strings.ToUpper(t.String())
}

func (d dialect) Literal(text string, t value.Type) string {
	switch t.Kind {
	case value.Boolean, value.Int, value.BigInt:
		return strings.ToUpper(text)
	case value.Decimal:
		if !strings.Contains(text, ".") {
			return text + ".0" // or it would be an integer, and overflow as one
		}
		return text
	case value.Text, value.JSON:
		return quoteText(text)
	case value.Blob:
		return fmt.Sprintf("decode('%x', 'hex')", text)
	}
	return d.CastType(t) + " " + quoteText(text)
}

func quoteText(text string) string { return emit.Quoted(text, "E", `\u%04x`) }
