package golden

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/dialect/duckdb"
	"github.com/scd2c/scd2c/dialect/mysql"
	"github.com/scd2c/scd2c/dialect/postgres"
	"github.com/scd2c/scd2c/internal/core/diag"
)

const goodSpec = "target: t\nkeys: id\nsequence_by: seq\ncolumns: {id: int, v: text, seq: int}\n"

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// want returns a check that a call reported just these paths.
func want(t *testing.T, paths string) func([]Difference, error) {
	return func(differences []Difference, err error) {
		t.Helper()
		var got []string
		for _, d := range differences {
			got = append(got, filepath.ToSlash(d.Path))
		}
		if err != nil || strings.Join(got, " ") != paths {
			t.Errorf("got %q, %v; want %q", got, err, paths)
		}
	}
}

func TestALaterDialectIsCheckedOnceItHasASnapshot(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "flow.yaml", goodSpec)
	want(t, "duckdb.sql plan.txt")(Update("."))
	want(t, "postgres.sql")(Update(".", postgres.Dialect()))
	want(t, "")(Check("."))
	write(t, "postgres.sql", read(t, "postgres.sql")+"-- edited\n")
	want(t, "postgres.sql")(Check("."))
}

func TestTheSpecsAreThoseThatARunOfTheFolderTakes(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "capitals.YAML", goodSpec)
	write(t, ".draft.yaml", "target: t\n")
	write(t, ".old/flow.yaml", goodSpec)
	want(t, "capitals.duckdb.sql capitals.plan.txt")(Update("."))
	want(t, "")(Check("."))
}

func TestOnlyUpdateWrites(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "a/flow.yaml", goodSpec)
	const all = "a/duckdb.sql a/mysql.sql a/plan.txt"
	want(t, "a/duckdb.sql a/plan.txt")(Check("."))
	want(t, all)(Update(".", duckdb.Dialect(), mysql.Dialect()))
	want(t, "")(Check("."))

	write(t, "a/plan.txt", strings.ReplaceAll(read(t, "a/plan.txt"), "\n", "\r\n"))
	write(t, "a/mysql.sql", read(t, "a/mysql.sql")+"-- edited\n")
	want(t, "a/mysql.sql")(Check("."))
	want(t, "")(Check(".", duckdb.Dialect()))
}

func TestOrphansGoAndOtherFilesStay(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "old.yml", goodSpec)
	want(t, "old.duckdb.sql old.plan.txt")(Update(".", duckdb.Dialect()))
	write(t, "old.yml", "services: {}\n")
	write(t, "setup.mysql.sql", "CREATE DATABASE shop;\n")
	write(t, ".hidden/flow.yaml", goodSpec)
	want(t, "old.duckdb.sql old.plan.txt")(Check("."))
	want(t, "old.duckdb.sql old.plan.txt")(Update("."))
	if left, _ := filepath.Glob("*.sql"); len(left) != 1 || left[0] != "setup.mysql.sql" {
		t.Errorf("left %q", left)
	}
	if _, err := Check("."); diag.ExitCode(err) != diag.Misused {
		t.Errorf("a folder without specs gives %v", err)
	}
}

func TestAWrongSpecFailsUnlessItsErrorsArePinned(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "a/flow.yaml", goodSpec+"track: w\n")
	if _, err := Update("."); diag.ExitCode(err) != diag.Misused {
		t.Errorf("got %v", err)
	}
	write(t, "a/errors.txt", "")
	want(t, "a/errors.txt")(Update("."))
	if got := read(t, "a/errors.txt"); !strings.HasPrefix(got, `flow.yaml:5:8: unknown column "w"`) {
		t.Errorf("pinned %q", got)
	}
	want(t, "")(Check("a"))

	write(t, "a/flow.yaml", goodSpec)
	want(t, "a/duckdb.sql a/errors.txt a/plan.txt")(Check(".", duckdb.Dialect()))
}

func TestUnified(t *testing.T) {
	lines := func(text string) string { return strings.Join(strings.Split(text, ""), "\n") + "\n" }
	for _, c := range []struct{ old, present, want string }{
		{lines("abcdefghijklmn"), lines("aBcdefghijklm"),
			"@@ -1,5 +1,5 @@\n a\n-b\n+B\n c\n d\n e\n@@ -11,4 +11,3 @@\n k\n l\n m\n-n\n"},
		{lines("abcdefgh"), lines("bcdefg"), "@@ -1,4 +1,3 @@\n-a\n b\n c\n d\n@@ -5,4 +4,3 @@\n e\n f\n g\n-h\n"},
		{"", "a\n", "@@ -0,0 +1,1 @@\n+a\n"},
		{"a\n", "", "@@ -1,1 +0,0 @@\n-a\n"},
		{"a", "a\n", "@@ -1,1 +1,1 @@\n-a\n\\ No newline at end of file\n+a\n"},
	} {
		if got := unified("f", c.old, c.present); got != "--- f\n+++ f (compiled)\n"+c.want {
			t.Errorf("from %q to %q: got\n%s", c.old, c.present, got)
		}
	}
}
