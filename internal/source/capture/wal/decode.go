package wal

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// decoder turns the messages of pgoutput into the calls of a Listener.
type decoder struct {
	server *server
	to     dblog.Listener
	at     position
	open   *pglogrepl.BeginMessage
	tables []*followed
	// described is the table that was described just before this message. For a row of a partition, that is the
	// partition, though the row comes under its root's number.
	described *pglogrepl.RelationMessage
	change    dblog.Change
	old, new  []dblog.Value
}

// followed is a table that the caller named. Two names can be of one table.
type followed struct {
	named       flow.TableName
	id          uint32 // 0 if there is no such table
	schema      string
	partitioned bool
	layout      *layout
}

func (s *server) newDecoder(
	ctx context.Context, at position, tables []flow.TableName, to dblog.Listener,
) (*decoder, error) {
	const query = `SELECT coalesce(c.oid::BIGINT, 0), coalesce(nspname, $1), (relkind = 'p') IS TRUE
		FROM (SELECT) AS one LEFT JOIN pg_class AS c ON c.oid = ` + tableID + `
		LEFT JOIN pg_namespace AS n ON n.oid = relnamespace`
	d := &decoder{server: s, to: to, at: at}
	for _, named := range tables {
		t := &followed{named: named}
		if err := s.ask(ctx, query, []any{named.Schema, named.Name}, &t.id, &t.schema, &t.partitioned); err != nil {
			return nil, err
		}
		d.tables = append(d.tables, t)
	}
	return d, nil
}

func (d *decoder) decode(ctx context.Context, data []byte) (err error) {
	defer dblog.CatchDamage(&err, &d.at)
	switch pglogrepl.MessageType(data[0]) { // the library would allocate three times for each value
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate:
		return d.row(ctx, binary.BigEndian.Uint32(data[1:]), record.Upsert, string(data[5:]))
	case pglogrepl.MessageTypeDelete:
		return d.row(ctx, binary.BigEndian.Uint32(data[1:]), record.Delete, string(data[5:]))
	case pglogrepl.MessageTypeTruncate: // and here for as many tables as the message claims
		return d.truncate(ctx, data[6:])
	}
	message, err := pglogrepl.Parse(data)
	if err != nil {
		return dblog.Lost("the log after %s cannot be read (%v)", d.at, err)
	}
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		d.open = m
	case *pglogrepl.CommitMessage:
		return d.commit(m.TransactionEndLSN, m.CommitTime)
	case *pglogrepl.RelationMessage:
		return d.describe(ctx, m)
	}
	return nil
}

