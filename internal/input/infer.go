package input

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/value"
)

// Infer returns the columns of the sources, in the order in which they first
// appear, each with a type that holds all its values exactly. A column of
// cfg.Columns keeps its type. Bad rows are left for Read to report, unless
// there are no others: no columns would then pass for an empty input.
func Infer(ctx context.Context, sources []Source, cfg Config) ([]value.Column, error) {
	quiet := cfg
	quiet.Warn = nil // Read gives the decoders' warnings
	n := &inferrer{ctx: ctx, cfg: &quiet, byName: map[string]*evidence{}}
	for _, src := range sources {
		n.src, n.rows, n.converter, n.delimiter = src, 0, newConverter(&quiet), ""
		if err := decode(src, &quiet, n); err != nil {
			return nil, err
		}
		if err := n.checkFirstRow(); err != nil {
			return nil, err
		}
	}
	if len(n.columns) == 0 && len(cfg.Columns) == 0 && n.firstBad != nil {
		return nil, n.firstBad
	}
	var columns []value.Column
	for _, e := range n.columns {
		named := func(name string) bool { return fold(name) == fold(e.name) }
		if i := slices.IndexFunc(cfg.Columns, func(c Column) bool { return named(c.Name) }); i >= 0 {
			columns = append(columns, cfg.Columns[i].Column)
		} else if !slices.ContainsFunc(cfg.Retired, named) {
			t, err := e.decide(&cfg)
			if err != nil {
				return nil, err
			}
			columns = append(columns, value.Column{Name: e.name, Type: t})
		}
	}
	return columns, ctx.Err()
}

// inferrer is the consumer that gathers evidence of each column's type.
type inferrer struct {
	ctx      context.Context
	cfg      *Config
	columns  []*evidence
	byName   map[string]*evidence // by folded name
	recent   []*evidence          // by place in the last record
	firstBad error

	src       Source
	converter *converter
	delimiter string
	rows      int64
	wordyRow  *record // a first row without a digit, held back: it may be a second header
}

func (n *inferrer) column(position int, name string) *evidence {
	if position < len(n.recent) && n.recent[position].name == name {
		return n.recent[position]
	}
	e := n.byName[fold(name)]
	if e == nil {
		e = &evidence{name: strings.Clone(strings.TrimSpace(name))}
		n.byName[fold(name)], n.columns = e, append(n.columns, e)
	}
	n.recent = append(n.recent[:position], e)
	return e
}

func (n *inferrer) header(place string, names []cell, delimiter string) error {
	n.delimiter = delimiter
	seen := map[*evidence]bool{}
	for position, c := range names {
		if class := n.classify(&cell{form: formCSV, text: c.name}).class; delimiter != "" && len(n.cfg.Columns) == 0 && class&(numbers|moments) != 0 {
			return fmt.Errorf("%s: %w: it holds %s\nhint: list the columns in the spec, with source.header: false if the input has no header", place, ErrNoHeader, value.Quote(c.name))
		}
		e := n.column(position, c.name)
		if seen[e] {
			return repeatedColumn(place, c.name)
		}
		seen[e] = true
		e.noteNative(c.native)
	}
	return nil
}

func (n *inferrer) record(rec *record) error {
	if n.rows++; n.rows%256 == 1 && n.ctx.Err() != nil {
		return n.ctx.Err()
	}
	switch {
	case rec.problem != "":
		if n.firstBad == nil {
			n.firstBad = n.src.errorf(rec.line, "%s", rec.problem)
		}
	case n.rows == 1 && n.delimiter != "" && !strings.ContainsAny(rec.raw, "0123456789"):
		n.wordyRow = &record{line: rec.line, raw: rec.raw, cells: slices.Clone(rec.cells)}
	default:
		n.observe(rec)
	}
	if len(n.columns) > MaxColumns {
		return n.src.errorf(rec.line, "the records have more than the limit of %d columns between them\nhint: list the columns in the spec, and set on_new_column: ignore", MaxColumns)
	}
	return nil
}

func (n *inferrer) observe(rec *record) {
	for position := range rec.cells {
		c := &rec.cells[position]
		switch e := n.column(position, c.name); {
		case c.native.Kind != 0:
			e.noteNative(c.native)
		case c.form == formNull || e.classes&classText != 0 && c.form != formNested || n.converter.placeholder.matches(c):
		default:
			seen := n.classify(c)
			if seen.doubt != nil && e.doubt == nil {
				e.doubt = n.src.errorf(rec.line, "column %q: %s", e.name, withHint(seen.doubt, c, n.cfg))
			}
			e.note(seen, c.text)
		}
	}
}

// checkFirstRow refuses a row of units or of further names under the header, which would turn every column into text.
func (n *inferrer) checkFirstRow() error {
	rec := n.wordyRow
	if n.wordyRow = nil; rec == nil {
		return nil
	}
	for position := range rec.cells {
		c := &rec.cells[position]
		others := n.column(position, c.name).classes
		if n.rows > 2 && !n.cfg.DoubtAsText && len(n.cfg.Columns) == 0 && others != 0 && others&^(numbers|moments) == 0 && n.classify(c).class == classText {
			return n.src.errorf(rec.line, "this row looks like units or a second header: it has %s in column %q, where the others have numbers or dates\nhint: remove the row, or list the columns in the spec", value.Quote(c.text), c.name)
		}
	}
	n.observe(rec)
	return nil
}
