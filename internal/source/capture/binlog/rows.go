package binlog

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// table is what a reader knows of one that it captures.
type table struct {
	session *session
	name    flow.TableName
	schema  string
	known   map[string]knownColumn // by names in small letters: from the catalog, and then from statements
	dropped []string

	layout   []byte // the last table map, from which the rest is made
	fields   []field
	shape    *dblog.Shape
	primary  []string
	old, new []dblog.Value
}

type knownColumn struct {
	sqlType
	nullable bool
}

func (c *session) newTable(ctx context.Context, name flow.TableName) (*table, error) {
	t := &table{session: c, name: name, schema: c.schema(name), known: map[string]knownColumn{}}
	columns, err := c.columns(ctx, name)
	for _, column := range columns {
		t.learn(strings.ToLower(column.Name), column.sqlType(), column.Nullable)
	}
	return t, err
}

func (t *table) learn(name string, as sqlType, nullable bool) {
	t.known[name], t.layout = knownColumn{as, nullable}, nil
}

func (t *table) is(schema, name string) bool {
	return t.session.sameName(name, t.name.Name) && t.session.sameName(schema, t.schema)
}

const tableIDSize = 6

func tableID(raw []byte) uint64 { return mysql.FixedLengthInt(raw[headerSize:][:tableIDSize]) }

// hiddenColumn matches what a server adds for an index on an expression or on a long text.
var hiddenColumn = regexp.MustCompile(`^(!hidden!|DB_ROW_HASH_\d+$)`)

// tableMap reads the names by itself, so that other tables cost little, and need not have types that the library knows.
func (r *reader) tableMap(ctx context.Context, p *replication.BinlogParser, raw []byte) error {
	names := raw[headerSize+tableIDSize+2:]
	schema, rest := names[1:1+int(names[0])], names[2+int(names[0]):]
	var tables []*table
	for _, t := range r.tables {
		if t.is(string(schema), string(rest[1:1+int(rest[0])])) {
			tables = append(tables, t)
		}
	}
	r.mapped[tableID(raw)] = tables
	if tables == nil {
		return nil
	}
	parsed, err := r.parse(p, raw)
	if err != nil {
		return err
	}
	e := parsed.Event.(*replication.TableMapEvent)
	layout := names
	if p == r.parser {
		layout = names[:len(names)-r.checksumSize]
	}
	for _, t := range tables {
		if !bytes.Equal(layout, t.layout) {
			if err := r.reshape(ctx, t, e); err != nil {
				return err
			}
			t.layout = layout
		}
	}
	e.SignednessBitmap = nil // the library would make a map of it for each row
	return nil
}

func (r *reader) reshape(ctx context.Context, t *table, e *replication.TableMapEvent) error {
	t.fields, t.primary = nil, []string{}
	var columns []value.Column
	for _, f := range r.fieldsOf(e) {
		if slices.Contains(e.PrimaryKey, uint64(f.index)) {
			t.primary = append(t.primary, f.column)
		}
		known, isKnown := t.known[strings.ToLower(f.column)]
		if !isKnown && hiddenColumn.MatchString(f.column) {
			continue
		}
		f.refine(known.sqlType)
		for i, label := range f.labels {
			decoded, err := f.charset.decode(ctx, label)
			if err != nil {
				return err
			}
			f.labels[i] = decoded
		}
		t.fields, columns = append(t.fields, f), append(columns, value.Column{Name: f.column, Type: f.held()})
	}
	if t.shape == nil || !slices.Equal(columns, t.shape.Columns) {
		t.shape = &dblog.Shape{Columns: columns}
	}
	return nil
}

func (r *reader) rows(ctx context.Context, p *replication.BinlogParser, raw []byte) error {
	tables := r.mapped[tableID(raw)]
	if tables == nil {
		return nil
	}
	parsed, err := r.parse(p, raw)
	if err != nil {
		return err
	}
	for _, t := range tables {
		if !slices.Contains(r.touched, t) {
			r.touched = append(r.touched, t)
		}
		e := parsed.Event.(*replication.RowsEvent)
		if fault := t.lacks(e); fault != "" {
			r.refuse([]*table{t}, fault)
		} else if err := t.give(ctx, e, r.to); err != nil {
			return err
		}
	}
	return nil
}

// lacks says what an event leaves out. A session keeps the settings that it began with, and may change some.
func (t *table) lacks(e *replication.RowsEvent) string {
	if t.fields == nil {
		return "its rows were logged without binlog_row_metadata = FULL"
	}
	for i, row := range e.Rows {
		for _, f := range t.fields {
			if slices.Contains(e.SkippedColumns[i], f.index) {
				return "a session logged its rows without binlog_row_image = FULL"
			} else if _, isPartial := row[f.index].(*replication.JsonDiff); isPartial {
				return "a session with binlog_row_value_options = PARTIAL_JSON logged only a part of a value"
			}
		}
	}
	return ""
}

func (t *table) give(ctx context.Context, e *replication.RowsEvent, to dblog.Listener) (err error) {
	change := dblog.Change{Table: t.name, Action: record.Upsert, Shape: t.shape, PrimaryKey: t.primary}
	kind := e.Type()
	if kind == replication.EnumRowsEventTypeDelete {
		change.Action = record.Delete
	}
	for rows := e.Rows; len(rows) > 0 && err == nil; {
		if kind != replication.EnumRowsEventTypeInsert {
			t.old, err = t.values(ctx, t.old[:0], rows[0])
			change.Old, rows = t.old, rows[1:]
		}
		if kind != replication.EnumRowsEventTypeDelete && err == nil {
			t.new, err = t.values(ctx, t.new[:0], rows[0])
			change.New, rows = t.new, rows[1:]
		}
		if err == nil {
			err = to.Change(&change)
		}
	}
	return err
}

func (t *table) values(ctx context.Context, values []dblog.Value, row []any) (_ []dblog.Value, err error) {
	for i := 0; i < len(t.fields) && err == nil; i++ {
		var v dblog.Value
		if f := &t.fields[i]; row[f.index] != nil {
			v.State = dblog.Given
			v.Text, err = f.text(ctx, row[f.index])
		}
		values = append(values, v)
	}
	return values, err
}
