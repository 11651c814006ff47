package format

import (
	"context"
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/value"
)

// Read calls each with every row of src, in order. It stops at each's first error, and returns it unchanged.
// An error may come after some rows; the caller must then discard all the rows of src.
func Read(ctx context.Context, src Source, cfg Config, each func(*Row) error) error {
	r := &reader{
		ctx: ctx, src: src, cfg: &cfg, each: each,
		binder:    newBinder(&cfg),
		converter: convert.New(&cfg),
		filledAt:  make([]int64, len(cfg.Columns)),
		row:       Row{Values: make([]value.Value, len(cfg.Columns))},
	}
	r.row.Record = func() string { return r.current.Original() }
	r.row.Context = r.context
	if err := Decode(src, &cfg, r); err != nil {
		return err
	}
	if err := r.converter.CheckNumbers(src, true); err != nil {
		return err
	}
	r.warnOfAbsent()
	return ctx.Err()
}

// reader is the record.Consumer that turns records into rows.
type reader struct {
	ctx  context.Context
	src  Source
	cfg  *Config
	each func(*Row) error

	binder    *binder
	converter *convert.Converter
	current   *record.Record
	row       Row

	count     int64   // records read so far
	filledAt  []int64 // for each column, the number of the last upsert that had it
	upserts   bool    // some record was an upsert, and so should have had every column
	hasHeader bool
	delimiter string
}

func (r *reader) Header(location string, names []record.Cell, delimiter string) error {
	r.hasHeader, r.delimiter = true, delimiter
	r.converter.SetDelimiter(delimiter)
	return r.binder.checkHeader(location, names, delimiter != "")
}

func (r *reader) Record(rec *record.Record) error {
	r.count++
	if err := r.ctx.Err(); err != nil {
		return err
	}
	r.current = rec
	r.converter.SetLine(rec.Line)
	newKey, err := r.deleteOldKey(rec)
	if err != nil {
		return err
	}
	r.reset(rec.Event)
	if rec.Problem != "" {
		r.readKeysOnly(rec)
	} else if err := r.fill(rec); err != nil {
		return err
	}
	if r.cfg.KeepAbsent && r.row.Problem == "" && isUpsert(rec) {
		r.noteAbsent(newKey)
	}
	if r.cfg.Unavailable != "" && r.row.Problem == "" && (newKey || r.isDebeziumInsert(rec)) {
		r.refusePlaceholders(rec)
	}
	if err := r.converter.CheckNumbers(r.src, false); err != nil {
		return err
	}
	return r.emit()
}

func (r *reader) reset(event Event) {
	clear(r.row.Values)
	r.row.Event, r.row.Problem, r.row.Unreadable, r.row.Absent = event, "", r.row.Unreadable[:0], r.row.Absent[:0]
}

func (r *reader) emit() error {
	if r.row.Index++; r.row.Line != r.current.Line {
		r.row.Line, r.row.Index = r.current.Line, 0
	}
	r.row.Malformed = r.current.Problem != ""
	return r.each(&r.row)
}

func (r *reader) fill(rec *record.Record) error {
	upsert := isUpsert(rec)
	r.upserts = r.upserts || upsert
	for position := range rec.Cells {
		c := &rec.Cells[position]
		switch i := r.binder.column(position, c.Name); {
		case i == unknown && upsert:
			return r.binder.unknownIn(r.src.At(rec.Line), rec.Cells)
		case i < 0:
		case !upsert:
			if column := &r.cfg.Columns[i]; column.Key || column.OnDelete {
				r.set(i, c)
			}
		case r.filledAt[i] == r.count:
			r.fail(i, "the record has it twice\nhint: names are matched without regard to case; keep one")
		default:
			r.filledAt[i] = r.count
			r.set(i, c)
		}
	}
	return nil
}

func isUpsert(rec *record.Record) bool {
	return rec.Event.Action != record.Delete && rec.Event.Action != record.Truncate
}

// noteAbsent lists the columns that the record lacks. After a change of key there is nothing for them to keep.
func (r *reader) noteAbsent(newKey bool) {
	for i, c := range r.cfg.Columns {
		if r.filledAt[i] == r.count {
			continue
		}
		if r.row.Absent = append(r.row.Absent, i); newKey && c.MayLack {
			r.fail(i, "the update changes the key and lacks this column, so the new key has no earlier value to keep\nhint: have the producer write whole rows")
		}
	}
}

