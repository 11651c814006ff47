// Package drivers picks the driver for a database's address. It is the one list of drivers.
package drivers

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/engine/duckdb"
	"github.com/scd2c/scd2c/internal/engine/mysql"
	"github.com/scd2c/scd2c/internal/engine/postgres"
	"github.com/scd2c/scd2c/internal/engine/trino"
)

var byScheme = map[string]func(address string, options engine.Options) (engine.Driver, error){
	"mysql": mysql.Open, "mariadb": mysql.Open, "tidb": mysql.Open,
	"postgres": postgres.Open, "postgresql": postgres.Open, "trino": trino.Open,
}

// Schemes names the kinds of URL in the help.
const Schemes = "mysql://, mariadb://, tidb://, postgres:// or trino://"

const addressForms = "give a DuckDB file's path, or mysql://user:password@host:port/database, " +
	"or the same with mariadb://, tidb:// or postgres://, or trino://user@host:port/catalog/schema"

// looksLikeDSN keeps a mistyped URL, with its password, from becoming the name of a file.
var looksLikeDSN = regexp.MustCompile(`^[^/\\]*:.*@|^[^/\\]*@(tcp|unix)\(|:[^/\\]*@|(?i:password|pwd)=` +
	`|^(?i:` + strings.Join(slices.Collect(maps.Keys(byScheme)), "|") + `)(:|//)`)

// Open checks an address, which is a DuckDB file's path or a server's URL. It does not connect.
func Open(address string, options engine.Options) (*engine.DB, error) {
	open := duckdb.Open
	switch scheme, _, isURL := strings.Cut(address, "://"); {
	case address == "":
		return nil, diag.Spec.Errorf("no database is named").WithHint("%s", addressForms)
	case isURL:
		open = byScheme[strings.ToLower(scheme)]
		if open == nil {
			return nil, diag.Spec.Errorf("the database's URL is of a kind that scd2c does not know").
				WithHint("%s", addressForms)
		}
	case looksLikeDSN.MatchString(address):
		return nil, diag.Spec.Errorf("the database's address is neither a path nor a URL").WithHint("%s", addressForms)
	}
	driver, err := open(address, options)
	if err != nil {
		return nil, err
	}
	return engine.New(driver, options), nil
}
