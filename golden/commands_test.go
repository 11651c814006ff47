//go:build cgo

package golden_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/dialect/duckdb"
	"github.com/scd2c/scd2c/internal/cli"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

const (
	liveSpec = "target: people\nkeys: id\nsequence_by: seq\n" +
		"columns: {id: bigint, name: text, city: text, seq: bigint}\n"
	oldTable = "CREATE TABLE old AS SELECT 1::BIGINT AS id, 'Ann' AS name, 'Oslo' AS city, " +
		"1::BIGINT AS valid_from, NULL::BIGINT AS valid_to"
)

// The commands that change a live flow print their SQL from what is stored, so they need a database.
func TestCommandSnapshots(t *testing.T) {
	saved, err := filepath.Abs(filepath.Join("testdata", "commands"))
	must(t, err)
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"flow.yaml":    liveSpec,
		"tracked.yaml": liveSpec + "track: name\n",
		"new.yaml":     strings.Replace(liveSpec, "people", "adopted", 1),
		"a.csv":        "id,name,city,seq\n1,Ann,Oslo,1\n",
	} {
		must(t, os.WriteFile(name, []byte(text), 0o666))
	}
	scd2c(t, "run flow.yaml a.csv")
	db, err := sql.Open("duckdb", "live.duckdb")
	must(t, err)
	_, err = db.Exec(oldTable)
	must(t, err)
	must(t, db.Close())

	for name, call := range map[string]string{
		"adopt":   "adopt new.yaml --table old --sql",
		"compact": "compact flow.yaml --before 1 --sql",
		"forget":  "forget flow.yaml --key 1 --sql",
		"migrate": "migrate tracked.yaml --sql",
		"reset":   "reset flow.yaml --sql",
		"undo":    "undo flow.yaml --batch 1 --sql",
		"known":   "show flow.yaml --known-at 1 --sql",
		"verify":  "verify flow.yaml --sql",
	} {
		compare(t, filepath.Join(saved, name+".sql"), scd2c(t, call))
	}
	s, err := spec.Load("flow.yaml")
	must(t, err)
	f, err := s.Resolve(spec.Known{})
	must(t, err)
	split := compiler.For(schema.New(f)).Script(ir.Capabilities{}, true, program.Whole)
	compare(t, filepath.Join(saved, "split.sql"), emit.Script(emit.Sealed(duckdb.Dialect()).Open(), split))
}

func scd2c(t *testing.T, call string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if code := cli.Main(t.Context(), strings.Fields(call+" --db live.duckdb"), nil, &stdout, &stderr); code != 0 {
		t.Fatalf("%s exited %d: %s", call, code, stderr.String())
	}
	return stdout.String()
}

func compare(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		must(t, os.WriteFile(path, []byte(got), 0o666))
	}
	want, err := os.ReadFile(path)
	must(t, err)
	if changes := diff.Diff(path, want, "now", []byte(got)); changes != nil {
		t.Errorf("%shint: if the change is meant, run go test ./golden -update", changes)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
