// Package mysql is the driver of MySQL, MariaDB and TiDB.
package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	spelling "github.com/scd2c/scd2c/dialect/mysql"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// server is MySQL, MariaDB or TiDB. It never registers a file or a reader with
// the driver, so a server that asks for a local file is refused.
type server struct {
	name string
	pool *sql.DB
}

// Open checks a server's URL. It does not connect.
func Open(address string, options engine.Options) (engine.Driver, error) {
	config, name, err := parseURL(address, options.Password)
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, diag.Spec.Errorf("%s: %w", name, err)
	}
	pool := sql.OpenDB(connector)
	pool.SetMaxIdleConns(engine.IdleConnections)
	return &server{name: name, pool: pool}, nil
}

func (s *server) Name() string         { return s.name }
func (s *server) Close() error         { return s.pool.Close() }
func (s *server) File() (string, bool) { return "", false }

func (s *server) Connect(ctx context.Context) (*engine.Link, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second) // another service's port may never answer
	defer cancel()
	conn, err := s.pool.Conn(ctx)
	if err != nil {
		return nil, s.cannotConnect(err)
	}
	l := &engine.Link{Conn: conn, Close: func(reusable bool) error { return engine.Release(conn, reusable) }}
	var version string
	var id uint64
	err = conn.QueryRowContext(ctx, "SELECT VERSION(), CONNECTION_ID()").Scan(&version, &id)
	if err == nil {
		l.Dialect, err = s.detect(ctx, conn, version)
	}
	if err != nil {
		return nil, errors.Join(s.cannotConnect(err), l.Close(false))
	}
	// The driver would answer a cancelled context by hanging up, and the server
	// would go on with the statement and keep the lock. KILL QUERY stops it.
	l.Watch = func(ctx context.Context) (context.Context, func()) {
		patient, hangUp := context.WithCancel(context.WithoutCancel(ctx))
		killed := make(chan struct{})
		stop := context.AfterFunc(ctx, func() {
			defer close(killed)
			limited, cancel := context.WithTimeout(patient, 5*time.Second)
			defer cancel()
			if _, err := s.pool.ExecContext(limited, fmt.Sprintf("KILL QUERY %d", id)); err != nil {
				hangUp()
			}
		})
		return patient, func() {
			if !stop() {
				<-killed
			}
			hangUp()
		}
	}
	return l, nil
}

func (s *server) detect(ctx context.Context, conn *sql.Conn, version string) (emit.Dialect, error) {
	var ignored string
	switch {
	case strings.Contains(version, "MariaDB"):
		return emit.Sealed(spelling.MariaDB()).Open(), nil
	case strings.Contains(version, "TiDB"), conn.QueryRowContext(ctx, "SELECT @@tidb_txn_mode").Scan(&ignored) == nil: // its version can be set to anything
		// A cluster on the old collation framework, or one before 7.4, may take these for equal.
		var padded bool
		if err := conn.QueryRowContext(ctx, "SELECT _utf8mb4'a' COLLATE utf8mb4_0900_bin = _utf8mb4'a '").Scan(&padded); err != nil {
			return nil, err
		} else if padded {
			return nil, diag.Connection.Errorf("its collation utf8mb4_0900_bin ignores trailing spaces, so keys would " +
				"be merged").
				WithHint("use TiDB 7.5 or later")
		}
		return emit.Sealed(spelling.TiDB()).Open(), nil
	case strings.HasPrefix(version, "5."):
		return nil, diag.Connection.Errorf("MySQL %s has no window functions", version).WithHint("use 8.0.17 or later")
	}
	return emit.Sealed(spelling.Dialect()).Open(), nil
}

func (*server) WorkInMemory(on bool) string {
	if on {
		return "SET SESSION default_tmp_storage_engine = MEMORY"
	}
	return "SET SESSION default_tmp_storage_engine = InnoDB"
}

func (s *server) Cell(scanned any, _ value.Type) string {
	if bytes, ok := scanned.([]byte); ok {
		return string(bytes)
	}
	return fmt.Sprint(scanned)
}

func (s *server) Describe(ctx context.Context, c *engine.Conn, t *ir.Table) ([]engine.Column, error) {
	const typeName = "IF(column_type = 'tinyint(1)', 'boolean', column_type)" // which is how the server keeps BOOLEAN
	columns, err := c.ListColumns(ctx, typeName, "column_key = 'PRI'", t)
	for i, column := range columns {
		columns[i].InUTC = strings.HasPrefix(column.Declared, "timestamp")
	}
	return columns, err
}
