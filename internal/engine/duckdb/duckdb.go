//go:build cgo

package duckdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/duckdb/duckdb-go/v2"

	spelling "github.com/scd2c/scd2c/dialect/duckdb"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// storageVersion is the oldest DuckDB that can open the files made here. By
// default DuckDB 2 writes a format that no 1.x reads. From v1.3 on, to read one text of a block is to unpack
// all of that block's texts, and a batch wants few rows of many blocks.
const storageVersion = "v1.2.0"

// file is an embedded DuckDB database.
type file struct {
	engine.Defaults
	name, path string // path is "" in memory
	shared     *instance
	options    engine.Options
}

// instances are the files that this process has used, by path. DuckDB's lock is the
// process's, so all connections to a file share one instance, which the last closes.
var instances sync.Map

type instance struct {
	sync.Mutex
	pool     *sql.DB   // nil while it has no users
	spare    *sql.Conn // one that was given back clean, since a sink connects several times for each batch
	users    int
	openedBy engine.Options

	heldSince, closedAt time.Time
}

func (i *instance) hasLeftGap() bool { return i.pool == nil && time.Since(i.closedAt) >= engine.Gap }

// Held implements engine.File.
func (f *file) Held() time.Duration {
	f.shared.Lock()
	defer f.shared.Unlock()
	if f.shared.hasLeftGap() {
		return 0
	}
	return time.Since(f.shared.heldSince)
}

// Renew implements engine.File.
func (f *file) Renew() {
	f.shared.Lock()
	defer f.shared.Unlock()
	f.shared.heldSince = time.Now()
}

// Open checks the path of a DuckDB file. It does not open the file.
func Open(name string, options engine.Options) (engine.Driver, error) {
	path, err := filepath.Abs(name)
	if err != nil || strings.ContainsAny(path, "?#%") || strings.HasPrefix(name, ":memory:") {
		return nil, diag.Spec.Errorf("cannot use %q as a DuckDB file", name).
			WithHint("give a path without ? # or %%; a database in memory would keep no history")
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		path = resolved
	}
	if missing := err != nil || isStub(path); missing && options.InMemoryIfMissing {
		path, options.ReadOnly = "", false
	} else if missing && options.ReadOnly {
		return nil, diag.Connection.Errorf("%w DuckDB file %s", engine.ErrNoFile, name).
			WithHint("name the database with --db or SCD2C_DB; scd2c run makes a new one")
	} else if folder, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(folder, filepath.Base(path))
	}
	shared := &instance{}
	if path != "" {
		known, _ := instances.LoadOrStore(path, shared)
		shared = known.(*instance)
	}
	return &file{name: name, path: path, shared: shared, options: options}, nil
}

func (f *file) Name() string { return f.name }
func (f *file) Close() error { return nil }
func (f *file) Path() string { return f.path }

var _ engine.File = (*file)(nil)

func (f *file) Connect(ctx context.Context) (*engine.Link, error) {
	shared := f.shared
	shared.Lock()
	defer shared.Unlock()
	if shared.hasLeftGap() {
		shared.heldSince = time.Now()
	}
	if shared.pool == nil {
		pool, err := f.start()
		if err != nil {
			return nil, err
		}
		shared.pool, shared.openedBy = pool, f.options
		shared.pool.SetMaxIdleConns(0) // so that work tables go with their connection
	}
	if shared.openedBy.ReadOnly && !f.options.ReadOnly {
		return nil, f.locked(", or by a reader in this one")
	}
	shared.users++
	conn, ready := shared.spare, shared.spare != nil
	shared.spare = nil
	if !ready {
		var err error
		conn, err = shared.pool.Conn(ctx)
		if err != nil {
			return nil, errors.Join(f.cannotOpen(err), shared.leave())
		}
	}
	giveBack := func(reusable bool) error {
		shared.Lock()
		defer shared.Unlock()
		if reusable && shared.spare == nil {
			shared.spare = conn
			return shared.leave()
		}
		return errors.Join(engine.Release(conn, true), shared.leave())
	}
	return &engine.Link{Conn: conn, Dialect: spelling.Dialect(), Ready: ready, Prepares: true, Close: giveBack}, nil
}

// leave closes the file after its last user.
func (i *instance) leave() (err error) {
	i.users--
	if i.users > 0 {
		return nil
	}
	if i.spare != nil {
		err = engine.Release(i.spare, true)
	}
	err = errors.Join(err, i.pool.Close())
	i.pool, i.spare, i.closedAt = nil, nil, time.Now()
	return err
}

