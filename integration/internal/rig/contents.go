package rig

import "strings"

// Contents returns the rows of every table in the flow's database, as Query spells them. Those of another
// Schema are under their full names.
func (f *Flow) Contents() map[string][]string {
	f.t.Helper()
	defer f.suspendFor("forget")()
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
