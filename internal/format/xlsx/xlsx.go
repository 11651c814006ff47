package xlsx

import (
	"iter"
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
	w := openWorkbook(data, size)
	name := w.sheet(cfg.Sheet)
	w.readStyles()
	w.readStrings()
	defer w.strings.close()
	d := &decoder{sheet: sheet{book: w, null: cfg.Null, merges: w.merges(name)}, src: s.Source, cfg: cfg}
	if w.err != nil {
		return s.Wrap(0, w.err)
	}
	d.member, d.merging = w.open(name), map[int]merge{}
	ahead := d.readAhead()
	if err := d.damage(); err != nil || len(ahead) == 0 {
		return s.Wrap(d.line, err)
	}
	ahead, err = d.readHeader(ahead, out)
	if err != nil {
		return err
	}
	if err := d.refuseSecondSheet(name); err != nil {
		return err
	}
	return d.readRows(ahead, out)
}

// Sheets returns the names of the sheets of cells that are not hidden. It is for Decode to say why there are none.
func Sheets(s *textio.Input) (names []string) {
	data, size, release, err := s.RandomAccess()
	if err != nil {
		return nil
	}
	defer release()
	w := openWorkbook(data, size)
	for _, entry := range w.Sheets {
		if w.err == nil && entry.showsCells() {
			names = append(names, entry.Name)
		}
	}
	return names
}

// decoder lays a sheet's rows out as CSV's are.
type decoder struct {
	sheet
	src   record.Source
	cfg   *record.Config
	names []string
	rec   record.Record
}

// refuseSecondSheet refuses rows that go on in another sheet with the same header, unless the spec has chosen one.
func (d *decoder) refuseSecondSheet(first string) error {
	if d.cfg.Sheet != "" || d.cfg.Headerless {
		return nil
	}
	for _, entry := range d.book.Sheets {
		if entry.member != first && entry.showsCells() && d.continuesIn(entry.member) {
			const hint = "put all the rows on one sheet, or set source.sheet to the one to read, of %s"
			return d.src.Errorf(0, "the sheet %s has the same header as the first, and its rows would be left out",
				diag.Quote(entry.Name)).WithHint(hint, d.book.quotedSheets())
		}
	}
	return nil
}

// continuesIn reports whether a sheet has rows under this one's header. One that cannot be read has none.
func (d *decoder) continuesIn(name string) bool {
	other := sheet{member: d.book.open(name), book: d.book}
	rows, header := other.readAhead(), nameSet(d.names)
	isHeader := func(r row) bool { return slices.Equal(nameSet(r.texts()), header) }
	return other.damage() == nil && len(rows) > 0 && slices.ContainsFunc(rows[:len(rows)-1], isHeader)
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
func (s *sheet) readAhead() (ahead []row) {
	size := 0
	for r := range s.rows {
		ahead = append(ahead, r)
		for _, c := range r.cells {
			size += len(c.Text)
		}
		if len(ahead) == csv.SampleRows || size >= record.MaxRecordBytes {
			break
		}
	}
	return ahead
}

func (r row) texts() []string {
	texts := make([]string, len(r.cells))
	for i, c := range r.cells {
		texts[i] = strings.TrimSpace(c.Text)
	}
	return texts
}

// readHeader finds the header among the first rows, and returns those under it.
func (d *decoder) readHeader(rows []row, out record.Consumer) ([]row, error) {
	var sample [][]string
	var lines []int64
	for _, r := range rows {
		sample, lines = append(sample, r.texts()), append(lines, r.line)
	}
	at := 0
	if d.cfg.Headerless {
		widest := slices.MaxFunc(sample, func(a, b []string) int { return len(a) - len(b) })
		for _, c := range d.cfg.HeaderlessColumns(len(widest)) {
			d.names = append(d.names, c.Name)
		}
	} else {
		at = csv.FindHeader(sample, lines, d.cfg)
		for i, c := range rows[at].cells {
			if c.Problem != nil {
				return nil, d.src.Errorf(lines[at], "column %s of the header: %w", columnName(i), c.Problem)
			}
		}
		d.names, rows = sample[at], rows[at+1:]
	}
	if at > 0 {
		d.cfg.Report(d.src.Errorf(lines[at], "taking this row as the header, and what is above it as a title"))
	}
	err := out.Header(d.src.At(lines[at]), record.Named(d.names), "\t")
	if err == nil || d.cfg.Sheet != "" || len(d.book.Sheets) == 1 {
		return rows, err
	}
	refusal := diag.From(err)
	return nil, refusal.WithHint("%s; if the rows are not on the first sheet, set source.sheet to one of %s",
		refusal.Hint, d.book.quotedSheets())
}

func (d *decoder) readRows(ahead []row, out record.Consumer) error {
	trailer := csv.Trailer{Source: d.src, Config: d.cfg, Out: out}
	for _, rows := range []iter.Seq[row]{slices.Values(ahead), d.rows} {
		for r := range rows {
			if d.repeatsHeader(r) {
				continue
			}
			d.fill(r)
			if err := trailer.Record(&d.rec, len(d.rec.Cells)); err != nil {
				return err
			}
		}
	}
	if err := d.damage(); err != nil {
		return d.src.Wrap(d.line, err)
	}
	return trailer.End()
}

// repeatsHeader holds for a copy of the header, as on each page of a report.
func (d *decoder) repeatsHeader(r row) bool {
	isName := func(c record.Cell, name string) bool { return strings.TrimSpace(c.Text) == name }
	return !d.cfg.Headerless && len(d.names) >= 2 && slices.EqualFunc(r.cells, d.names, isName)
}

func (d *decoder) fill(r row) {
	d.rec = record.Record{Line: r.line, Cells: d.rec.Cells[:0]}
	for i, c := range padded(r.cells, len(d.names)) {
		if i < len(d.names) && d.names[i] != "" {
			c.Name = d.names[i]
			d.rec.Cells = append(d.rec.Cells, c)
		} else if c.IsFilled() && !d.cfg.IgnoreUnknown && d.rec.Problem == nil {
			d.rec.Problem = csv.Nameless("column "+columnName(i), c.Text)
		}
	}
}
