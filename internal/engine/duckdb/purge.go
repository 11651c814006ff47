//go:build cgo

package duckdb

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/engine"
)

// Purge copies the whole database, since DuckDB overwrites no deleted row and no freed block.
// The copy takes the file's place in one rename. A crash leaves one or the other.
func (f *file) Purge(ctx context.Context, _ *engine.Conn, _ []*ir.Table) error {
	if f.path == "" {
		return nil
	}
	f.shared.Lock()
	defer f.shared.Unlock()
	inUse := f.locked(", or by another connection of this one")
	if f.shared.users > 0 {
		return inUse
	}
	old, err := f.openAlone()
	if err != nil {
		return err
	}
	defer func() { _ = old.Close() }() // it is closed already, or holds nothing new

	var connections int // a Go program can have the same instance through the stock driver
	if err := old.QueryRowContext(ctx, "SELECT * FROM duckdb_connection_count()").Scan(&connections); err != nil {
		return err
	} else if connections > 1 {
		return inUse
	}

	folder := f.path + ".purge"
	if err := errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o700)); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }() // the next purge removes what is left
	fresh := &file{name: f.name, path: filepath.Join(folder, "copy.duckdb"), options: engine.Options{ReadOnly: true}}
	if err := copyDatabase(ctx, old, fresh.path); err != nil {
		return diag.Connection.Errorf("copying %s, which needs as much free space again: %w", f.name, err)
	}
	return f.replace(old, fresh)
}

// openAlone opens the file outside the instance that connections share.
func (f *file) openAlone() (*sql.DB, error) {
	db, err := f.open()
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}

// lockGrace is longer than DuckDB takes between opening a file and locking it.
const lockGrace = 50 * time.Millisecond

// replace keeps writers out of both files until the old one is closed, since closing removes the log of that name.
func (f *file) replace(old *sql.DB, fresh *file) error {
	was, err := os.Stat(f.path)
	if err != nil {
		return err
	}
	if err := errors.Join(keepOwner(fresh.path, was), os.Chmod(fresh.path, was.Mode())); err != nil {
		return diag.Connection.Errorf("the copy of %s cannot have its owner and rights: %w", f.name, err)
	}
	guard, err := fresh.openAlone()
	if err != nil {
		return err
	}
	defer func() { _ = guard.Close() }() // it only read
	if err := os.Rename(fresh.path, f.path); err != nil {
		return err
	}
	synced := scratch.SyncFolder(filepath.Dir(f.path))
	time.Sleep(lockGrace) // so that whoever has just opened the old file finds it locked
	return errors.Join(synced, old.Close())
}
