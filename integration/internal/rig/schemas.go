package rig

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// Schema names another schema of the flow's database, which need not exist, and goes when the test ends.
// On an engine where the tests' databases are themselves schemas, the name starts with the database's.
func (f *Flow) Schema(name string) string {
	f.t.Helper()
	isShared := f.Engine != DuckDB && f.Engine != Postgres
	if isShared {
		name = f.DefaultSchema() + "_" + name
	}
	if !slices.Contains(f.schemas, name) {
		f.schemas = append(f.schemas, name)
		if isShared {
			f.t.Cleanup(func() { f.Exec(f.t, `DROP SCHEMA IF EXISTS "`+name+`"`+f.Pick("", "", " CASCADE")) })
		}
	}
	return name
}

// DefaultSchema is that of the tables which name none.
func (f *Flow) DefaultSchema() string {
	if f.Engine == DuckDB || f.Engine == Postgres {
		return f.Pick("main", "", "public")
	}
	if _, schema, isNamed := strings.Cut(f.Address, ";schema="); isNamed {
		return schema
	}
	return path.Base(f.URL(f.t).Path)
}

var stateSchema = regexp.MustCompile(`(?m)^state_schema: (\w+)$`)

// Localized gives a spec's state_schema the name that Schema has for it.
func (f *Flow) Localized(spec string) string {
	if found := stateSchema.FindStringSubmatch(spec); found != nil {
		return stateSchema.ReplaceAllString(spec, "state_schema: "+f.Schema(found[1]))
	}
	return spec
}

// TablesIn lists a schema's tables by name.
func (f *Flow) TablesIn(schema string) []string {
	f.t.Helper()
	return slices.Sorted(slices.Values(
		f.Query(f.t, "SELECT table_name FROM information_schema.tables WHERE table_schema = '"+schema+"'")))
}
