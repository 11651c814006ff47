package golden_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/pingcap/tidb/pkg/parser"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's literals

	"github.com/scd2c/scd2c/golden"
)

var update = flag.Bool("update", false, "rewrite the snapshots in testdata")

func TestSnapshots(t *testing.T) {
	if *update {
		if _, err := golden.Update("testdata"); err != nil {
			t.Fatal(err)
		}
	}
	differences, err := golden.Check("testdata")
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range differences {
		t.Errorf("%shint: if the change is meant, run go test ./golden -update", d.Diff)
	}
}

// No TiDB cluster is at hand, so its parser is the check of that dialect.
func TestMySQLAndTiDBSnapshotsParse(t *testing.T) {
	for _, name := range []string{"mysql.sql", "tidb.sql"} {
		paths, err := filepath.Glob(filepath.Join("testdata", "*", name))
		if err != nil || len(paths) == 0 {
			t.Fatalf("found no %s: %v", name, err)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if statements, _, err := parser.New().ParseSQL(string(text)); err != nil || len(statements) == 0 {
				t.Errorf("%s: %d statements, %v", path, len(statements), err)
			}
		}
	}
}
