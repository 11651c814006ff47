package xlsx

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format/csv"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/format/textio"
)

// Decode feeds the header and the rows of the sheet that cfg names to out.
func Decode(s *textio.Input, cfg *record.Config, out record.Consumer) error {
	data, size, release, err := s.RandomAccess()
	if err != nil {
		return err
	}
	defer release()
	d := &decoder{sheet: sheet{src: s.Source, null: cfg.Null}, cfg: cfg, out: out}
	defer d.strings.close()
	w, err := openWorkbook(data, size)
	if err == nil {
		err = d.open(w)
	}
	if err != nil {
		return s.Wrap(0, err)
	}
	defer d.close()
	if err := d.readAhead(); err != nil || len(d.ahead) == 0 {
		return err
	}
	if err := d.readHeader(w); err != nil {
		return err
	}
	if err := d.refuseSecondSheet(w); err != nil {
		return err
	}
	return d.readRows()
}

// Sheets returns the names of the sheets of cells that are not hidden. It is for Decode to say why there are none.
func Sheets(s *textio.Input) (names []string) {
	data, size, release, err := s.RandomAccess()
	if err != nil {
		return nil
	}
	defer release()
	w, err := openWorkbook(data, size)
	if err != nil {
		return nil
	}
	for _, entry := range w.Sheets {
		if _, err := w.sheet(entry.Name); err == nil && entry.shown() {
			names = append(names, entry.Name)
		}
	}
	return names
}

// decoder lays a sheet's rows out as CSV's are.
type decoder struct {
	sheet
	cfg   *record.Config
	out   record.Consumer
	ahead []row // read, but not yet taken
	names []string
	rec   record.Record
}

func (d *decoder) open(w *workbook) error {
	name, err := w.sheet(d.cfg.Sheet)
	if err != nil {
		return err
	}
	d.styles, err = w.styles()
	if err != nil {
		return err
	}
	if err := d.strings.load(w); err != nil {
		return err
	}
	d.merges, err = w.merges(name)
	if err != nil {
		return err
	}
	d.from1904, d.uncalculated, d.merging = w.Properties.Date1904, w.Calculation.OnLoad, map[int]merge{}
	d.member, err = w.open(name)
	return err
}

// refuseSecondSheet refuses rows that go on in another sheet with the same header, unless the spec has chosen one.
func (d *decoder) refuseSecondSheet(w *workbook) error {
	if d.cfg.Sheet != "" || d.cfg.Headerless {
		return nil
	}
	first, _ := w.sheet("") // it is being read
	for _, entry := range w.Sheets {
		name, err := w.sheet(entry.Name)
		if err == nil && name != first && entry.shown() && d.continuesIn(w, name) {
			const hint = "put all the rows on one sheet, or set source.sheet to the one to read, of %s"
			return d.src.Errorf(0, "the sheet %s has the same header as the first, and its rows would be left out",
				diag.Quote(entry.Name)).WithHint(hint, w.quotedSheets())
		}
	}
	return nil
}

// continuesIn reports whether a sheet has rows under this one's header. One that cannot be read has none.
func (d *decoder) continuesIn(w *workbook, name string) bool {
	p, err := w.open(name)
	if err != nil {
		return false
	}
	defer p.close()
	other := decoder{sheet: sheet{member: p, src: d.src, strings: d.strings, styles: d.styles}}
	if other.readAhead() != nil || len(other.ahead) == 0 {
		return false
	}
	header := nameSet(d.names)
	return slices.ContainsFunc(other.ahead[:len(other.ahead)-1], func(r row) bool {
		return slices.Equal(nameSet(r.texts()), header)
	})
}

func nameSet(texts []string) (names []string) {
	for _, text := range texts {
		if text != "" {
			names = append(names, record.NormalizeName(text))
		}
	}
	slices.Sort(names)
	return names
}

// readAhead reads enough rows to find the header among them.
func (d *decoder) readAhead() error {
	for size := 0; len(d.ahead) < csv.SampleRows && size < record.MaxRecordBytes; {
		r, err := d.nextRow()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		d.ahead = append(d.ahead, r)
		for _, c := range r.cells {
			size += len(c.Text)
		}
	}
	return nil
}

func (r row) texts() []string {
	texts := make([]string, len(r.cells))
	for i, c := range r.cells {
		texts[i] = strings.TrimSpace(c.Text)
	}
	return texts
}

func (d *decoder) readHeader(w *workbook) error {
	var sample [][]string
	var lines []int64
	for _, r := range d.ahead {
		sample, lines = append(sample, r.texts()), append(lines, r.line)
	}
	line := d.ahead[0].line
	if d.cfg.Headerless {
		widest := slices.MaxFunc(sample, func(a, b []string) int { return len(a) - len(b) })
		for _, c := range d.cfg.HeaderlessColumns(len(widest)) {
			d.names = append(d.names, c.Name)
		}
	} else {
		at := csv.FindHeader(sample, lines, d.cfg)
		header := d.ahead[at]
		for i, c := range header.cells {
			if c.Problem != nil {
				return d.src.Errorf(header.line, "column %s of the header: %w", columnName(i), c.Problem)
			}
		}
		d.names, line, d.ahead = sample[at], header.line, d.ahead[at+1:]
		if at > 0 {
			d.cfg.Report(d.src.Errorf(line, "taking this row as the header, and what is above it as a title"))
		}
	}
	err := d.out.Header(d.src.At(line), record.Named(d.names), "\t")
	if err == nil || d.cfg.Sheet != "" || len(w.Sheets) == 1 {
		return err
	}
	refusal := diag.From(err)
	return refusal.WithHint("%s; if the rows are not on the first sheet, set source.sheet to one of %s",
		refusal.Hint, w.quotedSheets())
}

func (d *decoder) readRows() error {
	rows := csv.Trailer{Source: d.src, Config: d.cfg, Out: d.out}
	for {
		r, err := d.take()
		switch {
		case errors.Is(err, io.EOF):
			return rows.End()
		case err != nil:
			return err
		case d.repeatsHeader(r):
			continue
		}
		d.fill(r)
		if err := rows.Record(&d.rec, len(d.rec.Cells)); err != nil {
			return err
		}
	}
}

func (d *decoder) take() (r row, err error) {
	if len(d.ahead) == 0 {
		return d.nextRow()
	}
	r, d.ahead = d.ahead[0], d.ahead[1:]
	return r, nil
}

// repeatsHeader holds for a copy of the header, as on each page of a report.
func (d *decoder) repeatsHeader(r row) bool {
	isName := func(c record.Cell, name string) bool { return strings.TrimSpace(c.Text) == name }
	return !d.cfg.Headerless && len(d.names) >= 2 && slices.EqualFunc(r.cells, d.names, isName)
}

func (d *decoder) fill(r row) {
	d.rec = record.Record{Line: r.line, Cells: d.rec.Cells[:0]}
	for i := range max(len(d.names), len(r.cells)) {
		var c record.Cell
		if i < len(r.cells) {
			c = r.cells[i]
		}
		if i < len(d.names) && d.names[i] != "" {
			c.Name = d.names[i]
			d.rec.Cells = append(d.rec.Cells, c)
		} else if strings.TrimSpace(c.Text) != "" && !d.cfg.IgnoreUnknown && d.rec.Problem == nil {
			d.rec.Problem = csv.Nameless("column "+columnName(i), c.Text)
		}
	}
}
