package infer

import (
	"context"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/record"
)

// Columns returns the columns of the sources, in the order in which they first appear.
// A column that is in cfg.Columns keeps its type, if it has one. Bad rows are left for format.Read to
// report, unless all rows are bad: the input would then be mistaken for an empty one.
func Columns(ctx context.Context, sources []record.Source, cfg record.Config) (columns []value.Column, err error) {
	defer func() { err = cfg.Hide(err) }()
	quiet := cfg
	quiet.Warn = nil // Read gives the decoders' warnings
	n := &inferrer{ctx: ctx, cfg: &quiet, byName: map[string]*evidence{}}
	n.lookup.Find = n.column
	for _, src := range sources {
		n.src, n.rows, n.converter = src, 0, convert.New(&quiet)
		if err := format.Decode(src, &quiet, n); err != nil {
			return nil, err
		}
		if err := n.checkFirstRow(); err != nil {
			return nil, err
		}
	}
	if len(n.columns) == 0 && len(cfg.Columns) == 0 && n.firstBad != nil {
		return nil, n.firstBad
	}
	for _, e := range n.columns {
		named := func(name string) bool { return record.NormalizeName(name) == record.NormalizeName(e.name) }
		i := slices.IndexFunc(cfg.Columns, func(c record.Column) bool { return named(c.Name) })
		if i >= 0 && cfg.Columns[i].Type.Kind != 0 {
			columns = append(columns, cfg.Columns[i].Column)
		} else if !slices.ContainsFunc(cfg.Retired, named) {
			t, err := e.decide(&cfg)
			if err != nil {
				return nil, err
			}
			if t.Kind == value.Timestamp && cfg.TimeZone != "" { // the zone makes them instants
				t = value.TimestampTZ.Type()
			}
			columns = append(columns, value.Column{Name: e.name, Type: t})
		}
	}
	return columns, ctx.Err()
}

// inferrer is the record.Consumer that gathers evidence of each column's type.
type inferrer struct {
	ctx      context.Context
	cfg      *record.Config
	columns  []*evidence
	byName   map[string]*evidence // by normalized name
	lookup   record.Lookup[*evidence]
	firstBad error

	src          record.Source
	converter    *convert.Converter
	rows         int64
	heldFirstRow *record.Record // a first row without a digit, held back: it may be a second header
}

func (n *inferrer) column(name string) *evidence {
	e := n.byName[record.NormalizeName(name)]
	if e == nil {
		e = &evidence{name: strings.Clone(strings.TrimSpace(name))}
		n.byName[record.NormalizeName(name)], n.columns = e, append(n.columns, e)
	}
	return e
}

func (n *inferrer) Header(place diag.Place, names []record.Cell, delimiter string) error {
	n.converter.Delimiter = delimiter
	seen := map[*evidence]bool{}
	mayBeData := delimiter != "" && len(n.cfg.Columns) == 0
	for _, c := range names {
		if mayBeData && n.classify(&record.Cell{Form: record.Untyped, Text: c.Name}).class&(numbers|datetimes) != 0 {
			return diag.Data.Errorf("%w: it holds %s", record.ErrNoHeader, diag.Quote(c.Name)).At(place).
				WithHint("list the columns in the spec, with source.header: false if the input has no header")
		}
		e := n.column(c.Name)
		if seen[e] {
			return n.cfg.RepeatedColumn(place, c.Name)
		}
		seen[e] = true
		e.noteNative(c.SchemaType)
	}
	return nil
}

func (n *inferrer) Record(rec *record.Record) error {
	n.rows++
	if n.ctx.Err() != nil {
		return n.ctx.Err()
	}
	switch {
	case rec.Problem != nil:
		if n.firstBad == nil {
			n.firstBad = n.src.Wrap(rec.Line, rec.Problem)
		}
	case n.rows == 1 && n.converter.Delimiter != "" && !slices.ContainsFunc(rec.Cells, hasDigit):
		n.heldFirstRow = &record.Record{Line: rec.Line, Raw: rec.Raw, Cells: slices.Clone(rec.Cells)}
	default:
		n.observe(rec)
	}
	if len(n.columns) > record.MaxColumns {
		return n.src.Errorf(rec.Line, "the records have more than the limit of %d columns between them",
			record.MaxColumns).WithHint("list the columns in the spec, and set on_new_column: ignore")
	}
	return nil
}

func hasDigit(c record.Cell) bool { return strings.ContainsAny(c.Text, "0123456789") }

func (n *inferrer) observe(rec *record.Record) {
	for position, e := range n.lookup.Of(rec.Cells) {
		switch c := &rec.Cells[position]; {
		case c.SchemaType.Kind != 0:
			e.noteNative(c.SchemaType)
		case c.Form == record.Null || c.Form == record.Undecodable:
		case e.census.isPlainlyText() && c.Form != record.Nested, n.converter.IsPlaceholder(c):
		default:
			seen := n.classify(c)
			if seen.ambiguity != nil && e.ambiguity == nil {
				e.ambiguity = n.src.Errorf(rec.Line, "column %s: %w", n.cfg.QuoteName(e.name), seen.ambiguity)
			}
			if first := e.census.count(seen, c.Text); first != nil {
				first.place = n.src.At(rec.Line)
			}
			e.note(seen, c.Text)
		}
	}
}

// checkFirstRow refuses a row of units (kg, EUR) or a second header, which would make every column text.
func (n *inferrer) checkFirstRow() error {
	rec := n.heldFirstRow
	n.heldFirstRow = nil
	if rec == nil {
		return nil
	}
	for _, c := range rec.Cells {
		others := n.column(c.Name).classes
		if n.rows > 2 && len(n.cfg.Columns) == 0 && others != 0 && others&^(numbers|datetimes) == 0 &&
			n.classify(&c).class == classText {
			if n.cfg.AmbiguousAsText { // the types of the other rows make a bad row of it
				return nil
			}
			return n.src.Errorf(rec.Line, "this row looks like units or a second header: it has %s in column %s, "+
				"where the others have numbers or dates", diag.Quote(c.Text), n.cfg.QuoteName(c.Name)).
				WithHint("remove the row, or list the columns in the spec")
		}
	}
	n.observe(rec)
	return nil
}