func (r *reader) set(i int, c *record.Cell) {
	var err error
	if r.row.Values[i], err = r.converter.Convert(c, &r.cfg.Columns[i]); err != nil {
		r.fail(i, convert.WithHint(err, c, r.cfg))
	}
}

func (r *reader) fail(i int, problem string) {
	if r.row.Values[i] = (value.Value{}); !slices.Contains(r.row.Unreadable, i) {
		r.row.Unreadable = append(r.row.Unreadable, i)
	}
	if r.row.Problem == "" {
		r.row.Problem = fmt.Sprintf("column %q: %s", r.cfg.Columns[i].Name, problem)
	}
}

// readKeysOnly reads the keys of a row with too many or too few fields. It trusts
// them only if they come first, since a stray delimiter shifts every later field.
func (r *reader) readKeysOnly(rec *record.Record) {
	r.row.Problem = rec.Problem
	for position := range rec.Cells {
		i := r.binder.column(position, rec.Cells[position].Name)
		if i < 0 || !r.cfg.Columns[i].Key {
			break
		}
		r.row.Values[i], _ = r.converter.Convert(&rec.Cells[position], &r.cfg.Columns[i])
	}
	for i, c := range r.cfg.Columns {
		if c.Key && !r.row.Values[i].Valid {
			clear(r.row.Values)
		}
	}
	for i, v := range r.row.Values {
		if !v.Valid {
			r.row.Unreadable = append(r.row.Unreadable, i)
		}
	}
}

// isDebeziumInsert holds for an insert, flattened or not. Debezium sends a change of key as a delete and an insert.
func (r *reader) isDebeziumInsert(rec *record.Record) bool {
	if rec.Event.Stamp != nil {
		return rec.Event.Stamp.Insert && r.cfg.Format == flow.Debezium
	}
	return record.Find(rec.Given(), "__op").Text == "c"
}

// refusePlaceholders makes a bad row of a new key's row that leaves a value as before, since the key has no before.
func (r *reader) refusePlaceholders(rec *record.Record) {
	for position := range rec.Cells {
		c := &rec.Cells[position]
		if i := r.binder.column(position, c.Name); i >= 0 && r.cfg.Columns[i].Placeholder && r.converter.IsPlaceholder(c) {
			r.fail(i, "the value is unavailable, and the key is new, as after a change of key, so it has no earlier value to keep\n"+
				"hint: set REPLICA IDENTITY FULL on the source table, or use Debezium's reselect post-processor; then update the row there")
		}
	}
}

// deleteOldKey yields a delete if an update changed the row's key, and reports whether it did.
func (r *reader) deleteOldKey(rec *record.Record) (changed bool, err error) {
	if len(rec.Old) == 0 {
		return false, nil
	}
	r.reset(rec.Event)
	for position := range rec.Cells {
		now := &rec.Cells[position]
		i := r.binder.column(position, now.Name)
		if i < 0 || !r.cfg.Columns[i].Key && !r.cfg.Columns[i].OnDelete {
			continue
		}
		column, before := &r.cfg.Columns[i], record.Find(rec.Old, now.Name)
		if !column.Key || before.Name == "" {
			before = *now
		}
		if column.Key && before.Form == record.Null { // the old image leaves the key out
			return false, nil
		}
		r.set(i, &before)
		if before.Text != now.Text {
			after, err := r.converter.Convert(now, column)
			changed = changed || err != nil || after != r.row.Values[i]
		}
	}
	if !changed {
		return false, nil
	}
	r.row.Event.Action = record.Delete
	if stamp := rec.Event.Stamp; stamp != nil && stamp.Log == record.TiDB {
		r.row.Event.Position[1] = value.Of("0") // sort it before the commit's upserts, one of which may reuse the key
	}
	return true, r.emit()
}

func (r *reader) warnOfAbsent() {
	var absent []string
	for i, c := range r.cfg.Columns {
		if r.filledAt[i] == 0 && !c.Optional && !c.MayLack {
			absent = append(absent, r.cfg.Origins.Of(c.Name).From[0])
		}
	}
	if len(absent) > 0 && r.upserts && !r.hasHeader {
		r.cfg.Warnf("%s: no record has %s, which is read as NULL", r.src.Name, record.QuoteAll(absent))
	}
}
