// Package wal reads the log of PostgreSQL, by logical replication with pgoutput.
//
// The flows that share a name have one publication and one permanent slot. A copy takes its moment from a temporary
// slot of its own, so a table can join while others are being read.
//
//   - table.go reads the catalog, refusals.go says what cannot be followed, and state.go what the log has missed.
//   - slot.go keeps the slot and the publication, and position.go has the places in the log.
//   - copy.go and stream.go give rows, decode.go reads those of the log, and values.go spells them alike.
package wal

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/engine/postgres"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// settings overrule the account's own, by which the server would spell values, hide rows, or end a long copy.
var settings = map[string]string{
	"client_encoding": "UTF8", "timezone": "UTC", "datestyle": "ISO", "intervalstyle": "postgres",
	"extra_float_digits": "1", "bytea_output": "hex", "row_security": "off", "jit": "off",
	"statement_timeout": "0", "idle_in_transaction_session_timeout": "0",
}

type server struct{ *postgres.Source }

// starting has the copies of a process start one at a time, so that one spare slot serves any number.
var starting = make(chan struct{}, 1)

func (*server) KeepsLog() bool { return true }

// Open checks a server's URL. It does not connect.
func Open(address string) (dblog.Server, error) {
	source, err := postgres.OpenSource(address, settings)
	if err != nil {
		return nil, err
	}
	return &server{Source: source}, nil
}

func (s *server) ID(ctx context.Context) (id string, err error) {
	const query = `SELECT 'postgres ' || system_identifier || ' ' || oid
		FROM pg_control_system(), pg_database WHERE datname = current_database()`
	err = s.ask(ctx, query, nil, &id)
	return id, err
}

// with runs f on a connection of the pool.
func (s *server) with(ctx context.Context, f func(*sql.Conn) error) error {
	conn, err := s.Session(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }() // it only goes back to the pool
	return s.explain(f(conn))
}

// ask runs a query that has one row.
func (s *server) ask(ctx context.Context, query string, args []any, into ...any) error {
	return s.with(ctx, func(c *sql.Conn) error { return c.QueryRowContext(ctx, query, args...).Scan(into...) })
}

func (s *server) exec(ctx context.Context, statement string, args ...any) error {
	return s.with(ctx, func(c *sql.Conn) error {
		_, err := c.ExecContext(ctx, statement, args...)
		return err
	})
}

func (s *server) explain(err error) error {
	answer, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case !answered:
	case answer.Code == "55006":
		return diag.Lock.Errorf("%w", err).WithRetry().
			WithHint("flows that share a slot are read by one process at a time; run their folder")
	case answer.Code == "42710", answer.Code == "23505": // another process has just made the slot or the publication
		return diag.Lock.Errorf("%w", err).WithRetry()
	case answer.Code == "53400":
		return diag.Connection.Errorf("%w", err).
			WithHint("a copy needs one slot beside the permanent one; raise max_replication_slots, or drop a slot")
	case answer.Code == "42704" && answer.Where != "": // while decoding
		return dblog.Lost("the publication was not there when a change was made")
	}
	return s.Explain(err)
}
