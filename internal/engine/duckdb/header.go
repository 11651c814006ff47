//go:build cgo

package duckdb

import (
	"os"
	"regexp"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// A DuckDB file starts with three headers, of which the first has these letters.
const (
	headerBytes    = 3 * 4096
	magicAt, magic = 8, "DUCK"
)

var dataFileName = regexp.MustCompile(`(?i)\.(csv|tsv|json|jsonl|ndjson|parquet|gz|zst)$`)

// isDuckDB also holds for a file that DuckDB has only just made. Call it
// only while DuckDB does not have the file: closing it drops the lock.
func isDuckDB(path string) (bool, error) {
	existing, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer func() { _ = existing.Close() }() // it was only read
	if info, err := existing.Stat(); err == nil && info.Size() == 0 {
		return !dataFileName.MatchString(path), nil
	}
	found := make([]byte, len(magic))
	_, err = existing.ReadAt(found, magicAt)
	return err == nil && string(found) == magic, nil
}

// checkKind refuses a file of another kind. DuckDB would open a CSV, JSON or
// Parquet file as a view in a database in memory, and the history would be lost.
func (f *file) checkKind() error {
	if is, err := isDuckDB(f.path); is || err != nil {
		return nil // if it cannot be read, DuckDB makes it or says why not
	}
	return diag.Connection.Errorf("%s exists and is not a DuckDB file", f.name).
		WithHint("--db names the database that keeps the history; input files go after the spec")
}

// isStub reports whether a full disk or a kill cut the making of a DuckDB file short.
// Such a file ends within its headers and has no log, so it holds nothing.
func isStub(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() >= headerBytes {
		return false
	}
	if _, err := os.Stat(path + ".wal"); err == nil {
		return false
	}
	is, _ := isDuckDB(path) // one that cannot be read is left alone
	return is
}
