//go:build cgo

package main

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

type duckDB struct{ dir string }

func newDuckDB(dir string) site { return duckDB{dir} }

func (duckDB) engine() string              { return "DuckDB" }
func (d duckDB) address() string           { return filepath.Join(d.dir, "scd2c.duckdb") }
func (d duckDB) baseline() string          { return filepath.Join(d.dir, "baseline.duckdb") }
func (duckDB) input(parquet string) string { return parquet }
func (duckDB) close()                      {}

// run times statements on the baseline's file, with and without opening and closing it.
func (d duckDB) run(statements ...string) (sqlTime, whole time.Duration) {
	whole = timed(func() {
		db := must(sql.Open("duckdb", d.baseline()+"?storage_compatibility_version=v1.4.0"))
		db.SetMaxOpenConns(1)
		for _, statement := range statements {
			took := timed(func() { must(db.Exec(statement)) })
			trace("baseline: "+statement, took)
			sqlTime += took
		}
		check(db.Close())
	})
	return sqlTime, whole
}

func (d duckDB) startMerge(w *workload) { d.rebuild(w) }

func (d duckDB) rebuild(w *workload) time.Duration {
	check(os.RemoveAll(d.baseline()))
	_, whole := d.run("CREATE TABLE merged AS " + w.rebuild(w.allEvents()))
	return whole
}

func (d duckDB) merge(w *workload, file string) time.Duration {
	sqlTime, _ := d.run(w.duckdbMerge(file)...)
	return sqlTime
}

func (d duckDB) mergeInClient(w *workload, file string) time.Duration {
	client := exec.Command("duckdb", "-bail", d.baseline())
	client.Stdin, client.Stderr = strings.NewReader(strings.Join(w.duckdbMerge(file), ";\n")+";\n"), os.Stderr
	return timed(func() { check(client.Run()) })
}