func (d *decoder) truncate(ctx context.Context, ids []byte) error {
	d.described = nil
	for id := range slices.Chunk(ids, 4) {
		if err := d.row(ctx, binary.BigEndian.Uint32(id), record.Truncate, ""); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) commit(end pglogrepl.LSN, at time.Time) error {
	d.open, d.at.lsn = nil, end
	return d.to.Commit(dblog.Commit{ID: d.at, Position: d.at, Time: at})
}

// describe takes the columns that a table has from here on. The server repeats them whenever its catalog changes.
func (d *decoder) describe(ctx context.Context, m *pglogrepl.RelationMessage) error {
	d.described = m
	for _, t := range d.tables {
		if t.id == m.RelationID {
			l, err := d.layoutOf(ctx, m)
			if err != nil {
				return err
			}
			if !reflect.DeepEqual(t.layout, l) {
				t.layout = l
			}
		} else if t.named.Name == m.RelationName && (t.schema == m.Namespace || t.schema == "") {
			d.to.Refuse(t.named, dblog.Lost("another table has had the name %s", t.named))
		}
	}
	return nil
}

func (d *decoder) layoutOf(ctx context.Context, m *pglogrepl.RelationMessage) (*layout, error) {
	const query = `SELECT coalesce(json_agg(json_build_object('name', name, 'type', format_type(type, modifier),
			'output', (SELECT typoutput FROM pg_type WHERE oid = type)) ORDER BY place), '[]')
		FROM unnest($1::TEXT[], $2::OID[], $3::INT[]) WITH ORDINALITY AS c (name, type, modifier, place)`
	var names []string
	var types, modifiers []int64
	for _, c := range m.Columns {
		names, types = append(names, c.Name), append(types, int64(c.DataType))
		modifiers = append(modifiers, int64(c.TypeModifier))
	}
	if err := d.awaitCommit(ctx); err != nil {
		return nil, err
	}
	var text []byte
	if err := d.server.ask(ctx, query, []any{names, types, modifiers}, &text); err != nil {
		return nil, err
	}
	var columns []column
	err := json.Unmarshal(text, &columns)
	return newLayout(columns), err
}

// awaitCommit lets the catalog show what the open transaction has made. The log has a commit before others see it.
func (d *decoder) awaitCommit(ctx context.Context) error {
	const query = "SELECT EXISTS (SELECT FROM pg_locks WHERE transactionid::TEXT = $1::BIGINT::TEXT AND granted)"
	for {
		var running bool
		if err := d.server.ask(ctx, query, []any{int64(d.open.Xid)}, &running); err != nil || !running {
			return err
		}
		if err := retry.Sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

// checkPartition notices one that came and went between two looks at the catalog, and took its rows with it.
func (d *decoder) checkPartition(ctx context.Context, t *followed, m *pglogrepl.RelationMessage) error {
	const query = "SELECT $1::OID IN (SELECT pg_partition_ancestors($2::OID))"
	var belongs bool
	err := d.server.ask(ctx, query, []any{int64(t.id), int64(m.RelationID)}, &belongs)
	if err == nil && !belongs {
		d.to.Refuse(t.named, dblog.Lost("the log of %s does not tell of the rows that changed when the partition %s "+
			"was detached or dropped", t.named, m.RelationName))
	}
	return err
}

// row takes the tuples of a message: the old one, the new one, both or none. A letter before each says which it is.
func (d *decoder) row(ctx context.Context, id uint32, action record.Action, tuples string) error {
	described := d.described
	d.described = nil
	for _, t := range d.tables {
		if t.id != id {
			continue
		}
		if described != nil && described.RelationID != id {
			if err := d.checkPartition(ctx, t, described); err != nil {
				return err
			}
		}
		d.change = dblog.Change{Table: t.named, Action: action, Shape: &t.layout.Shape}
		if described != nil && described.ReplicaIdentity != 'f' {
			d.change.Identity = identityOf(described)
		}
		for rest := tuples; rest != ""; {
			switch kind := rest[0]; {
			case kind == pglogrepl.UpdateMessageTupleTypeNew:
				d.new, rest = t.layout.appendRow(d.new[:0], rest[1:], dblog.Null, d.change.Old)
				d.change.New = d.new
			// A partitioned table's identity says nothing of what its partitions log.
			case kind == pglogrepl.UpdateMessageTupleTypeOld && !t.partitioned:
				d.old, rest = t.layout.appendRow(d.old[:0], rest[1:], dblog.Null, nil)
				d.change.Old = d.old
			default:
				d.old, rest = t.layout.appendRow(d.old[:0], rest[1:], dblog.Unchanged, nil)
				d.change.Old = d.old
			}
		}
		if !isWhole(&d.change) {
			return dblog.Lost("the log after %s has a row of %s that does not fit its columns", d.at, t.named)
		}
		if err := d.to.Change(&d.change); err != nil {
			return err
		}
	}
	return nil
}

// isWhole reports whether a change has the row that its action needs, and in each row a value for each column.
func isWhole(c *dblog.Change) bool {
	width := len(c.Shape.Columns)
	return (len(c.New) == width || c.Action != record.Upsert) &&
		(len(c.Old) == width || c.Action != record.Delete && c.Old == nil)
}

func identityOf(m *pglogrepl.RelationMessage) []string {
	names := []string{}
	for _, c := range m.Columns {
		if c.Flags&1 != 0 {
			names = append(names, c.Name)
		}
	}
	return names
}

// appendRow reads the tuple at the start of data, and returns what follows it.
// It takes a large value that is left out from the old row, if that has it.
func (l *layout) appendRow(
	row []dblog.Value, data string, null dblog.State, old []dblog.Value,
) (_ []dblog.Value, rest string) {
	rest = data[2:]
	for i := range int(binary.BigEndian.Uint16([]byte(data[:2]))) {
		kind := rest[0]
		rest = rest[1:]
		switch {
		case kind == pglogrepl.TupleDataTypeText:
			end := 4 + binary.BigEndian.Uint32([]byte(rest[:4]))
			row, rest = append(row, l.value(i, rest[4:end])), rest[end:]
		case kind == pglogrepl.TupleDataTypeNull:
			row = append(row, dblog.Value{State: null})
		case old != nil && old[i].State == dblog.Given:
			row = append(row, old[i])
		default:
			row = append(row, dblog.Value{State: dblog.Unchanged})
		}
	}
	return row, rest
}
