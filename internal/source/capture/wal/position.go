package wal

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// position has the transactions whose commit records start before lsn.
type position struct {
	lsn pglogrepl.LSN
	// timeline is that of the server that was read. A promoted replica gives the places that it lacks to other records.
	timeline int32
}

func (p position) String() string { return fmt.Sprintf("%s@%d", p.lsn, p.timeline) }

func (p position) Has(other dblog.Position) bool { return p.lsn >= other.(position).lsn }

func (p position) Earliest(other dblog.Position) dblog.Position {
	if p.Has(other) {
		return other
	}
	return p
}

func (p position) Latest(other dblog.Position) dblog.Position {
	if p.Has(other) {
		return p
	}
	return other
}

func (*server) Parse(text string) (dblog.Position, error) {
	var high, low uint32
	var timeline int32
	if _, err := fmt.Sscanf(text, "%X/%X@%d", &high, &low, &timeline); err != nil {
		return nil, dblog.Lost("%q is no position in a log of PostgreSQL", text)
	}
	return position{pglogrepl.LSN(high)<<32 | pglogrepl.LSN(low), timeline}, nil
}

// End counts the commits that are not yet on disk, as with synchronous_commit off. The server sends only what is,
// so an empty transaction has it write out the rest.
func (s *server) End(ctx context.Context) (dblog.Position, error) {
	now, err := s.slot(ctx, "")
	if err == nil && now.flushed < now.end.lsn {
		err = s.exec(ctx, "SELECT pg_current_xact_id()")
	}
	return now.end, err
}

// checkAncestry refuses a position that the server's own log does not pass through.
func (s *server) checkAncestry(ctx context.Context, from, end position) error {
	shared := end.lsn
	if from.timeline != end.timeline {
		history, err := s.history(ctx, end.timeline)
		if err != nil {
			return err
		}
		shared = 0
		for line := range strings.Lines(history) {
			if fields := strings.Fields(line); len(fields) > 1 && fields[0] == fmt.Sprint(from.timeline) {
				shared, err = pglogrepl.ParseLSN(fields[1])
			}
		}
		if err != nil {
			return diag.Internal.Wrap(err)
		}
	}
	if from.lsn > shared {
		return dblog.Lost("a failover or a restore has undone some of the log that was read, up to %s", from)
	}
	return nil
}

// history has a line for each earlier timeline, with the place where the server left it.
func (s *server) history(ctx context.Context, timeline int32) (string, error) {
	if timeline == 1 {
		return "", nil
	}
	conn, err := s.Replication(ctx)
	if err != nil {
		return "", err
	}
	defer hangUp(conn)
	file, err := pglogrepl.TimelineHistory(ctx, conn, timeline)
	return string(file.Content), s.explain(err)
}
