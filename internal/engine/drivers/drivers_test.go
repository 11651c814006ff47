package drivers

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/dialects"
	"github.com/scd2c/scd2c/internal/engine"
)

func TestEachSchemeHasADialect(t *testing.T) {
	for _, s := range servers {
		if _, err := dialects.OfAddress(s.scheme + "://"); err != nil {
			t.Error(err)
		}
	}
}

func TestAWrongAddressIsToldTheForms(t *testing.T) {
	const forms = "give a DuckDB file's path, or mysql://user:password@host:port/database, " +
		"or the same with mariadb://, tidb:// or postgres://, or trino://user@host:port/catalog/schema, " +
		"or sc://host:port"
	for address, want := range map[string]string{
		"":                "no database is named",
		"oracle://":       "of a kind that scd2c does not know",
		"mysql:x://":      "of a kind that scd2c does not know",
		"PostgreSQL:shop": "neither a path nor a URL",
		"trino//shop":     "neither a path nor a URL",
	} {
		_, err := Open(address, engine.Options{})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasSuffix(err.Error(), forms) {
			t.Errorf("%q: got %v", address, err)
		}
	}
}
