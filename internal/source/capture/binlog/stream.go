package binlog

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// reader turns events into calls of a Listener.
type reader struct {
	*session
	to       dblog.Listener
	tables   []*table
	charsets *charsets
	// The events in a compressed transaction have no checksums, and so a parser of their own.
	parser, inner *replication.BinlogParser
	unzip         *zstd.Decoder
	checksumSize  int
	at            position

	// Of the open transaction:
	id      position
	time    time.Time
	several bool // it has more than one statement, and an event that ends it
	mapped  map[uint64][]*table
	touched []*table
}

func (s *server) Stream(ctx context.Context, _ string, from dblog.Position, tables []flow.TableName,
	to dblog.Listener,
) error {
	return s.with(ctx, func(c *session) error {
		if err := c.checkHas(ctx, from); err != nil {
			return err
		}
		return c.read(ctx, from.(position), tables, true, to)
	})
}

func (c *session) read(ctx context.Context, from position, names []flow.TableName, follows bool,
	to dblog.Listener,
) (err error) {
	r := &reader{session: c, to: to, at: from, parser: c.newParser(), inner: c.newParser(),
		mapped: map[uint64][]*table{}}
	if err := c.readSettings(ctx); err != nil {
		return err
	}
	for _, name := range names {
		t, err := c.newTable(ctx, name)
		if err != nil {
			return err
		}
		r.tables = append(r.tables, t)
	}
	r.charsets, err = c.newCharsets(ctx)
	if err != nil {
		return err
	}
	r.unzip, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)) // which starts nothing that needs closing
	if err != nil {
		return err
	}
	return c.dump(ctx, from, follows, func(event []byte) error { return r.receive(ctx, event) })
}

func (c *session) newParser() *replication.BinlogParser {
	p := replication.NewBinlogParser()
	p.SetFlavor(c.pick(mysql.MySQLFlavor, mysql.MariaDBFlavor))
	p.SetTimestampStringLocation(time.UTC)
	p.SetRenderJSONAsMySQLText(true)
	return p
}

// Where things are in an event.
const (
	typeAt     = 4
	sizeAt     = 9
	headerSize = replication.EventHeaderSize
)

// parse keeps the bytes of an event, which hold rows, out of the error.
func (r *reader) parse(p *replication.BinlogParser, raw []byte) (*replication.BinlogEvent, error) {
	e, err := p.Parse(raw)
	if err != nil {
		return nil, dblog.Lost("a %s in the binlog after %s cannot be read", replication.EventType(raw[typeAt]), r.at)
	}
	return e, nil
}

// receive checks the sum of an event that is skipped too, since damage may be what makes it look like another table's.
func (r *reader) receive(ctx context.Context, raw []byte) (err error) {
	defer dblog.CatchDamage(&err, &r.at)
	switch replication.EventType(raw[typeAt]) {
	case replication.FORMAT_DESCRIPTION_EVENT, replication.ROTATE_EVENT, replication.HEARTBEAT_EVENT,
		replication.HEARTBEAT_LOG_EVENT_V2: // these can come between two files, of which only one has sums
	default:
		end := len(raw) - r.checksumSize
		if end < len(raw) && crc32.ChecksumIEEE(raw[:end]) != binary.LittleEndian.Uint32(raw[end:]) {
			return dblog.Lost("an event in the binlog after %s fails its checksum", r.at)
		}
	}
	return r.event(ctx, r.parser, raw)
}

func (r *reader) event(ctx context.Context, p *replication.BinlogParser, raw []byte) error {
	switch replication.EventType(raw[typeAt]) {
	case replication.TABLE_MAP_EVENT:
		return r.tableMap(ctx, p, raw)
	case replication.WRITE_ROWS_EVENTv1, replication.UPDATE_ROWS_EVENTv1, replication.DELETE_ROWS_EVENTv1,
		replication.WRITE_ROWS_EVENTv2, replication.UPDATE_ROWS_EVENTv2, replication.DELETE_ROWS_EVENTv2,
		replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1, replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1,
		replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1, replication.PARTIAL_UPDATE_ROWS_EVENT:
		return r.rows(ctx, p, raw)
	case replication.TRANSACTION_PAYLOAD_EVENT:
		return r.payload(ctx, raw[headerSize:])
	case replication.XID_EVENT:
		return r.commit()
	case replication.XA_PREPARE_LOG_EVENT:
		if onePhase := raw[headerSize] != 0; !onePhase {
			r.refuse(r.touched, "an XA transaction wrote to it, and the log has its rows before their outcome")
		}
		return r.commit()
	case replication.INCIDENT_EVENT:
		r.refuse(r.tables, "the server notes that it failed to log some changes")
		if r.several {
			return nil
		}
		return r.commit()
	case replication.EXECUTE_LOAD_QUERY_EVENT: // a query, with more fields after a query's own
		var e replication.QueryEvent
		const own, more = 13, 13
		err := e.Decode(slices.Delete(raw[headerSize:], own, own+more))
		return errors.Join(err, r.query(&e))
	case replication.FORMAT_DESCRIPTION_EVENT:
		unchecked := bytes.Clone(raw)
		unchecked[len(raw)-replication.BinlogChecksumLength-1] = byte(replication.BINLOG_CHECKSUM_ALG_OFF)
		if _, err := r.parse(r.inner, unchecked); err != nil {
			return err
		}
	case replication.QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT, replication.GTID_EVENT,
		replication.GTID_TAGGED_LOG_EVENT, replication.MARIADB_GTID_EVENT:
	case replication.ANONYMOUS_GTID_EVENT:
		return dblog.Lost("the binlog after %s has a transaction without a GTID", r.at)
	default:
		return nil
	}
	parsed, err := r.parse(p, raw)
	if err != nil {
		return err
	}
	switch e := parsed.Event.(type) {
	case *replication.FormatDescriptionEvent:
		r.checksumSize = 0
		if e.ChecksumAlgorithm == replication.BINLOG_CHECKSUM_ALG_CRC32 {
			r.checksumSize = replication.BinlogChecksumLength
		}
	case *replication.QueryEvent:
		return r.query(e)
	case *replication.GTIDEvent:
		return r.begin(spanOf(e), e.OriginalCommitTime(), false)
	case *replication.GtidTaggedLogEvent:
		return r.begin(spanOf(&e.GTIDEvent), e.OriginalCommitTime(), false)
	case *replication.MariadbGTIDEvent:
		domain, writer := strconv.Itoa(int(e.GTID.DomainID)), strconv.Itoa(int(e.GTID.ServerID))
		id := span{domain, 1, e.GTID.SequenceNumber, writer}
		return r.begin(id, time.Unix(int64(parsed.Header.Timestamp), 0), !e.IsStandalone())
	}
	return nil
}

