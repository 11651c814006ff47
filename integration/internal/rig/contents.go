package rig

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// Contents returns the rows of every table in the flow's database, as Query spells them. Those of another
// Schema are under their full names.
func (f *Flow) Contents() map[string][]string {
	f.t.Helper()
	defer f.Suspend()()
	tables, contents := f.Tables(f.t), map[string][]string{}
	for _, schema := range f.schemas {
		for _, table := range f.TablesIn(schema) {
			tables = append(tables, schema+"."+table)
		}
	}
	db := f.Open(f.t)
	defer func() { Must(f.t, db.Close()) }()
	for _, table := range tables {
		contents[table] = Rows(f.t, db, `SELECT * FROM "`+strings.Replace(table, ".", `"."`, 1)+`"`)
	}
	return contents
}

// Visible spells the rows of all tables but scd2c's own, through a connection that the caller keeps.
// It has any error in their place, since they may be coming or going.
func (d Database) Visible(db *sql.DB) string {
	tables, err := linesOf(db, "SELECT table_name FROM information_schema.tables WHERE table_schema = "+
		d.currentSchema()+" AND table_name NOT LIKE '%scd2c%' ORDER BY 1")
	text := fmt.Sprint(tables, err)
	for _, table := range tables {
		rows, err := linesOf(db, `SELECT * FROM "`+table+`"`)
		slices.Sort(rows)
		text += fmt.Sprint(rows, err)
	}
	return text
}
