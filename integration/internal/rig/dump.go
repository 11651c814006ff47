package rig

import (
	"database/sql"
	"strings"
)

// Dump returns SQL that makes the database's tables again on the same engine. It does not handle blobs.
func (d Database) Dump(t T) string {
	t.Helper()
	var dump strings.Builder
	for _, table := range d.Tables(t) {
		if d.Engine == DuckDB {
			dump.WriteString(d.Query(t, "SELECT sql FROM duckdb_tables() WHERE table_name = '"+table+"'")[0] + "\n")
		} else {
			dump.WriteString(strings.TrimPrefix(d.Query(t, `SHOW CREATE TABLE "`+table+`"`)[0], table+"|") + ";\n")
		}
		for _, row := range d.literals(t, table) {
			dump.WriteString(`INSERT INTO "` + table + `" VALUES (` + row + ");\n")
		}
	}
	return dump.String()
}

func (d Database) literals(t T, table string) (lines []string) {
	query, escape := `SELECT * FROM "`+table+`"`, strings.NewReplacer("'", "''", `\`, `\\`)
	if d.Engine == DuckDB {
		query, escape = `SELECT CAST(COLUMNS(*) AS VARCHAR) FROM "`+table+`"`, strings.NewReplacer("'", "''")
	}
	db := d.Open(t)
	defer func() { Must(t, db.Close()) }()
	rows, err := db.Query(query)
	Must(t, err)
	defer func() { Must(t, rows.Close()) }()
	columns, err := rows.Columns()
	Must(t, err)
	cells, targets, texts := make([]sql.NullString, len(columns)), make([]any, len(columns)), make([]string, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		Must(t, rows.Scan(targets...))
		for i, cell := range cells {
			if texts[i] = "'" + escape.Replace(cell.String) + "'"; !cell.Valid {
				texts[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(texts, ", "))
	}
	Must(t, rows.Err())
	return lines
}

// Restore runs the SQL of a Dump.
func (d Database) Restore(t T, dump string) {
	t.Helper()
	d.Exec(t, strings.Split(strings.TrimSuffix(dump, ";\n"), ";\n")...)
}
