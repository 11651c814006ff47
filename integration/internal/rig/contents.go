package rig

// Contents returns the rows of every table in the flow's database, as Query spells them.
func (f *Flow) Contents() map[string][]string {
	f.t.Helper()
	defer f.suspendFor("forget")()
	tables, contents := f.Tables(f.t), map[string][]string{}
	db := f.Open(f.t)
	defer func() { Must(f.t, db.Close()) }()
	for _, table := range tables {
		contents[table] = Rows(f.t, db, `SELECT * FROM "`+table+`"`)
	}
	return contents
}
