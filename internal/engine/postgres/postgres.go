// Package postgres is the driver of PostgreSQL.
package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/stdlib"

	spelling "github.com/scd2c/scd2c/dialect/postgres"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/engine"
)

const oldestVersion = 15

type server struct{ engine.Server }

// Open checks a server's URL. It does not connect.
func Open(address string, options engine.Options) (engine.Driver, error) {
	a, err := parseURL(address, options.Password)
	if err != nil {
		return nil, err
	}
	return a.open(), nil
}

func (a address) open() *server {
	// Package engine picks the statements to prepare, since it knows when their tables change.
	a.config.DefaultQueryExecMode = pgx.QueryExecModeExec
	// Only to hang up would leave the server with the statement, and with the lock.
	a.config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: 5 * time.Second}
	}
	pool := stdlib.OpenDB(*a.config, stdlib.OptionAfterConnect(a.checkServer))
	return &server{engine.NewServer(a.name, pool)}
}

// checkServer runs before any setting is made, which a pooler would pass on to its other clients.
func (a address) checkServer(ctx context.Context, conn *pgx.Conn) error {
	var process uint32
	var version int
	const query = "SELECT pg_backend_pid(), current_setting('server_version_num')::INT / 10000"
	err := conn.QueryRow(ctx, query).Scan(&process, &version)
	switch encoding := conn.PgConn().ParameterStatus("server_encoding"); {
	case err != nil:
	case version < oldestVersion:
		err = diag.Connection.Errorf("it is PostgreSQL %d", version).WithHint("use %d or later", oldestVersion)
	case encoding != "UTF8":
		err = diag.Connection.Errorf("its encoding is %s, which cannot hold or compare all text", encoding).
			WithHint("use a database made with ENCODING 'UTF8'")
	case process != conn.PgConn().PID() && !a.sessionPooler: // a pooler makes up the number that it greets with
		err = diag.Connection.Errorf("a connection pooler answers in its place, " +
			"and scd2c needs one session for its lock and its work tables").
			WithHint("connect to the server itself; " +
				"or, if the pooler is in session mode and not in transaction mode, add pool_mode=session to the URL")
	}
	if err != nil {
		_ = conn.Close(ctx) // err says more
	}
	return err
}

func (s *server) Connect(ctx context.Context) (*engine.Link, error) {
	conn, err := s.Pool.Conn(ctx)
	if err != nil {
		return nil, s.cannotConnect(err)
	}
	link := &engine.Link{Conn: conn, Dialect: spelling.Dialect(), Prepares: true, TakesSeveral: true}
	// A sink connects several times for each batch, and the pool gets back no connection that lacks its settings.
	return link, conn.Raw(func(raw any) error {
		notes := raw.(*stdlib.Conn).Conn().PgConn().CustomData()
		link.Ready, notes["used"] = notes["used"] != nil, true
		return nil
	})
}
