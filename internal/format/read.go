package format

import (
	"context"
	"slices"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/record"
)

// Read calls each with every row of src, in order. It stops at each's first error, and returns it.
// An error may come after some rows; the caller must then discard all the rows of src.
func Read(ctx context.Context, src Source, cfg Config, each func(*Row) error) error {
	r := &reader{
		ctx: ctx, src: src, cfg: &cfg, each: each,
		lookup:    record.Lookup[int]{Find: columnFinder(&cfg)},
		converter: convert.New(&cfg),
		filledAt:  make([]int64, len(cfg.Columns)),
		row:       Row{Values: make([]value.Value, len(cfg.Columns))},
	}
	r.row.Record = func() string { return r.current.Original() }
	r.row.Context = r.context
	err := Decode(src, &cfg, r)
	if err == nil {
		err = r.converter.CheckNumbers(src, true)
	}
	if err != nil {
		return cfg.Hide(err)
	}
	if missing := r.missing(); len(missing) > 0 && r.upserts && !cfg.AbsentAsNull {
		cfg.Report(src.Errorf(0, "no record has %s, which is read as NULL", record.QuoteAll(missing)))
	}
	return ctx.Err()
}

// reader is the record.Consumer that turns records into rows.
type reader struct {
	ctx  context.Context
	src  Source
	cfg  *Config
	each func(*Row) error

	lookup    record.Lookup[int]
	converter *convert.Converter
	current   *record.Record
	columns   []int // for each of its cells, what lookup gives
	row       Row

	count     int64   // records read so far
	filledAt  []int64 // for each column, the number of the last upsert that had it, or inHeader
	upserts   bool    // some record was an upsert, and so should have had every column
	hasHeader bool
}

const inHeader = -1

func (r *reader) Record(rec *record.Record) error {
	r.count++
	if err := r.ctx.Err(); err != nil {
		return err
	}
	r.current, r.columns, r.converter.Line = rec, r.lookup.Of(rec.Cells), rec.Line
	newKey, err := r.deleteOldKey(rec)
	if err != nil {
		return err
	}
	r.reset(rec.Event)
	if rec.Problem != nil {
		r.readKeysOnly(rec)
	} else if err := r.fill(rec); err != nil {
		return err
	}
	switch stamp := rec.Event.Stamp; {
	case r.row.Problem != nil:
	case isUpsert(rec):
		r.noteAbsent(rec, newKey)
		r.noteNulledArrays(rec)
		if r.cfg.Unavailable != "" && r.cfg.Format != flow.Captured { // whose plan follows a change of key
			r.notePlaceholders(rec, newKey)
		}
	case rec.Event.Action == record.Delete && stamp.Log == record.WAL:
		r.noteDelete(rec)
	}
	if err := r.converter.CheckNumbers(r.src, false); err != nil {
		return err
	}
	return r.emit()
}

func (r *reader) reset(event Event) {
	clear(r.row.Values)
	r.row.Doubts = r.row.Doubts[:0]
	r.row.Event, r.row.Problem, r.row.Unreadable, r.row.Absent = event, nil, r.row.Unreadable[:0], r.row.Absent[:0]
}

func (r *reader) emit() error {
	r.row.Index++
	if r.row.Line != r.current.Line {
		r.row.Line, r.row.Index = r.current.Line, 0
	}
	r.row.Malformed = r.current.Problem != nil
	if r.row.Problem != nil {
		r.row.Problem = r.cfg.Hidden(r.row.Problem).At(r.src.At(r.row.Line))
	}
	return r.each(&r.row)
}

func (r *reader) fill(rec *record.Record) error {
	upsert := isUpsert(rec)
	r.upserts = r.upserts || upsert
	for position, i := range r.columns {
		switch c := &rec.Cells[position]; {
		case i == unknown && upsert:
			return r.unknownIn(r.src.At(rec.Line), rec.Cells)
		case i < 0:
		case !upsert:
			if column := &r.cfg.Columns[i]; column.Key || column.OnDelete {
				r.set(i, c)
			}
		case r.filledAt[i] == r.count:
			r.fail(i, diag.Data.Errorf("the record has it twice").WithHint(record.TwiceHint))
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

func (r *reader) set(i int, c *record.Cell) {
	var err error
	r.row.Values[i], err = r.converter.Convert(c, &r.cfg.Columns[i])
	if err == nil {
		return
	}
	problem := convert.Explain(err, c, r.cfg)
	if r.fitsOwnType(c, r.cfg.Columns[i]) {
		const hint = "the source's column is now %s; give it that type in columns, and run again"
		problem = problem.WithHint(hint, c.SchemaType)
	}
	r.fail(i, problem)
}

// fitsOwnType reports whether the input's own schema has another type of number for the column, which holds the cell.
func (r *reader) fitsOwnType(c *record.Cell, column Column) bool {
	if c.SchemaType == column.Type || !c.SchemaType.IsNumber() || !column.Type.IsNumber() {
		return false
	}
	column.Type = c.SchemaType
	_, err := r.converter.Convert(c, &column)
	return err == nil
}

// errSecret stands for any problem of a secret column, since even what is wrong with a value tells something of it.
var errSecret = diag.Data.Errorf("the secret value cannot be read").
	WithHint("correct it, or give the column a type that holds it")

func (r *reader) fail(i int, problem *diag.Error) {
	r.row.Values[i] = value.Value{}
	if !slices.Contains(r.row.Unreadable, i) {
		r.row.Unreadable = append(r.row.Unreadable, i)
	}
	name := r.cfg.Columns[i].Name
	if r.cfg.IsSecret(name) {
		problem = errSecret
	}
	if r.row.Problem == nil {
		r.row.Problem = diag.Data.Errorf("column %q: %w", name, problem)
	}
}

// readKeysOnly reads the keys of a row with too many or too few fields. It trusts
// them only if they come first, since a stray delimiter shifts every later field.
func (r *reader) readKeysOnly(rec *record.Record) {
	r.row.Problem = rec.Problem
	for position, i := range r.columns {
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

// deleteOldKey yields a delete if an update changed the row's key, and reports whether it did.
func (r *reader) deleteOldKey(rec *record.Record) (changed bool, err error) {
	if len(rec.Old) == 0 {
		return false, nil
	}
	r.reset(rec.Event)
	for position, i := range r.columns {
		now := &rec.Cells[position]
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
		r.row.Event.Stamp = new(*stamp)
		r.row.Event.Stamp.Position[1] = 0 // sort it before the commit's upserts, one of which may reuse the key
	}
	return true, r.emit()
}
