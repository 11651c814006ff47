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
	"strings"
	"sync"
	"time"

	"github.com/duckdb/duckdb-go/v2"

	spelling "github.com/scd2c/scd2c/dialect/duckdb"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// storageVersion is the oldest DuckDB that can open the files made here. By
// default DuckDB 2 writes a format that no 1.x reads.
const storageVersion = "v1.4.0"

// file is an embedded DuckDB database.
type file struct {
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
	readOnly bool

	heldSince, closedAt time.Time
}

func (i *instance) hasLeftGap() bool { return i.pool == nil && time.Since(i.closedAt) >= engine.Gap }

// Held implements engine.SharedFile.
func (f *file) Held() time.Duration {
	f.shared.Lock()
	defer f.shared.Unlock()
	if f.shared.hasLeftGap() {
		return 0
	}
	return time.Since(f.shared.heldSince)
}

// Renew implements engine.SharedFile.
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

func (f *file) Name() string         { return f.name }
func (f *file) Close() error         { return nil }
func (f *file) File() (string, bool) { return f.path, true }

func (f *file) Connect(ctx context.Context) (*engine.Link, error) {
	shared := f.shared
	shared.Lock()
	defer shared.Unlock()
	if shared.hasLeftGap() {
		shared.heldSince = time.Now()
	}
	if shared.pool == nil {
		if err := f.checkKind(); err != nil {
			return nil, err
		}
		connector, removedStub, err := f.start()
		if removedStub {
			connector, _, err = f.start()
		}
		if err != nil {
			return nil, err
		}
		shared.pool, shared.readOnly = sql.OpenDB(connector), f.options.ReadOnly
		shared.pool.SetMaxIdleConns(0) // so that work tables go with their connection
	}
	if shared.readOnly && !f.options.ReadOnly {
		return nil, f.locked(", or by a reader in this one")
	}
	shared.users++
	leave := func() error {
		shared.users--
		if shared.users > 0 {
			return nil
		}
		defer func() { shared.closedAt = time.Now() }()
		pool, spare := shared.pool, shared.spare
		shared.pool, shared.spare = nil, nil
		if spare == nil {
			return pool.Close()
		}
		return errors.Join(engine.Release(spare, true), pool.Close())
	}
	conn, ready := shared.spare, shared.spare != nil
	shared.spare = nil
	if !ready {
		var err error
		conn, err = shared.pool.Conn(ctx)
		if err != nil {
			return nil, errors.Join(f.refusal(err), leave())
		}
	}
	return &engine.Link{
		Conn: conn, Dialect: emit.Sealed(spelling.Dialect()).Open(),
		Ready: ready,
		Close: func(reusable bool) error {
			shared.Lock()
			defer shared.Unlock()
			if reusable && shared.spare == nil {
				shared.spare = conn
				return leave()
			}
			return errors.Join(engine.Release(conn, true), leave())
		},
	}, nil
}

// start has DuckDB open the file. If that fails over a stub, the stub is removed.
func (f *file) start() (_ *duckdb.Connector, removedStub bool, err error) {
	connector, err := duckdb.NewConnector(f.path+"?"+f.settings().Encode(), nil)
	if err == nil {
		return connector, false, nil
	}
	err = f.refusal(err)
	return nil, !errors.Is(err, engine.ErrFileLocked) && !f.options.ReadOnly && isStub(f.path) && os.Remove(f.path) == nil, err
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

var lockHolder = regexp.MustCompile(`held in (.*?\(PID \d+\))`)

func (f *file) refusal(err error) error {
	if !strings.Contains(err.Error(), "Could not set lock") && !strings.Contains(err.Error(), "used by another process") {
		return diag.Connection.Errorf("cannot open %s as a DuckDB file: %w", f.name, err)
	}
	holder := ""
	if m := lockHolder.FindStringSubmatch(err.Error()); m != nil {
		holder = ", " + m[1]
	}
	return f.locked(holder).
		WithHint("only one process can have the file open to write; close the other, or give --wait more time")
}

func (f *file) locked(detail string) *diag.Error {
	return diag.Lock.Errorf("the DuckDB file %s %w%s", f.name, engine.ErrFileLocked, detail).WithRetry()
}

func (f *file) Cell(scanned any, t value.Type) string {
	switch v := scanned.(type) {
	case []byte:
		if t.Kind == value.UUID && len(v) == 16 {
			return fmt.Sprintf("%x-%x-%x-%x-%x", v[:4], v[4:6], v[6:8], v[8:10], v[10:])
		}
		return string(v)
	case duckdb.Decimal:
		return fmt.Sprintf("%se-%d", v.Value, v.Scale)
	case time.Time:
		if t.Kind == value.Time {
			return v.Format("15:04:05.000000")
		}
		return v.UTC().Format("2006-01-02T15:04:05.000000")
	}
	return fmt.Sprint(scanned)
}

func (f *file) Describe(ctx context.Context, c *engine.Conn, t *ir.Table) ([]engine.Column, error) {
	return c.ListColumns(ctx, "data_type", `EXISTS (SELECT 1 FROM duckdb_constraints() AS k WHERE k.constraint_type = 'PRIMARY KEY'
AND k.schema_name = c.table_schema AND k.table_name = c.table_name AND list_contains(k.constraint_column_names, c.column_name))`, t)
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
	case slices.Contains(dataErrors, failure.Type):
		_, message, _ := strings.Cut(failure.Msg, ": ") // after the name of the type
		return engine.Quoting(diag.Data, err, message)
	}
	return diag.Connection.Wrap(err)
}

func (f *file) ParquetRows(d emit.Dialect, path string) string {
	if strings.ContainsAny(path, "*?[") { // which DuckDB would take for a glob
		return ""
	}
	// Writers leave NaN out of a file's statistics, so DuckDB must not conclude from them that there is none.
	const options = "file_row_number = true, hive_partitioning = false, can_have_nan = true"
	return fmt.Sprintf("read_parquet(%s, "+options+")", d.Literal(path, ir.Text))
}

func (f *file) Unstorable(operand string, kind value.Kind, maxBytes int) string {
	if kind == value.Blob {
		return fmt.Sprintf("octet_length(%s) > %d", operand, maxBytes)
	}
	return fmt.Sprintf("contains(%s, chr(0)) OR strlen(%[1]s) > %d", operand, maxBytes)
}
