// Package dialects is the one list of the dialects that scd2c has. It imports no driver.
package dialects

import (
	"cmp"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/scd2c/scd2c/dialect/duckdb"
	"github.com/scd2c/scd2c/dialect/mysql"
	"github.com/scd2c/scd2c/dialect/postgres"
	"github.com/scd2c/scd2c/dialect/spark"
	"github.com/scd2c/scd2c/dialect/trino"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/plan"
)

// engines has each dialect with its engine's name for people, the default first.
var engines = []struct {
	title   string
	dialect plan.Dialect
}{
	{"DuckDB", duckdb.Dialect()}, {"MySQL", mysql.Dialect()}, {"MariaDB", mysql.MariaDB()}, {"TiDB", mysql.TiDB()},
	{"PostgreSQL", postgres.Dialect()}, {"Trino", trino.Dialect()}, {"Spark", spark.Dialect()},
}

// Engines names them in the help.
func Engines() string {
	var titles []string
	for _, e := range engines {
		titles = append(titles, e.title)
	}
	return english.WordSeries(titles, "or")
}

// OfAddress is the dialect that a database's address names, without connecting.
func OfAddress(address string) (plan.Dialect, error) {
	scheme, _, isURL := strings.Cut(strings.ToLower(address), "://")
	if !isURL {
		return duckdb.Dialect(), nil
	}
	return Named(cmp.Or(otherSchemes[scheme], scheme))
}

// otherSchemes has the kinds of URL that are not the name of their dialect.
var otherSchemes = map[string]string{"postgresql": "postgres", "sc": "spark"}

// All lists every dialect, the default first.
func All() (all []plan.Dialect) {
	for _, e := range engines {
		all = append(all, e.dialect)
	}
	return all
}

// Names lists the values of --dialect.
func Names() (names []string) {
	for _, d := range All() {
		names = append(names, d.Name())
	}
	return names
}

// Named finds a dialect, without regard to case.
func Named(name string) (plan.Dialect, error) {
	for _, d := range All() {
		if strings.EqualFold(d.Name(), name) {
			return d, nil
		}
	}
	return plan.Dialect{}, diag.Spec.Errorf("unknown dialect %q", name).
		WithHint("%s", diag.Choose(name, "dialects", Names()))
}