// start has DuckDB open the file. If that fails over a stub, the stub is removed.
func (f *file) start() (*sql.DB, error) {
	if err := f.checkKind(); err != nil {
		return nil, err
	}
	pool, err := f.open()
	mayRemove := err != nil && !errors.Is(err, engine.ErrFileLocked) && !f.options.ReadOnly
	if mayRemove && isStub(f.path) && os.Remove(f.path) == nil {
		return f.open()
	}
	return pool, err
}

func (f *file) open() (*sql.DB, error) {
	connector, err := duckdb.NewConnector(f.path+"?"+f.settings().Encode(), nil)
	if err != nil {
		return nil, f.cannotOpen(err)
	}
	return sql.OpenDB(connector), nil
}

func (f *file) settings() url.Values {
	settings := url.Values{
		"storage_compatibility_version": {storageVersion},
		"autoinstall_known_extensions":  {"false"},
		"enable_external_file_cache":    {"false"}, // it knows a file by its path, and one path serves many files
	}
	if f.options.ReadOnly {
		settings.Set("access_mode", "read_only")
	}
	if f.options.MemoryLimit != "" {
		settings.Set("memory_limit", f.options.MemoryLimit)
	}
	if f.path == "" {
		settings.Set("temp_directory", filepath.Join(os.TempDir(), fmt.Sprintf("scd2c-%d.tmp", os.Getpid())))
	}
	return settings
}

var lockHolder = regexp.MustCompile(`held in (.*?\(PID (\d+)\))`)

func (f *file) cannotOpen(err error) error {
	text := err.Error()
	if !strings.Contains(text, "Could not set lock") && !strings.Contains(text, "used by another process") {
		return diag.Connection.Errorf("cannot open %s as a DuckDB file: %w", f.name, err)
	}
	failure := f.locked("")
	if m := lockHolder.FindStringSubmatch(text); m != nil {
		failure = f.locked(", " + m[1])
		failure.HolderPID, _ = strconv.Atoi(m[2]) // they are digits
	}
	return failure.
		WithHint("only one process can have the file open to write; close the other, or give --wait more time")
}

func (f *file) locked(detail string) *diag.Error {
	return diag.Lock.Errorf("the DuckDB file %s %w%s", f.name, engine.ErrFileLocked, detail).WithRetry()
}

func (f *file) Describe(d emit.Dialect, t *ir.Table) string {
	const isKey = `EXISTS (SELECT 1 FROM duckdb_constraints() AS k WHERE k.constraint_type = 'PRIMARY KEY'
		AND k.schema_name = c.table_schema AND k.table_name = c.table_name
		AND list_contains(k.constraint_column_names, c.column_name))`
	return engine.ColumnsQuery(d, t, "data_type", isKey, "FALSE")
}

// Dependents lists no view, since none is ever in the way. An index keeps every column of its table as it is,
// but goes with the table.
func (f *file) Dependents(d emit.Dialect, t *ir.Table, whole bool) string {
	if whole {
		return ""
	}
	return "SELECT 'the index ' || index_name, column_name FROM information_schema.columns JOIN " +
		"(SELECT index_name, database_name AS table_catalog, schema_name AS table_schema, table_name " +
		"FROM duckdb_indexes()) USING (table_catalog, table_schema, table_name) WHERE " + emit.Expression(d, t.Listed())
}

// The errors whose messages can quote a row.
var dataErrors = []duckdb.ErrorType{
	duckdb.ErrorTypeOutOfRange, duckdb.ErrorTypeConversion, duckdb.ErrorTypeDecimal, duckdb.ErrorTypeConstraint,
	duckdb.ErrorTypeInvalidInput,
}

func (f *file) Explain(err error) error {
	failure, isEngines := errors.AsType[*duckdb.Error](err)
	switch {
	case !isEngines:
		return err
	case strings.Contains(failure.Msg, "Ambiguous reference to catalog or schema"):
		return diag.Spec.Errorf("%w", err).WithHint("choose another schema than temp, system or the file's own name")
	case slices.Contains(dataErrors, failure.Type):
		_, message, _ := strings.Cut(failure.Msg, ": ") // after the name of the type
		return engine.Quoting(diag.Data, err, message)
	}
	return diag.Connection.Wrap(err)
}
