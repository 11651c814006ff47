package wal

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

const (
	reportEvery = time.Second
	// longestSilence is how long a server may leave reports unanswered, as it does while it sorts a large transaction.
	longestSilence = 5 * time.Minute
	longestGoodbye = 2 * time.Second
)

func (s *server) Stream(
	ctx context.Context, name string, from dblog.Position, tables []flow.TableName, to dblog.Listener,
) error {
	start := from.(position)
	conn, err := s.Replication(ctx)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	system, err := pglogrepl.IdentifySystem(ctx, conn)
	if err != nil {
		return s.explain(err)
	}
	var publication string
	const query = "SELECT coalesce((SELECT pubname::TEXT FROM pg_publication WHERE pubname = $1), $2)"
	if err := s.ask(ctx, query, []any{name, sharedPublication}, &publication); err != nil {
		return err
	}
	err = pglogrepl.StartReplication(ctx, conn, name, start.lsn, pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", "publication_names '" + publication + "'"},
	})
	held, gap := s.slotFrom(ctx, name, start) // only now can no other reader move it
	if err := cmp.Or(gap, s.explain(err)); err != nil {
		return err
	}
	d, err := s.newDecoder(ctx, position{start.lsn, system.Timeline}, tables, to)
	if err != nil {
		return err
	}
	r := &reporter{conn: conn.Conn(), to: to, confirmed: held.confirmed}
	ctx, cancel := context.WithCancel(ctx)
	var reporting sync.WaitGroup
	reporting.Go(func() { r.run(ctx) })
	defer func() {
		cancel()
		reporting.Wait()
		r.report(false)
	}()
	for {
		_ = r.conn.SetReadDeadline(time.Now().Add(longestSilence)) // the read fails too, if this does
		if err := ctx.Err(); err != nil {
			return err
		}
		message, err := conn.ReceiveMessage(context.Background()) // to watch ctx for each message is slow
		if err != nil {
			return cmp.Or(ctx.Err(), s.explain(err))
		}
		if err := d.receive(ctx, message, r); err != nil {
			return err
		}
	}
}

func (d *decoder) receive(ctx context.Context, message pgproto3.BackendMessage, r *reporter) error {
	switch m := message.(type) {
	case *pgproto3.ErrorResponse:
		return d.server.explain(pgconn.ErrorResponseToPgError(m))
	case *pgproto3.CopyDone, *pgproto3.CommandComplete: // the server is stopping
		return engine.Lost(io.EOF)
	case *pgproto3.CopyData:
		if m.Data[0] == pglogrepl.XLogDataByteID {
			data, err := pglogrepl.ParseXLogData(m.Data[1:])
			if err != nil {
				return err
			}
			return d.decode(ctx, data.WALData)
		}
		alive, err := pglogrepl.ParsePrimaryKeepaliveMessage(m.Data[1:])
		if err != nil {
			return err
		}
		r.received.Store(uint64(alive.ServerWALEnd))
		if alive.ReplyRequested {
			r.report(false)
		}
		if d.open == nil && alive.ServerWALEnd > d.at.lsn {
			return d.commit(alive.ServerWALEnd, alive.ServerTime)
		}
	}
	return nil
}

// reporter tells the server how far it may drop its log, and that the reader is alive. It writes past the driver,
// whose connection is busy with reading.
type reporter struct {
	conn      net.Conn
	to        dblog.Listener
	confirmed pglogrepl.LSN // the slot's place at the start
	received  atomic.Uint64
}

// run ends the read that is waiting, once ctx has ended.
func (r *reporter) run(ctx context.Context) {

	ticker := time.NewTicker(reportEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			r.report(true)
		case <-ctx.Done():
			_ = r.conn.SetReadDeadline(time.Now())
			return
		}
	}
}

// report ends with a message that releases nothing. A server that is shutting down waits until its last position is
// released, or else, if none is, until it is received. So a flow that lags does not keep the source from stopping.
func (r *reporter) report(wantsReply bool) {
	var messages []byte
	if released, has := r.to.Released().(position); has && released.lsn >= r.confirmed {
		messages = appendStatus(messages, uint64(released.lsn), uint64(released.lsn), false)
	}
	_ = r.conn.SetWriteDeadline(time.Now().Add(longestGoodbye))
	_, _ = r.conn.Write(appendStatus(messages, r.received.Load(), 0, wantsReply)) // the next read fails too
}

// appendStatus does without pglogrepl, which would release all that is received.
func appendStatus(dst []byte, received, released uint64, wantsReply bool) []byte {
	const epoch = 946684800e6 // the year 2000, in microseconds
	status := []byte{pglogrepl.StandbyStatusUpdateByteID}
	for _, field := range []uint64{received, released, released, uint64(time.Now().UnixMicro() - epoch)} {
		status = binary.BigEndian.AppendUint64(status, field)
	}
	status = append(status, 0)
	if wantsReply {
		status[len(status)-1] = 1
	}
	dst, _ = (&pgproto3.CopyData{Data: status}).Encode(dst) // it fails only for a gigabyte
	return dst
}

// hangUp waits for the server to end the session, so that it has read the last report, and its slot is free.
func hangUp(conn *pgconn.PgConn) {
	socket := conn.Conn()
	_ = socket.SetDeadline(time.Now().Add(longestGoodbye))
	goodbye, _ := (&pgproto3.Terminate{}).Encode(nil)
	if _, err := socket.Write(goodbye); err == nil {
		_, _ = io.Copy(io.Discard, socket)
	}
	_ = conn.Close(context.Background())
}