func spanOf(e *replication.GTIDEvent) span {
	origin := uuidText(e.SID)
	if tag := e.Tag.String(); tag != "" {
		origin += ":" + tag
	}
	return span{origin: origin, first: uint64(e.GNO), last: uint64(e.GNO)}
}

func (r *reader) begin(id span, at time.Time, several bool) error {
	if r.id != nil {
		return dblog.Lost("the transaction %s has no end in the binlog", r.id)
	}
	r.id, r.time, r.several = position{id}, at, several
	if r.at.Has(r.id) {
		return dblog.Lost("the binlog has %s after %s, as when two servers write in one domain without "+
			"gtid_strict_mode", r.id, r.at)
	}
	return nil
}

func (r *reader) commit() error {
	if r.id == nil {
		return nil
	}
	r.at = r.at.with(r.id...)
	commit := dblog.Commit{ID: r.id, Position: r.at, Time: r.time}
	r.id, r.several, r.touched = nil, false, r.touched[:0]
	clear(r.mapped)
	return r.to.Commit(commit)
}

func (r *reader) refuse(tables []*table, fault string) {
	for _, t := range tables {
		r.to.Refuse(t.name, dblog.Lost("the binlog does not tell what became of %s at %s: %s", t.name, r.id, fault))
	}
}

func (r *reader) query(e *replication.QueryEvent) error {
	if string(e.Query) == "BEGIN" { // which each transaction of MySQL has
		r.several = true
		return nil
	}
	s := readStatement(e)
	switch {
	case s.starts("BEGIN", "XA START"):
		r.several = true
	case s.skip("SAVEPOINT"):
		r.to.Savepoint(strings.ToLower(s.next().text))
	case s.skip("ROLLBACK TO"):
		return r.to.RollbackTo(strings.ToLower(s.next().text))
	case s.starts("ROLLBACK"):
		return errors.Join(r.to.RollbackTo(""), r.commit())
	case s.starts("COMMIT", "XA COMMIT", "XA ROLLBACK"):
		return r.commit()
	}
	for _, t := range r.tables {
		if fault, truncates := t.judge(s); fault != "" {
			r.refuse([]*table{t}, fault)
		} else if truncates {
			if err := r.to.Change(&dblog.Change{Table: t.name, Action: record.Truncate}); err != nil {
				return err
			}
		}
	}
	if r.several {
		return nil
	}
	return r.commit()
}

// payload unpacks a transaction one event at a time, since all of it may not fit in memory.
func (r *reader) payload(ctx context.Context, body []byte) error {
	var size uint64
	for ; body[0] != replication.OTW_PAYLOAD_HEADER_END_MARK; body = body[2+int(body[1]):] {
		if body[0] == replication.OTW_PAYLOAD_SIZE_FIELD {
			size, _, _ = mysql.LengthEncodedInt(body[2:])
		}
	}
	err := r.unzip.Reset(bytes.NewReader(body[1 : 1+size]))
	for header := make([]byte, headerSize); err == nil; {
		if _, err := io.ReadFull(r.unzip, header); err == io.EOF {
			return nil
		} else if err != nil {
			break
		}
		raw, size := bytes.NewBuffer(slices.Clone(header)), int64(binary.LittleEndian.Uint32(header[sizeAt:]))
		if _, err := io.CopyN(raw, r.unzip, size-headerSize); err != nil { // which takes no memory for a false size
			break
		}
		if err := r.event(ctx, r.inner, raw.Bytes()); err != nil {
			return err
		}
	}
	return dblog.Lost("the compressed transaction %s cannot be unpacked", r.id)
}
