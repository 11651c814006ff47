//go:build cgo

package duckdb

import (
	"bytes"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/scd2c/scd2c/internal/engine"
)

const everything = `
CREATE SCHEMA "o dd"; CREATE TYPE mood AS ENUM ('a', 'b'); CREATE SEQUENCE ids START 5;
CREATE TABLE z (id INT PRIMARY KEY DEFAULT nextval('ids'), m mood,
	twice INT GENERATED ALWAYS AS (id * 2), CHECK (id > 0));
INSERT INTO z (m) VALUES ('a'), ('b');
CREATE TABLE a (id INT REFERENCES z (id), "t""x" TEXT COLLATE nocase); INSERT INTO a VALUES (5, 'X');
CREATE TABLE tree (id INT PRIMARY KEY, parent INT REFERENCES tree (id));
INSERT INTO tree VALUES (1, NULL); INSERT INTO tree SELECT range, 1 FROM range(2, 500);
INSERT INTO tree VALUES (500, 499);
CREATE TABLE gone (x INT); CREATE VIEW broken AS SELECT * FROM gone; DROP TABLE gone;
CREATE MACRO plus(a, b) AS a + b; CREATE INDEX by_id ON a (id); COMMENT ON TABLE a IS 'hello';
CREATE TABLE "o dd".people AS SELECT * FROM (VALUES ('Ann'), ('Zebediah the forgotten')) AS v (name);
CHECKPOINT; DELETE FROM "o dd".people WHERE name <> 'Ann';`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ask runs statements on a file, and returns the one value of the last.
func ask(t *testing.T, address, statements string) (answer string) {
	t.Helper()
	db, err := sql.Open("duckdb", address)
	check(t, err)
	check(t, db.QueryRow(statements).Scan(&answer))
	check(t, db.Close())
	return answer
}

func purge(t *testing.T, path string) error {
	t.Helper()
	driver, err := Open(path, engine.Options{})
	check(t, err)
	return driver.(*file).Purge(t.Context(), nil, nil)
}

func hasName(t *testing.T, path string) bool {
	content, err := os.ReadFile(path)
	check(t, err)
	return bytes.Contains(content, []byte("Zebediah"))
}

func TestPurgeKeepsAllButWhatWasDeleted(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "it's.duckdb"), filepath.Join(t.TempDir(), "link.duckdb")
	ask(t, path+"?storage_compatibility_version=v1.2.0", everything+"SELECT 1")
	check(t, errors.Join(os.Chmod(path, 0o640), os.Symlink(path, link)))
	// As a purge that was killed leaves it.
	check(t, errors.Join(os.Mkdir(path+".purge", 0o700),
		os.WriteFile(path+".purge/copy.duckdb", []byte("half"), 0o600)))
	if !hasName(t, path) {
		t.Fatal("DuckDB has cleared the row by itself")
	}
	check(t, purge(t, link))
	entries, err := os.ReadDir(dir)
	check(t, err)
	if info, _ := entries[0].Info(); hasName(t, path) || len(entries) != 1 || info.Mode() != 0o640 {
		t.Errorf("the name is left, or the folder has %v, the first of mode %v", entries, info.Mode())
	}
	got := ask(t, link, `SELECT concat_ws(' ', nextval('ids'), plus(1, 2), (SELECT sum(twice) FROM z),
		(SELECT count(*) FROM tree), (SELECT count(*) FROM a WHERE "t""x" = 'x'),
		(SELECT name FROM "o dd".people), (SELECT index_name FROM duckdb_indexes()),
		(SELECT max(comment) FROM duckdb_tables()), (SELECT view_name FROM duckdb_views() WHERE NOT internal),
		(SELECT max(tags['storage_version']) FROM duckdb_databases()))`)
	if want := "7 3 22 500 1 Ann by_id hello broken v1.2.0+"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPurgeKeepsTriggersWithoutFiringThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.duckdb")
	const insert = "INSERT INTO x VALUES (1); SELECT count(*) FROM fired"
	ask(t, path, "CREATE TABLE x (i INT); CREATE TABLE fired (i INT);"+
		"CREATE TRIGGER note AFTER INSERT ON x FOR EACH STATEMENT INSERT INTO fired VALUES (1);"+insert)
	check(t, purge(t, path))
	if got := ask(t, path, insert); got != "2" {
		t.Errorf("the trigger has fired %s times", got)
	}
}

func TestPurgeWaitsForTheFilesOtherUsers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.duckdb")
	driver, err := Open(path, engine.Options{})
	check(t, err)
	link, err := driver.Connect(t.Context())
	check(t, err)
	if err := purge(t, path); !errors.Is(err, engine.ErrFileLocked) {
		t.Errorf("got %v", err)
	}
	check(t, link.Close(false))
	check(t, purge(t, path))
}
