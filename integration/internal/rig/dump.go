package rig

import (
	"database/sql"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Dump returns SQL that makes the database's tables and views again, in any database of the same engine, and then
// the tables of those that Schema has named. It does not handle blobs.
func (f *Flow) Dump(t T) string {
	t.Helper()
	dump := f.Database.Dump(t)
	for _, schema := range f.schemas {
		dump += `CREATE SCHEMA "` + schema + "\";\n"
		for _, name := range f.TablesIn(schema) {
			dump += f.dumpTable(t, table{schema, name})
		}
	}
	return dump
}

// Dump is Flow.Dump for the default schema alone.
func (d Database) Dump(t T) (dump string) {
	t.Helper()
	views := d.Query(t, "SELECT table_name FROM information_schema.tables WHERE table_type = 'VIEW' "+
		"AND table_schema = "+d.currentSchema()+" ORDER BY 1")
	for _, name := range d.Tables(t) {
		if !slices.Contains(views, name) {
			dump += d.dumpTable(t, table{name: name})
		}
	}
	for _, view := range views {
		dump += script(d.createView(t, view))
	}
	return dump
}

// table has no schema if it is in the default one.
type table struct{ schema, name string }

func (t table) String() string {
	if t.schema == "" {
		return `"` + t.name + `"`
	}
	return `"` + t.schema + `"."` + t.name + `"`
}

// schemaOf is SQL for the name of a table's schema.
func (d Database) schemaOf(of table) string {
	if of.schema == "" {
		return d.currentSchema()
	}
	return "'" + of.schema + "'"
}

func (d Database) dumpTable(t T, of table) string {
	statements := d.createTable(t, of)
	for _, row := range d.literals(t, of) {
		statements = append(statements, "INSERT INTO "+of.String()+" VALUES ("+row+")")
	}
	return script(statements...)
}

func script(statements ...string) (text string) {
	for _, statement := range statements {
		text += strings.TrimSuffix(statement, ";") + ";\n"
	}
	return text
}

// Restore runs the SQL of a Dump.
func (d Database) Restore(t T, dump string) {
	t.Helper()
	d.Exec(t, strings.Split(strings.TrimSuffix(dump, ";\n"), ";\n")...)
}

func (d Database) createTable(t T, of table) []string {
	switch d.Engine {
	case DuckDB:
		return d.Query(t, "SELECT sql FROM duckdb_tables() WHERE table_name = '"+of.name+"' AND schema_name = "+
			d.schemaOf(of))
	case Postgres:
		return d.createPostgresTable(t, of)
	case Trino:
		// The properties are the catalog's defaults, and the table's location.
		create, _, _ := strings.Cut(d.showTrino(t, "TABLE", of), "\nWITH (")
		return []string{create}
	}
	_, definition, _ := strings.Cut(d.Query(t, "SHOW CREATE TABLE "+of.String())[0], " (")
	return []string{"CREATE TABLE " + of.String() + " (" + definition}
}

// createPostgresTable reads the catalog, since PostgreSQL has no SHOW CREATE TABLE.
func (d Database) createPostgresTable(t T, of table) []string {
	oid := "'" + of.String() + "'::regclass"
	columns := d.Query(t, `SELECT quote_ident(attname) || ' ' || format_type(atttypid, atttypmod)
		|| COALESCE((SELECT ' COLLATE ' || quote_ident(collname) FROM pg_collation
			WHERE oid = attcollation AND collname <> 'default'), '')
		|| CASE WHEN attnotnull THEN ' NOT NULL' ELSE '' END
		FROM pg_attribute WHERE attrelid = `+oid+` AND attnum > 0 AND NOT attisdropped ORDER BY attnum`)
	constraints := d.Query(t,
		"SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = "+oid+" AND contype <> 'n' ORDER BY 1")
	indexes := d.Query(t, "SELECT pg_get_indexdef(indexrelid, 0, true) FROM pg_index WHERE indrelid = "+oid+
		" AND indexrelid NOT IN (SELECT conindid FROM pg_constraint) ORDER BY 1")
	return append([]string{
		"CREATE TABLE " + of.String() + " (" + strings.Join(append(columns, constraints...), ", ") + ")",
	}, indexes...)
}

// mysqlView takes the definition out of a row of SHOW CREATE VIEW, and leaves the account that made it.
var mysqlView = regexp.MustCompile(` (VIEW [^|]*)\|`)

func (d Database) createView(t T, view string) string {
	switch d.Engine {
	case DuckDB:
		return d.Query(t, "SELECT sql FROM duckdb_views() WHERE view_name = '"+view+"'")[0]
	case Postgres:
		return `CREATE VIEW "` + view + `" AS` + d.Query(t, `SELECT pg_get_viewdef('"`+view+`"')`)[0]
	case Trino:
		return d.showTrino(t, "VIEW", table{name: view})
	}
	return "CREATE " + mysqlView.FindStringSubmatch(d.Query(t, `SHOW CREATE VIEW "`+view+`"`)[0])[1]
}

// showTrino returns a definition without the catalog and the default schema.
func (d Database) showTrino(t T, kind string, of table) string {
	catalog, schema := path.Split(d.URL(t).Path)
	prefix := strings.Trim(catalog, "/") + "."
	if of.schema == "" {
		prefix += schema + "."
	}
	return strings.Replace(d.Query(t, "SHOW CREATE "+kind+" "+of.String())[0], prefix, "", 1)
}

// literals returns the values of each row, as quoted text that the engine converts.
func (d Database) literals(t T, of table) (lines []string) {
	list, escape := "*", strings.NewReplacer("'", "''")
	var types []string // Trino converts no text by itself
	switch d.Engine {
	case DuckDB:
		list = "CAST(COLUMNS(*) AS VARCHAR)"
	case Postgres, Trino:
		var casts []string
		for _, column := range d.Query(t, "SELECT column_name, data_type FROM information_schema.columns "+
			"WHERE table_schema = "+d.schemaOf(of)+" AND table_name = '"+of.name+"' ORDER BY ordinal_position") {
			name, dataType, _ := strings.Cut(column, "|")
			casts, types = append(casts, `CAST("`+name+`" AS VARCHAR)`), append(types, dataType)
		}
		list = strings.Join(casts, ", ")
	default:
		escape = strings.NewReplacer("'", "''", `\`, `\\`)
	}
	db := d.Open(t)
	defer func() { Must(t, db.Close()) }()
	rows, err := db.Query("SELECT " + list + " FROM " + of.String())
	Must(t, err)
	defer func() { Must(t, rows.Close()) }()
	columns, err := rows.Columns()
	Must(t, err)
	cells, targets, texts := make([]sql.NullString, len(columns)), make([]any, len(columns)),
		make([]string, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		Must(t, rows.Scan(targets...))
		for i, cell := range cells {
			switch texts[i] = "'" + escape.Replace(cell.String) + "'"; {
			case !cell.Valid:
				texts[i] = "NULL"
			case d.Engine == Trino && types[i] != "varchar":
				texts[i] = "CAST(" + texts[i] + " AS " + types[i] + ")"
			}
		}
		lines = append(lines, strings.Join(texts, ", "))
	}
	Must(t, rows.Err())
	return lines
}
