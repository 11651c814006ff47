package golden_test

import (
	"flag"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/format"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's literals

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/dialect/duckdb"
	"github.com/scd2c/scd2c/dialect/mysql"
	"github.com/scd2c/scd2c/dialect/postgres"
	"github.com/scd2c/scd2c/dialect/trino"
	"github.com/scd2c/scd2c/golden"
	"github.com/scd2c/scd2c/plan"
)

var update = flag.Bool("update", false, "rewrite the snapshots in testdata")

func TestSnapshots(t *testing.T) {
	checkSnapshots(t, "testdata", duckdb.Dialect(), mysql.Dialect())
	// These differ from MySQL's only in settings and collations, so one case shows it.
	checkSnapshots(t, filepath.Join("testdata", "history"), mysql.MariaDB(), mysql.TiDB())
	checkSnapshots(t, filepath.Join("testdata", "history"), trino.Dialect())
	for _, name := range []string{"history", "cursor-and-quarantine"} {
		checkSnapshots(t, filepath.Join("testdata", name), postgres.Dialect())
	}
}

func checkSnapshots(t *testing.T, dir string, dialects ...plan.Dialect) {
	t.Helper()
	if *update {
		if _, err := golden.Update(dir, dialects...); err != nil {
			t.Fatal(err)
		}
	}
	differences, err := golden.Check(dir, dialects...)
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range differences {
		t.Errorf("%shint: if the change is meant, run go test ./golden -update", d.Diff)
	}
}

// A hint in the wrong place is only a comment, so the parser must report each one.
func TestTiDBTakesEachJoinHint(t *testing.T) {
	compiled, err := compiler.CompileFile(filepath.Join("testdata", "aggregate", "flow.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	script := compiled.SQL(mysql.TiDB())
	statements, warnings, err := parser.New().ParseSQL(script)
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	var understood strings.Builder
	for _, statement := range statements {
		if err := statement.Restore(format.NewRestoreCtx(format.DefaultRestoreFlags, &understood)); err != nil {
			t.Fatal(err)
		}
	}
	if written, taken := strings.Count(
		script,
		"INL_JOIN(",
	), strings.Count(
		understood.String(),
		"INL_JOIN(",
	); written < 5 ||
		taken != written {
		t.Errorf("the script has %d hints, and the parser took %d", written, taken)
	}
}

// No TiDB cluster is at hand, so its parser is the check of that dialect.
func TestMySQLAndTiDBScriptsParse(t *testing.T) {
	plans, err := filepath.Glob(filepath.Join("testdata", "*", "plan.txt"))
	if err != nil || len(plans) == 0 {
		t.Fatalf("found no case: %v", err)
	}
	for _, path := range plans {
		compiled, err := compiler.CompileFile(filepath.Join(filepath.Dir(path), "flow.yaml"))
		if err != nil {
			t.Fatal(err)
		}
		for _, d := range []plan.Dialect{mysql.Dialect(), mysql.TiDB()} {
			script := compiled.SQL(d)
			if d.Name() == "mysql" { // TiDB lacks this clause, which the tests on a real MySQL cover
				script = regexp.MustCompile(`\sINTO\s+@\w+;`).ReplaceAllString(script, ";")
			}
			if statements, _, err := parser.New().ParseSQL(script); err != nil || len(statements) == 0 {
				t.Errorf("%s for %s: %d statements, %v", filepath.Dir(path), d.Name(), len(statements), err)
			}
		}
	}
}
