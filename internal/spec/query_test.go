package spec

import (
	"strconv"
	"strings"
	"testing"
)

func TestAQueryHoldsNoPassword(t *testing.T) {
	for query, holds := range map[string]bool{
		"FROM postgres_scan('host=db password=s3cret', 'public', 't')":        true,
		"SELECT * FROM dblink('password=''s3cret''', 'TABLE t') AS t(id int)": true,
		"FROM read_csv('https://me:s3cret@host/t.csv')":                       true,
		"FROM read_csv('https://host/t.csv?token=s3cret')":                    true,

		"FROM t WHERE password='' OR password = old OR t.pwd=old OR (password='') OR token=1": false,
		"FROM t WHERE url LIKE '%://%:%@%' OR url LIKE '%?token=%'":                           false,
		"SELECT 'http://host:80/'||path||'@', '?pwd=' || pwd FROM t":                          false,
	} {
		text := "target: t\nkeys: id\nsource: {snapshots: true, query: " + strconv.Quote(query) + "}"
		_, err := Parse("flow.yaml", []byte(text))
		if (err != nil) != holds {
			t.Errorf("%s: %v", query, err)
		} else if holds && (!strings.Contains(err.Error(), "a password") || strings.Contains(err.Error(), "s3c")) {
			t.Errorf("%s: %v", query, err)
		}
	}
}
