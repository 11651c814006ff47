// Package rig gives tests a fresh database on each real engine, and a flow to drive on it.
//
// scripts/test starts the servers and names them in SCD2C_TEST_MYSQL, SCD2C_TEST_MARIADB,
// SCD2C_TEST_POSTGRES, SCD2C_TEST_TRINO and SCD2C_TEST_SPARK; SCD2C_TEST_TIDB adds a cluster.
// engines.go decides where a test runs.
package rig

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// T is the part of a test that the rig needs.
type T interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
}

// Database is an empty database that goes when its test ends.
type Database struct {
	Engine  string
	Address string // as --db takes it
}

// TempDir makes a folder that goes when the test ends.
func TempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "scd2c-test-")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// ReadFile returns a file's text.
func ReadFile(t T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	Must(t, err)
	return string(text)
}

// NewDatabase makes a database on an engine.
func NewDatabase(t T, engine string) Database {
	t.Helper()
	return Shared(engine).NewDatabase(t)
}

// Shared is the engine's server that all tests use, as its administrator.
func Shared(engine string) Database { return Database{engine, serverURL(engine)} }

// NewDatabase makes another database on the server.
func (d Database) NewDatabase(t T) Database {
	t.Helper()
	engine := d.Engine
	if engine == DuckDB {
		return Database{engine, filepath.Join(TempDir(t), "test.duckdb")}
	}
	name := "scd2c_" + strings.ToLower(rand.Text()[:12])
	create, drop := "CREATE DATABASE "+name, "DROP DATABASE "+name+d.Pick("", "", " WITH (FORCE)")
	if engine == Trino || engine == Spark {
		create, drop = "CREATE SCHEMA "+name, "DROP SCHEMA "+name+" CASCADE"
	}
	d.Exec(t, create)
	t.Cleanup(func() { d.Exec(t, drop) })
	if engine == Spark {
		return Database{engine, d.Address + ";schema=" + name}
	}
	u := d.URL(t)
	u.Path = path.Join("/", path.Dir(u.Path), name)
	return Database{engine, u.String()}
}

// Pick returns the SQL for this engine: DuckDB, one of MySQL's family, or PostgreSQL, Trino and Spark.
func (d Database) Pick(duckdb, mysql, postgres string) string {
	switch d.Engine {
	case DuckDB:
		return duckdb
	case Postgres, Trino, Spark:
		return postgres
	}
	return mysql
}

// URL is the address of a database on a server.
func (d Database) URL(t T) *url.URL {
	t.Helper()
	u, err := url.Parse(d.Address)
	Must(t, err)
	return u
}

// Open connects with the stock driver, which package engine has registered, as another user of the database would.
// Names are quoted with " on every engine.
// Close it before the flow runs on DuckDB, whose driver keeps one instance, with one configuration, for each file.
func (d Database) Open(t T) *sql.DB {
	t.Helper()
	driver, source := "duckdb", d.Address+"?storage_compatibility_version=v1.2.0"
	switch d.Engine {
	case DuckDB:
	case Postgres:
		driver, source = "pgx", d.Address
	case Spark:
		return d.openSpark(t)
	case Trino:
		driver, source = "trino", d.trinoSource(t)
	default:
		u, config := d.URL(t), mysql.NewConfig()
		config.User, config.Net, config.Addr, config.DBName = u.User.Username(), "tcp", u.Host,
			strings.TrimPrefix(u.Path, "/")
		config.Passwd, _ = u.User.Password()
		config.Params = map[string]string{"sql_mode": "'ANSI_QUOTES,STRICT_ALL_TABLES'", "time_zone": "'+00:00'"}
		driver, source = "mysql", config.FormatDSN()
	}
	db, err := sql.Open(driver, source)
	Must(t, err)
	return db
}

// tableDefinitions respells what all other engines share.
var tableDefinitions = map[string]*strings.Replacer{
	Trino: strings.NewReplacer(" TEXT", " VARCHAR", " PRIMARY KEY", ""),
	Spark: strings.NewReplacer(" TEXT", " STRING", " PRIMARY KEY", ""),
}

var definesTable = regexp.MustCompile(`^(CREATE|ALTER) TABLE`)

// Exec runs statements.
func (d Database) Exec(t T, statements ...string) {
	t.Helper()
	db := d.Open(t)
	defer func() { Must(t, db.Close()) }()
	for _, statement := range statements {
		if respell := tableDefinitions[d.Engine]; respell != nil && definesTable.MatchString(statement) {
			statement = respell.Replace(statement)
		}
		if _, err := db.Exec(statement); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}

// Begin runs statements in a transaction that it leaves open.
func (d Database) Begin(t T, statements ...string) *sql.Tx {
	t.Helper()
	db := d.Open(t)
	tx, err := db.Begin()
	Must(t, err)
	t.Cleanup(func() { _, _ = tx.Rollback(), db.Close() })
	for _, statement := range statements {
		_, err := tx.Exec(statement)
		Must(t, err)
	}
	return tx
}

// Query returns each row as its cells joined by |, with NULL as NULL.
func (d Database) Query(t T, query string) []string {
	t.Helper()
	db := d.Open(t)
	defer func() { Must(t, db.Close()) }()
	return Rows(t, db, query)
}

// Rows is Query on a connection that the caller keeps.
func Rows(t T, db *sql.DB, query string) []string {
	t.Helper()
	lines, err := linesOf(db, query)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return lines
}

// cell also takes the types that a driver has of its own, such as DuckDB's decimals.
type cell struct{ sql.NullString }

func (c *cell) Scan(value any) error {
	if c.NullString.Scan(value) != nil {
		c.NullString = sql.NullString{String: fmt.Sprint(value), Valid: true}
	}
	return nil
}

func linesOf(db *sql.DB, query string) (lines []string, err error) {
	rows, err := db.Query(query)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	columns, err := rows.Columns()
	for err == nil && rows.Next() {
		cells, targets, texts := make([]cell, len(columns)), make([]any, len(columns)), make([]string, len(columns))
		for i := range cells {
			targets[i] = &cells[i]
		}
		err = rows.Scan(targets...)
		for i, cell := range cells {
			texts[i] = cell.String
			if !cell.Valid {
				texts[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	return lines, errors.Join(err, rows.Err())
}

// Tables lists the database's tables by name.
func (d Database) Tables(t T) []string {
	t.Helper()
	if d.Engine == Spark {
		return d.sparkTables(t)
	}
	return d.Query(t, "SELECT table_name FROM information_schema.tables WHERE table_schema = "+
		d.currentSchema()+" ORDER BY 1")
}

func (d Database) currentSchema() string {
	return d.Pick("current_schema()", "DATABASE()", "current_schema")
}
