package wal

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

func (s *server) Copy(
	ctx context.Context, name string, named flow.TableName, keys []string, each func(*dblog.Change) error,
) (dblog.Snapshot, error) {
	conn, snapshot, err := s.begin(ctx, name, named, keys)
	if conn != nil {
		defer func() { _ = engine.Release(conn, false) }() // which ends its transaction
	}
	if err != nil {
		return snapshot, s.explain(err)
	}
	t, err := s.describe(ctx, conn, name, named)
	if err != nil {
		return snapshot, s.explain(err)
	}
	// To a snapshot from before it, a rewritten table looks empty.
	if t.Member == "" && name != "" || slices.ContainsFunc(t.Leaves, func(l leaf) bool { return l.Moved }) {
		return snapshot, diag.Connection.Errorf("%s was rewritten or replaced as its copy began", named).WithRetry()
	}
	snapshot.Table, err = t.summary()
	if err := cmp.Or(err, t.check(name, keys)); err != nil {
		return snapshot, err
	}
	return snapshot, conn.Raw(func(raw any) error {
		return s.readRows(ctx, raw.(*stdlib.Conn).Conn().PgConn(), t, named, each)
	})
}

// begin opens a transaction that sees just what was committed before a position, and has locked the table.
func (s *server) begin(
	ctx context.Context, name string, named flow.TableName, keys []string,
) (conn *sql.Conn, at dblog.Snapshot, err error) {
	select {
	case starting <- struct{}{}:
		defer func() { <-starting }()
	case <-ctx.Done():
		return nil, at, ctx.Err()
	}
	t, err := s.inspect(ctx, name, named, keys)
	if err != nil {
		return nil, at, err
	}
	opening := "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; "
	if name == "" { // no log follows
		at.Position = position{}
	} else {
		exporter, err := s.Replication(ctx)
		if err != nil {
			return nil, at, err
		}
		defer hangUp(exporter)
		if err := s.keep(ctx, name, t); err != nil {
			return nil, at, err
		}
		snapshot, moment, err := export(ctx, exporter)
		if err != nil {
			return nil, at, err
		}
		at.Position, opening = moment, opening+"SET TRANSACTION SNAPSHOT '"+snapshot+"'; "
	}
	conn, err = s.Session(ctx)
	if err != nil {
		return nil, at, err
	}
	// The lock cannot come first: an ALTER TABLE would wait for it, the slot for that, and all writers for both.
	_, err = conn.ExecContext(ctx, opening+"LOCK TABLE "+t.Quoted+" IN ACCESS SHARE MODE")
	if err == nil {
		err = conn.QueryRowContext(ctx, "SELECT now()").Scan(&at.Time)
	}
	return conn, at, err
}

// export names a snapshot, which lasts until the connection is next used. It waits for all open writers.
func export(ctx context.Context, conn *pgconn.PgConn) (snapshot string, at position, err error) {
	system, err := pglogrepl.IdentifySystem(ctx, conn)
	if err != nil {
		return "", at, err
	}
	made, err := pglogrepl.CreateReplicationSlot(ctx, conn, "scd2c_copy_"+strings.ToLower(rand.Text()), "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Temporary: true, SnapshotAction: "EXPORT_SNAPSHOT"})
	if err != nil {
		return "", at, err
	}
	lsn, err := pglogrepl.ParseLSN(made.ConsistentPoint)
	return made.SnapshotName, position{lsn, system.Timeline}, err
}

func (s *server) readRows(
	ctx context.Context, conn *pgconn.PgConn, t *table, named flow.TableName, each func(*dblog.Change) error,
) error {
	l := newLayout(t.sent())
	var names []string
	for _, c := range l.Columns {
		names = append(names, pgx.Identifier{c.Name}.Sanitize())
	}
	change := dblog.Change{Table: named, Action: record.Upsert, Shape: &l.Shape, New: make([]dblog.Value, len(names))}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows := conn.ExecParams(ctx, "SELECT "+strings.Join(names, ", ")+" FROM "+t.Quoted, nil, nil, nil, nil)
	for rows.NextRow() {
		clear(change.New)
		for i, output := range rows.Values() {
			if output != nil {
				change.New[i] = l.value(i, string(output))
			}
		}
		if err := each(&change); err != nil {
			cancel()
			_, _ = rows.Close() // err says more
			return err
		}
	}
	_, err := rows.Close()
	return s.explain(err)
}
