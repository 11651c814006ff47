// Package mysql is the driver of MySQL, MariaDB and TiDB.
package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	spelling "github.com/scd2c/scd2c/dialect/mysql"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/plan"
)

// server is MySQL, MariaDB or TiDB. It never registers a file or a reader with
// the driver, so a server that asks for a local file is refused.
type server struct{ engine.Server }

// Open checks a server's URL. It does not connect.
func Open(address string, options engine.Options) (engine.Driver, error) {
	config, name, err := ParseURL(address, options.Password)
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, diag.Spec.Errorf("%s: %w", name, err)
	}
	return &server{engine.NewServer(name, sql.OpenDB(connector))}, nil
}

func (s *server) Connect(ctx context.Context) (*engine.Link, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second) // another service's port may never answer
	defer cancel()
	conn, err := s.Pool.Conn(ctx)
	if err != nil {
		return nil, s.cannotConnect(err)
	}
	l := &engine.Link{Conn: conn}
	var version string
	var id uint64
	err = conn.QueryRowContext(ctx, "SELECT VERSION(), CONNECTION_ID()").Scan(&version, &id)
	if err == nil {
		l.Dialect, err = detect(ctx, conn, version)
	}
	if err != nil {
		return nil, errors.Join(s.cannotConnect(err), engine.Release(conn, false))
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
			if _, err := s.Pool.ExecContext(limited, fmt.Sprintf("KILL QUERY %d", id)); err != nil {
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

// detect asks for a setting of TiDB's too, since its version can be set to anything.
func detect(ctx context.Context, conn *sql.Conn, version string) (d plan.Dialect, err error) {
	hasSetting := func(name string) bool { return conn.QueryRowContext(ctx, "SELECT @@"+name).Scan(new(string)) == nil }
	switch {
	case strings.Contains(version, "MariaDB"):
		return spelling.MariaDB(), nil
	case strings.Contains(version, "TiDB"), hasSetting("tidb_txn_mode"):
		// A cluster on the old collation framework, or one before 7.4, may take these for equal.
		var padded bool
		err = conn.QueryRowContext(ctx, "SELECT _utf8mb4'a' COLLATE utf8mb4_0900_bin = _utf8mb4'a '").Scan(&padded)
		if padded {
			err = diag.Connection.Errorf("its collation utf8mb4_0900_bin ignores trailing spaces, " +
				"so keys would be merged").WithHint("use TiDB 7.5 or later")
		}
		return spelling.TiDB(), err
	case strings.HasPrefix(version, "5."):
		return d, diag.Connection.Errorf("MySQL %s has no window functions", version).WithHint("use 8.0.17 or later")
	}
	return spelling.Dialect(), nil
}

func (*server) WorkInMemory(on bool) string {
	if on {
		return "SET SESSION default_tmp_storage_engine = MEMORY"
	}
	return "SET SESSION default_tmp_storage_engine = InnoDB"
}

func (*server) Describe(d emit.Dialect, t *ir.Table) string {
	const typeName = "IF(column_type = 'tinyint(1)', 'boolean', column_type)" // which is how the server keeps BOOLEAN
	return engine.ColumnsQuery(d, t, typeName, "column_key = 'PRI'", "column_type LIKE 'timestamp%'")
}

func (*server) ResultType(reported string) (declared string, inUTC bool) {
	if signed, is := strings.CutPrefix(reported, "unsigned "); is {
		return signed + " unsigned", false
	}
	return reported, reported == "timestamp"
}

// MayGainRows compares the values with and without what is not committed.
// The list of transactions would need a privilege.
func (*server) MayGainRows(ctx context.Context, c *engine.Conn, values ir.Relation) (bool, error) {
	if !c.Capabilities().DirtyReads {
		return false, nil
	}
	column := c.Dialect().Quote(ir.OutputsOf(values)[0].Name)
	checksum := "SELECT CONCAT_WS(' ', COUNT(*), SUM(CRC32(" + column + "))) FROM (" + c.SQL(values) + ") AS passing"
	if err := c.ExecSQL(ctx, "SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED"); err != nil { // for one statement
		return false, err
	}
	written, err := c.Texts(ctx, checksum)
	if err != nil {
		return false, err
	}
	committed, err := c.Texts(ctx, checksum)
	return !slices.Equal(written, committed), err
}
