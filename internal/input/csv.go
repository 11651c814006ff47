package input

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/value"
)

// csvDecoder turns the rows under a header into records.
type csvDecoder struct {
	csvScanner
	cfg       *Config
	names     []string // one per field; empty where the header is
	least     int      // the fewest fields that a row may have
	headerRaw string
	rec       record
	warned    bool
}

func decodeCSV(s *stream, cfg *Config, out consumer) error {
	layout := findLayout(s, cfg)
	d := &csvDecoder{cfg: cfg, csvScanner: csvScanner{lines: s.lines(), delimiter: layout.delimiter, padded: layout.padded}}
	for d.lines.number < layout.start-1 {
		if _, err := d.lines.next(); err != nil {
			return err
		}
	}
	err := d.nextRow()
	if err == nil {
		err = out.header(s.place(d.line), d.readHeader(), d.delimiter)
	}
	if err == nil && layout.titles > 0 {
		cfg.warnf("%s: taking this line as the header, and what is above it as a title", s.place(d.line))
	}
	if err == nil && !cfg.Headerless {
		err = d.nextRow()
	}
	for err == nil {
		d.fill()
		totals := d.looksLikeTotals()
		if err = d.nextRow(); totals && errors.Is(err, io.EOF) {
			d.rec.problem = "the last row looks like a row of totals\nhint: remove it, or quote its first field if it is data"
		}
		if err := out.record(&d.rec); err != nil {
			return err
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// nextRow passes over blank rows, and the header's repeats in files that were joined.
func (d *csvDecoder) nextRow() error {
	for {
		if err := d.scan(); err != nil || !d.blank() && (len(d.names) < 2 || strings.TrimPrefix(d.raw, "\uFEFF") != d.headerRaw) {
			return err
		}
	}
}

func (d *csvDecoder) readHeader() (named []cell) {
	switch {
	case !d.cfg.Headerless:
		d.headerRaw = d.raw
		for _, f := range d.fields {
			d.names = append(d.names, headerName(f))
		}
	case len(d.cfg.Columns) == 0:
		for i := range d.fields {
			d.names = append(d.names, fmt.Sprintf("column%d", i+1))
		}
	default:
		for _, c := range d.cfg.Columns {
			d.names = append(d.names, c.Name)
		}
	}
	for i, name := range d.names {
		if name != "" {
			named = append(named, cell{name: name})
			if !d.cfg.Headerless || len(d.cfg.Columns) == 0 || !d.cfg.Columns[i].Optional {
				d.least = i + 1
			}
		}
	}
	return named
}

func (d *csvDecoder) fill() {
	d.rec = record{line: d.line, raw: d.raw, cells: d.rec.cells[:0]}
	if len(d.fields) < d.least || len(d.fields) > len(d.names) {
		d.rec.problem = d.ragged()
	}
	for i, f := range d.fields[:min(len(d.fields), len(d.names))] {
		if d.names[i] != "" {
			d.rec.cells = append(d.rec.cells, cell{name: d.names[i], text: f.text, form: d.formOf(f)})
		} else if strings.TrimSpace(f.text) != "" && !d.cfg.IgnoreUnknown && d.rec.problem == "" {
			d.rec.problem = fmt.Sprintf("field %d holds %s but has no name in the header\nhint: name the column, or set on_new_column: ignore", i+1, value.Quote(f.text))
		}
	}
}

func (d *csvDecoder) formOf(f field) form {
	switch {
	case f.quoted:
	case d.cfg.Null == nil && f.text == "", d.cfg.Null != nil && f.text == *d.cfg.Null:
		return formNull
	case d.cfg.Null == nil && f.text == `\N` && !d.warned:
		d.warned = true
		d.cfg.warnf("%s: \\N is read as text\nhint: if it stands for NULL, set source.null: '\\N'", d.lines.s.place(d.line))
	}
	return formCSV
}

func (d *csvDecoder) ragged() string {
	expected, hint := "the header has", fmt.Sprintf("quote each value that holds %q", d.delimiter)
	if d.cfg.Headerless {
		expected = "columns lists"
	}
	if len(d.fields) < d.least {
		hint = "give the row every field, even the empty ones, and quote each value that holds a line break"
	}
	count := fmt.Sprintf("%d fields", len(d.fields))
	if len(d.fields) == 1 {
		count = "1 field"
	}
	return fmt.Sprintf("the row has %s where %s %d: %s\nhint: %s", count, expected, len(d.names), value.Quote(d.raw), hint)
}

var totalsLabel = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum|summe|gesamt):?$`)

// looksLikeTotals reports whether the row is such a label and then only sums and gaps.
func (d *csvDecoder) looksLikeTotals() bool {
	first := d.fields[0]
	if first.quoted || len(first.text) < 3 || !strings.Contains("TSGtsg", first.text[:1]) || !totalsLabel.MatchString(first.text) {
		return false
	}
	return filled(d.fields) < len(d.fields) &&
		!slices.ContainsFunc(d.fields[1:], func(f field) bool { return strings.Trim(f.text, "0123456789-., ") != "" })
}
