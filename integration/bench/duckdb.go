//go:build cgo

package main

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

type duckDB struct {
	dir   string
	stock bool // the merge runs in the stock client, and not on the engine that scd2c embeds
}

func newDuckDB() database { return duckDB{dir: must(os.MkdirTemp(*folder, "duckdb-"))} }
func newStockDuckDB() database {
	return duckDB{dir: must(os.MkdirTemp(*folder, "duckdb-")), stock: true}
}

func (d duckDB) address() string           { return filepath.Join(d.dir, "bench.duckdb") }
func (duckDB) input(parquet string) string { return parquet }
func (duckDB) settle()                     {}
func (d duckDB) drop()                     { check(os.RemoveAll(d.dir)) }

func openDuckDB(file string) *sql.DB {
	db := must(sql.Open("duckdb", file+"?storage_compatibility_version=v1.2.0"))
	db.SetMaxOpenConns(1)
	return db
}

func runInDuckDB(file, script string) float64 {
	return timed(func() {
		db := openDuckDB(file)
		must(db.Exec(script))
		check(db.Close())
	})
}

// rebuild reads the events as Parquet, even where scd2c gets them as messages.
func (d duckDB) rebuild(w *workload, _ string) float64 {
	return runInDuckDB(d.address(), "CREATE TABLE merged AS "+w.rebuildAll())
}

func (d duckDB) merge(w *workload, file string) float64 { return d.script(w.duckdbMerge(file)) }

func (d duckDB) script(text string) float64 {
	cmd := exec.Command(must(os.Executable()), "-as-client", d.address())
	if d.stock {
		cmd = exec.Command("duckdb", "-bail", d.address())
	}
	cmd.Stdin = strings.NewReader(text)
	return execute(cmd)
}

func (d duckDB) mergeSession(w *workload) (func(string) float64, func()) {
	db := openDuckDB(d.address())
	return func(file string) float64 {
		script := w.duckdbMerge(file)
		return timed(func() { must(db.Exec(script)) })
	}, func() { check(db.Close()) }
}
