// Package binlog reads the binary log of MySQL and MariaDB, for package capture.
//
// The log names each row's columns, so no history of the schema is kept. All else that is done to a table comes as the
// text of a statement, which judge.go lets pass only if it leaves the rows as they are.
package binlog

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/engine/mysql"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

type server struct {
	engine.Driver
	config *driver.Config
}

// Open checks a server's URL. It does not connect.
func Open(address string) (dblog.Server, error) {
	config, _, err := mysql.ParseURL(address, "")
	if err != nil {
		return nil, err
	}
	d, err := mysql.Open(address, engine.Options{})
	return &server{d, config}, err
}

// session is a connection for queries.
type session struct {
	*server
	*engine.Link
	isMariaDB bool
	settings  map[string]string
}

// sessionSettings leave nothing to the server's defaults that would change, cut or end an answer.
const sessionSettings = "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', autocommit = 1, " +
	"sql_select_limit = 18446744073709551615, wait_timeout = 31536000, " + patience

func (s *server) with(ctx context.Context, f func(*session) error) error {
	link, err := s.Connect(ctx)
	if err != nil {
		return err
	}
	c := &session{server: s, Link: link, isMariaDB: link.Dialect.Name() == "mariadb"}
	if link.Dialect.Name() == "tidb" {
		err = diag.Spec.Errorf("%s is TiDB, which has no binlog to capture", s.Name()).
			WithHint("read TiCDC's messages from Kafka, or the table with source.cursor or source.snapshots")
	} else {
		_, err = c.query(ctx, sessionSettings+c.pick(", max_execution_time = 0", ", max_statement_time = 0"))
	}
	if err == nil {
		err = f(c)
	}
	return cmp.Or(err, engine.Release(link.Conn, err == nil))
}

// explain gives a failure of the server or of the network its kind.
func (c *session) explain(ctx context.Context, err error) error {
	if _, answered := errors.AsType[*driver.MySQLError](err); answered {
		return c.Explain(err)
	} else if err != nil {
		return cmp.Or(ctx.Err(), engine.Lost(err))
	}
	return nil
}

// each runs a statement. A row is valid only during the call.
func (c *session) each(ctx context.Context, query string, f func([]sql.RawBytes) error) error {
	rows, err := c.Conn.QueryContext(ctx, query)
	if err != nil {
		return c.explain(ctx, err)
	}
	defer func() { _ = rows.Close() }() // Err reports what matters
	names, _ := rows.Columns()
	row, targets := make([]sql.RawBytes, len(names)), make([]any, len(names))
	for i := range row {
		targets[i] = &row[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return c.explain(ctx, err)
		}
		if err := f(row); err != nil {
			return err
		}
	}
	return c.explain(ctx, rows.Err())
}

// query returns the rows of the last statement, with NULL as "".
func (c *session) query(ctx context.Context, statements ...string) (rows [][]string, err error) {
	for i := 0; i < len(statements) && err == nil; i++ {
		rows = nil
		err = c.each(ctx, statements[i], func(cells []sql.RawBytes) error {
			row := make([]string, len(cells))
			for i, cell := range cells {
				row[i] = string(cell)
			}
			rows = append(rows, row)
			return nil
		})
	}
	return rows, err
}

// text returns the first cell of a query.
func (c *session) text(ctx context.Context, query string) (string, error) {
	rows, err := c.query(ctx, query)
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}

// pairs returns the first two columns of a query as a map.
func (c *session) pairs(ctx context.Context, query string) (map[string]string, error) {
	rows, err := c.query(ctx, query)
	pairs := map[string]string{}
	for _, row := range rows {
		pairs[strings.ToLower(row[0])] = row[1]
	}
	return pairs, err
}

func (c *session) pick(mysql, mariaDB string) string {
	if c.isMariaDB {
		return mariaDB
	}
	return mysql
}

// code is the number of a server's error, or 0.
func code(err error) uint16 {
	if answer, answered := errors.AsType[*driver.MySQLError](err); answered {
		return answer.Number
	}
	return 0
}

// The server's errors that are told from others.
const (
	errUnknownColumn = 1054
	errSyntax        = 1064
	errTableDenied   = 1142
	errDenied        = 1227
	errLogIsGone     = 1236
	errTableChanged  = 1412
)

// ID changes with a failover, since a group of servers has no name. Check tells its logs from all others.
func (s *server) ID(ctx context.Context) (id string, err error) {
	err = s.with(ctx, func(c *session) error {
		id, err = c.text(ctx, "SELECT CONCAT_WS('/', "+
			c.pick("@@server_uuid", "@@hostname, @@port, @@server_id")+", DATABASE())")
		return err
	})
	return id, err
}

func (s *server) End(ctx context.Context) (end dblog.Position, err error) {
	err = s.with(ctx, func(c *session) error {
		end, err = c.end(ctx)
		return err
	})
	return end, err
}

func (c *session) end(ctx context.Context) (position, error) {
	text, err := c.text(ctx, c.pick("SELECT @@global.gtid_executed", "SELECT @@global.gtid_binlog_pos"))
	if err != nil {
		return nil, err
	}
	return parsePosition(text)
}

func (s *server) Check(ctx context.Context, _ string, from dblog.Position) error {
	return s.with(ctx, func(c *session) error {
		if err := c.checkHas(ctx, from); err != nil {
			return err
		}
		return c.dump(ctx, from.(position), false, func([]byte) error { return errEnough })
	})
}

// checkHas refuses a position with transactions that the server lacks, which a dump would take in silence.
// It waits for commits under way, since MySQL sends a transaction before it counts it as executed.
func (c *session) checkHas(ctx context.Context, from dblog.Position) error {
	for pause := time.Millisecond; ; pause *= 2 {
		committing, err := c.text(ctx, c.pick("SELECT @@global.gtid_owned", "SELECT ''"))
		if err != nil {
			return err
		}
		end, err := c.end(ctx)
		if err != nil || end.Has(from) {
			return err
		} else if committing == "" || pause > 10*time.Second {
			return dblog.Lost("%s lacks transactions that the history has, as another server or a replica that is "+
				"behind would: its log ends at %s, and the history at %s", c.Name(), end, from)
		}
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (s *server) Retention(ctx context.Context, _ string, at dblog.Position) (dblog.Retention, error) {
	kept := dblog.Retention{Behind: -1, Left: -1}
	err := s.with(ctx, func(c *session) error {
		if err := c.readSettings(ctx); err != nil {
			return err
		}
		if c.settings["binlog_expire_logs_auto_purge"] != "OFF" {
			seconds, _ := strconv.Atoi(c.settings["binlog_expire_logs_seconds"])
			kept.Expires = time.Duration(seconds) * time.Second
		}
		end, err := c.end(ctx)
		if err == nil && at != nil && at.Has(end) {
			kept.Behind = 0
		}
		return err
	})
	return kept, err
}

func (*server) KeepsLog() bool { return false }

func (*server) Release(context.Context, string, dblog.Position) error { return nil }
func (*server) Leave(context.Context, string, flow.TableName) error   { return nil }

func (*server) Parse(text string) (dblog.Position, error) { return parsePosition(text) }
