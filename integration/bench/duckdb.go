//go:build cgo

package main

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

type duckDB struct {
	dir   string
	stock bool // the merge runs in the stock client, and not on the engine that scd2c embeds
}

func newDuckDB(dir string) site { return duckDB{dir: dir} }

func (d duckDB) address() string           { return filepath.Join(d.dir, "scd2c.duckdb") }
func (d duckDB) baseline() string          { return filepath.Join(d.dir, "baseline.duckdb") }
func (duckDB) input(parquet string) string { return parquet }
func (duckDB) close()                      {}

func runInDuckDB(file string, statements ...string) {
	db := must(sql.Open("duckdb", file+"?storage_compatibility_version=v1.4.0"))
	db.SetMaxOpenConns(1)
	for _, statement := range statements {
		trace("baseline: "+statement, timed(func() { must(db.Exec(statement)) }))
	}
	check(db.Close())
}

func (d duckDB) startMerge(w *workload) time.Duration {
	return timed(func() { runInDuckDB(d.baseline(), "CREATE TABLE merged AS "+w.rebuildAll()) })
}

// merge times a whole process, as scd2c's is.
func (d duckDB) merge(w *workload, file string) time.Duration {
	cmd := exec.Command(must(os.Executable()), "-as-client", d.baseline(), "-profile="+strconv.FormatBool(*profile))
	if d.stock {
		cmd = exec.Command("duckdb", "-bail", d.baseline())
	}
	cmd.Stdin, cmd.Stderr = strings.NewReader(w.duckdbMerge(file)+";"), os.Stderr
	return timed(func() { check(cmd.Run()) })
}
