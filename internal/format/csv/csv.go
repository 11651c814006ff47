package csv

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/format/textio"
)

// decoder turns the rows under a header into records.
type decoder struct {
	scanner
	cfg       *record.Config
	names     []string // one for each field; empty for a column without a name
	minFields int      // the fewest fields that a row may have
	headerRaw string
	header    string // headerRaw, or a line that could have been
	rec       record.Record
}

// Decode feeds the header and the rows of s to out.
func Decode(s *textio.Input, cfg *record.Config, out record.Consumer) error {
	layout := findLayout(s, cfg)
	d := &decoder{cfg: cfg}
	d.scanner = scanner{lines: s.Lines(), delimiter: layout.delimiter, padded: layout.padded, escapes: cfg.Escape != ""}
	for d.lines.Number < layout.start-1 {
		if _, err := d.lines.Next(); err != nil {
			return err
		}
	}
	err := d.nextRow()
	if err == nil {
		err = out.Header(s.At(d.line), d.readHeader(), d.delimiter)
	}
	if err == nil && layout.titles > 0 {
		cfg.Report(s.Errorf(d.line, "taking this line as the header, and what is above it as a title"))
	}
	if err == nil && !cfg.Headerless {
		err = d.nextRow()
	}
	rows := Trailer{Source: s.Source, Config: cfg, Out: out}
	for ; err == nil; err = d.nextRow() {
		d.fill()
		if err := rows.Record(&d.rec, len(d.names)); err != nil {
			return err
		}
	}
	if errors.Is(err, io.EOF) {
		return rows.End()
	}
	return err
}

// nextRow reads the next row. It skips blank rows, and copies of the header in files that were concatenated.
func (d *decoder) nextRow() error {
	for {
		err := d.scan()
		isHeader := len(d.names) >= 2 && strings.TrimPrefix(d.raw, "\uFEFF") == d.headerRaw
		if err != nil || !d.blank() && !isHeader {
			return err
		}
	}
}

func (d *decoder) readHeader() []record.Cell {
	var columns []record.Column
	if d.cfg.Headerless {
		columns = d.cfg.HeaderlessColumns(len(d.fields))
		for _, c := range columns {
			d.names = append(d.names, c.Name)
		}
	} else {
		d.headerRaw = d.raw
		for _, f := range d.fields {
			d.names = append(d.names, headerName(f))
		}
	}
	d.header = cmp.Or(d.headerRaw, `"`+strings.Join(d.names, `"`+d.delimiter+`"`)+`"`)
	for i, name := range d.names {
		if name != "" && (!d.cfg.Headerless || !columns[i].Optional) {
			d.minFields = i + 1
		}
	}
	return record.Named(d.names)
}

func (d *decoder) fill() {
	d.rec = record.Record{Line: d.line, Raw: d.raw, Header: d.header, Cells: d.rec.Cells[:0]}
	if len(d.fields) < d.minFields || len(d.fields) > len(d.names) {
		d.rec.Problem = d.fieldCountProblem()
	}
	for i, f := range d.fields[:min(len(d.fields), len(d.names))] {
		if d.names[i] != "" {
			d.rec.Cells = append(d.rec.Cells, record.Cell{Name: d.names[i], Text: f.text, Form: d.formOf(f)})
		} else if strings.TrimSpace(f.text) != "" && !d.cfg.IgnoreUnknown && d.rec.Problem == nil {
			d.rec.Problem = Nameless(fmt.Sprintf("field %d", i+1), f.text)
		}
	}
}

// Nameless is the problem of a row with a value under no name.
func Nameless(field, text string) *diag.Error {
	return diag.Data.Errorf("%s holds %s but has no name in the header", field, diag.Quote(text)).
		WithHint("name the column, or set on_new_column: ignore")
}

func (d *decoder) formOf(f field) record.Form {
	switch {
	case f.quoted:
	case d.cfg.Null == nil && (f.text == "" || f.text == `\N`), d.cfg.Null != nil && f.text == *d.cfg.Null:
		return record.Null
	}
	return record.Untyped
}

func (d *decoder) fieldCountProblem() *diag.Error {
	expected, hint := "the header has", fmt.Sprintf("quote each value that holds %q", d.delimiter)
	if d.cfg.Headerless {
		expected = "columns lists"
	}
	if len(d.fields) < d.minFields {
		hint = "give the row every field, even the empty ones, and quote each value that holds a line break"
	}
	count := render.Counted(int64(len(d.fields)), "field")
	return diag.Data.Errorf("the row has %s where %s %d: %s%w",
		count, expected, len(d.names), diag.Quote(d.raw), d.escapeHint(d.raw, hint))
}
