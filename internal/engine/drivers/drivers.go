// Package drivers picks the driver for a database's address. It is the one list of drivers.
package drivers

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/engine/duckdb"
	"github.com/scd2c/scd2c/internal/engine/mysql"
	"github.com/scd2c/scd2c/internal/engine/postgres"
	"github.com/scd2c/scd2c/internal/engine/spark"
	"github.com/scd2c/scd2c/internal/engine/trino"
)

type server struct {
	scheme string
	form   string // of the rest of its URL, for hints; empty for a scheme's other spelling
	open   func(address string, options engine.Options) (engine.Driver, error)
}

const usualForm = "user:password@host:port/database"

var servers = []server{
	{"mysql", usualForm, mysql.Open}, {"mariadb", usualForm, mysql.Open}, {"tidb", usualForm, mysql.Open},
	{"postgres", usualForm, postgres.Open}, {"postgresql", "", postgres.Open},
	{"trino", "user@host:port/catalog/schema", trino.Open}, {"sc", "host:port", spark.Open},
}

// Schemes names the kinds of URL in the help.
func Schemes() string {
	var schemes []string
	for _, s := range servers {
		if s.form != "" {
			schemes = append(schemes, s.scheme+"://")
		}
	}
	return english.WordSeries(schemes, "or")
}

func badAddress(problem string) error {
	var usual []string
	var others string
	for _, s := range servers {
		if s.form == usualForm {
			usual = append(usual, s.scheme+"://")
		} else if s.form != "" {
			others += ", or " + s.scheme + "://" + s.form
		}
	}
	return diag.Spec.Errorf("%s", problem).WithHint("give a DuckDB file's path, or %s%s, or the same with %s%s",
		usual[0], usualForm, english.WordSeries(usual[1:], "or"), others)
}

// looksLikeDSN keeps a mistyped URL, with its password, from becoming the name of a file.
var looksLikeDSN = regexp.MustCompile(`^[^/\\]*:.*@|^[^/\\]*@(tcp|unix)\(|:[^/\\]*@|(?i:password|pwd|;token)=`)

// Open checks an address, which is a DuckDB file's path or a server's URL. It does not connect.
func Open(address string, options engine.Options) (*engine.DB, error) {
	open, lower := duckdb.Open, strings.ToLower(address)
	named := slices.IndexFunc(servers, func(s server) bool {
		return strings.HasPrefix(lower, s.scheme+":") || strings.HasPrefix(lower, s.scheme+"//")
	})
	switch {
	case address == "":
		return nil, badAddress("no database is named")
	case named >= 0 && strings.HasPrefix(lower, servers[named].scheme+"://"):
		open = servers[named].open
	case strings.Contains(address, "://"):
		return nil, badAddress("the database's URL is of a kind that scd2c does not know")
	case named >= 0 || looksLikeDSN.MatchString(address):
		return nil, badAddress("the database's address is neither a path nor a URL")
	}
	driver, err := open(address, options)
	if err != nil {
		return nil, err
	}
	return engine.New(driver, options), nil
}
