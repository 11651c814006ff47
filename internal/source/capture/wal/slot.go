package wal

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pglogrepl"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// slot is a replication slot, which may not exist, and the end of the server's log.
type slot struct {
	end                position
	flushed            pglogrepl.LSN
	exists, ours, lost bool
	confirmed, restart pglogrepl.LSN
	left               int64
}

const slotQuery = `SELECT pg_current_wal_insert_lsn(), pg_current_wal_flush_lsn(),
		('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::BIT(32)::INT, slot_name IS NOT NULL,
		(database = current_database() AND plugin = 'pgoutput') IS TRUE, (wal_status = 'lost') IS TRUE,
		coalesce(confirmed_flush_lsn, '0/0'), coalesce(restart_lsn, '0/0'),
		CASE WHEN safe_wal_size IS NULL THEN -1 ELSE greatest(safe_wal_size, 0) END
	FROM (SELECT) AS one LEFT JOIN pg_replication_slots ON slot_name = $1 WHERE NOT pg_is_in_recovery()`

var errStandby = errors.New("the server is a standby")

func (s *server) slot(ctx context.Context, name string) (t slot, err error) {
	err = s.ask(ctx, slotQuery, []any{name}, &t.end.lsn, &t.flushed, &t.end.timeline, &t.exists, &t.ours, &t.lost,
		&t.confirmed, &t.restart, &t.left)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return t, s.ReadOnly(errStandby)
	case err == nil && t.exists && !t.ours:
		return t, diag.Connection.Errorf("the slot %s belongs to another database or another program", name).
			WithHint("if nothing needs it, run: SELECT pg_drop_replication_slot('%s');", name)
	case err == nil && t.exists && !t.lost && t.confirmed == 0:
		return t, diag.Lock.Errorf("the slot %s is still being made, and waits for open transactions", name).WithRetry()
	}
	return t, err
}

func (s *server) Check(ctx context.Context, name string, from dblog.Position) error {
	_, err := s.slotFrom(ctx, name, from.(position))
	return err
}

// slotFrom makes sure that the slot has all after a position. The server itself would skip a gap without a word.
func (s *server) slotFrom(ctx context.Context, name string, from position) (slot, error) {
	t, err := s.slot(ctx, name)
	switch {
	case err != nil:
		return t, err
	case !t.exists:
		return t, dblog.Lost("the server has no slot %s", name)
	case t.lost:
		return t, dblog.Lost("the server has given up the slot %s, as it does past max_slot_wal_keep_size", name)
	case t.confirmed > from.lsn:
		return t, dblog.Lost("the slot %s begins at %s, and the flow has read only to %s", name, t.confirmed, from.lsn)
	}
	return t, s.checkAncestry(ctx, from, t.end)
}

// keep publishes a table, and then makes the slot: one that is older than its publication fails, or skips changes.
func (s *server) keep(ctx context.Context, name string, t *table) error {
	existing, err := s.slot(ctx, name)
	if err == nil && t.Member == "" {
		err = s.exec(ctx, t.publishing(name))
	}
	if err == nil && existing.lost {
		err = s.exec(ctx, dropSlot, name)
	}
	if err != nil || existing.exists && !existing.lost {
		return err
	}
	failover := ""
	if t.Version >= 17 {
		failover = ", failover => true"
	}
	return s.exec(ctx, "SELECT pg_create_logical_replication_slot($1, 'pgoutput'"+failover+")", name)
}

// sharedPublication serves the flows that have none of their own. An administrator can make it before their name is
// known. Nothing is ever taken out of it, since the flows of several databases may read it.
const sharedPublication = "scd2c"

// publishing is the statement that puts the table in the publication, or in a new one of that name.
func (t *table) publishing(name string) string {
	if t.Publication != nil {
		return fmt.Sprintf("ALTER PUBLICATION %s ADD TABLE %s;", t.Publication.Name, t.Quoted)
	}
	generated := ""
	if t.Version >= 18 {
		generated = ", publish_generated_columns = stored"
	}
	return fmt.Sprintf("CREATE PUBLICATION %s FOR TABLE %s WITH (publish_via_partition_root = true%s);",
		name, t.Quoted, generated)
}

func (s *server) Release(ctx context.Context, name string, upTo dblog.Position) error {
	const advance = `SELECT pg_replication_slot_advance(slot_name, $2) FROM pg_replication_slots
		WHERE slot_name = $1 AND database = current_database() AND wal_status <> 'lost' AND confirmed_flush_lsn < $2`
	return s.exec(ctx, advance, name, upTo.(position).lsn.String())
}

func (s *server) Retention(ctx context.Context, name string, at dblog.Position) (dblog.Retention, error) {
	t, err := s.slot(ctx, name)
	r := dblog.Retention{Behind: max(int64(t.flushed-at.(position).lsn), 0)}
	if t.exists && !t.lost {
		r.Held, r.Left = int64(t.end.lsn-t.restart), t.left
	}
	return r, err
}

const dropSlot = `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
	WHERE slot_name = $1 AND database = current_database()`

// Leave lets another account's publication be. Without a slot it holds no log.
func (s *server) Leave(ctx context.Context, name string, named flow.TableName) error {
	query, args := `SELECT format('ALTER PUBLICATION %I DROP TABLE ONLY %s', pubname, prrelid::REGCLASS)
		FROM pg_publication AS p JOIN pg_publication_rel ON prpubid = p.oid AND prrelid = `+tableID+`
		WHERE pubname = $3`, []any{named.Schema, named.Name, name}
	if named == (flow.TableName{}) {
		if err := s.exec(ctx, dropSlot, name); err != nil {
			return err
		}
		query = "SELECT format('DROP PUBLICATION %I', pubname) FROM pg_publication WHERE pubname = $1"
		args = []any{name}
	}
	var statement string
	err := s.ask(ctx, query+" AND pg_has_role(pubowner, 'USAGE')", args, &statement)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	return s.exec(ctx, statement)
}
