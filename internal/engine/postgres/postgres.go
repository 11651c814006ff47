// Package postgres is the driver of PostgreSQL.
package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/stdlib"

	spelling "github.com/scd2c/scd2c/dialect/postgres"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

const oldestVersion = 15

type server struct {
	name string
	pool *sql.DB
}

// Open checks a server's URL. It does not connect.
func Open(address string, options engine.Options) (engine.Driver, error) {
	a, err := parseURL(address, options.Password)
	if err != nil {
		return nil, err
	}
	// No statement is run twice with one text, and a prepared one would outlive its tables.
	a.config.DefaultQueryExecMode = pgx.QueryExecModeExec
	// Only to hang up would leave the server with the statement, and with the lock.
	a.config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: 5 * time.Second}
	}
	pool := stdlib.OpenDB(*a.config, stdlib.OptionAfterConnect(a.checkServer))
	pool.SetMaxIdleConns(engine.IdleConnections)
	return &server{name: a.name, pool: pool}, nil
}

// checkServer runs before any setting is made, which a pooler would pass on to its other clients.
func (a address) checkServer(ctx context.Context, conn *pgx.Conn) error {
	var process uint32
	var version int
	err := conn.QueryRow(ctx, "SELECT pg_backend_pid(), current_setting('server_version_num')::INT / 10000").Scan(&process, &version)
	switch encoding := conn.PgConn().ParameterStatus("server_encoding"); {
	case err != nil:
	case version < oldestVersion:
		err = diag.Connection.Errorf("it is PostgreSQL %d", version).WithHint("use %d or later", oldestVersion)
	case encoding != "UTF8":
		err = diag.Connection.Errorf("its encoding is %s, which cannot hold or compare all text", encoding).
			WithHint("use a database made with ENCODING 'UTF8'")
	case process != conn.PgConn().PID() && !a.sessionPooler: // a pooler makes up the number that it greets with
		err = diag.Connection.Errorf("a connection pooler answers in its place, and scd2c needs one session for its " +
			"lock and its work tables").
			WithHint("connect to the server itself; or, if the pooler is in session mode and not in transaction mode, " +
				"add pool_mode=session to the URL")
	}
	if err != nil {
		_ = conn.Close(ctx) // err says more
	}
	return err
}

func (s *server) Name() string         { return s.name }
func (s *server) Close() error         { return s.pool.Close() }
func (s *server) File() (string, bool) { return "", false }

func (s *server) Connect(ctx context.Context) (*engine.Link, error) {
	conn, err := s.pool.Conn(ctx)
	if err != nil {
		return nil, s.cannotConnect(err)
	}
	return &engine.Link{
		Conn: conn, Dialect: emit.Sealed(spelling.Dialect()).Open(),
		Close: func(reusable bool) error { return engine.Release(conn, reusable) },
	}, nil
}

func (s *server) Cell(scanned any, t value.Type) string {
	switch v := scanned.(type) {
	case []byte:
		return string(v)
	case bool:
		return strconv.FormatBool(v)
	case time.Time:
		if t.Kind == value.Date {
			return v.Format(time.DateOnly)
		}
		return v.UTC().Format("2006-01-02T15:04:05.999999")
	}
	return fmt.Sprint(scanned)
}

func (s *server) Describe(ctx context.Context, c *engine.Conn, t *ir.Table) ([]engine.Column, error) {
	return c.ReadColumns(ctx, strings.Join([]string{
		"SELECT attname, format_type(atttypid, atttypmod),",
		"EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'p' AND attnum = ANY (conkey))",
		"FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped AND", emit.Expression(c.Dialect(), t.Listed()), "ORDER BY attnum",
	}, " "))
}
