package format

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format/record"
)

// placer adds to each record the fields that say where it was found, as far as the flow reads them.
// A record's own field wins over a folder of that name.
type placer struct {
	src Source
	cfg *Config
	out record.Consumer

	fields  []record.Cell // those of a row or a message change with each record
	records int64
	rec     record.Record
}

// withPlace puts a placer before out, if there is a need.
func withPlace(src Source, cfg *Config, out record.Consumer) (record.Consumer, error) {
	p := &placer{src: src, cfg: cfg, out: out, fields: src.Place}
	if src.Place == nil {
		p.fields = placeFields(src, cfg)
	}
	if src.Location != nil && slices.ContainsFunc([]string{flow.FileName, flow.FileNumber, flow.FileRow}, cfg.Reads) {
		return nil, src.Errorf(1, "the flow reads %s or %s, which a stream does not have",
			flow.FileName, flow.FileRow).WithHint("give it files")
	}
	cfg.Placed = p.fields
	if len(p.fields) == 0 {
		return out, nil
	}
	return p, nil
}

func placeFields(src Source, cfg *Config) (fields []record.Cell) {
	for _, field := range flow.PathFields(src.Name) {
		if !cfg.Reads(field.Name) &&
			(cfg.FindsFolder == nil || slices.Contains(flow.PlaceNames, field.Name) || !cfg.FindsFolder(field)) {
			continue
		}
		cell := record.Cell{Name: field.Name, Text: field.Value.Text}
		if field.Value.Valid {
			cell.Form = record.Untyped
		}
		fields = append(fields, cell)
	}
	names := []string{flow.FileRow}
	if src.Message != nil {
		names = []string{flow.KafkaOffset, flow.KafkaTimestamp}
	}
	for _, name := range names {
		if cfg.Reads(name) {
			fields = append(fields, record.Cell{Name: name})
		}
	}
	return fields
}

func (p *placer) Header(place diag.Place, names []record.Cell, delimiter string) error {
	all := slices.Clone(names)
	for _, field := range p.fields {
		if !hasField(names, field.Name) {
			all = append(all, record.Cell{Name: field.Name})
		}
	}
	return p.out.Header(place, all, delimiter)
}

func (p *placer) Record(rec *record.Record) error {
	if p.src.Place == nil {
		p.advance(rec.Line)
	}
	cells := p.rec.Cells[:0]
	for _, field := range p.fields {
		// Of a malformed record, only the keys that come first are read.
		if !hasField(rec.Cells, field.Name) && (rec.Problem == nil || p.cfg.ReadsInto(field.Name, isKey)) {
			cells = append(cells, field)
		}
	}
	p.rec = *rec
	p.rec.Cells, p.rec.Place = append(cells, rec.Cells...), p.fields
	return p.out.Record(&p.rec)
}

func (p *placer) advance(line int64) {
	p.records++
	for i := range p.fields {
		switch c := &p.fields[i]; c.Name {
		case flow.FileRow:
			c.Form, c.Text = record.Number, strconv.FormatInt(p.records, 10)
		case flow.KafkaOffset:
			c.Form, c.Text = record.Number, strconv.FormatInt(p.src.Message(line).Offset, 10)
		case flow.KafkaTimestamp:
			c.Form, c.Text = record.ISO, p.src.Message(line).Time.UTC().Format(time.RFC3339Nano)
		}
	}
}

func isKey(c Column) bool { return c.Key }

func hasField(cells []record.Cell, name string) bool {
	return slices.ContainsFunc(cells, func(c record.Cell) bool {
		return strings.EqualFold(strings.TrimSpace(c.Name), name)
	})
}

var (
	landingKey = regexp.MustCompile(`(?i)^(dt|ds|date|ts|year|yyyy|yr|y|month|mon|mm|m|day|dd|d|hour|hr|hh|h` +
		`|minute|min|v|version|(snap|load|ingest|extract|export|batch|run)[a-z]*(_\w+)?)$`)
	runKey      = regexp.MustCompile(`(?i)^(\w+_)?(snapshot|load|ingest|extract|export|batch|run|execution)_?(uu)?id$`)
	calendarKey = regexp.MustCompile(`(?i)_(year|month|day|hour|minute)$`)
	dateText    = regexp.MustCompile(`^(19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d(\D|\d{4}|$)`)
)

// IsDelivery reports whether a folder says when its files were delivered, and so nothing of their rows.
// Among snapshots any date does, since it is their version.
func IsDelivery(folder flow.PathField, snapshots bool) bool {
	text := folder.Value.Text
	if text == "" || text[0] < '0' || text[0] > '9' {
		return runKey.MatchString(folder.Name)
	}
	return runKey.MatchString(folder.Name) || landingKey.MatchString(folder.Name) ||
		snapshots && (calendarKey.MatchString(folder.Name) || dateText.MatchString(text))
}
