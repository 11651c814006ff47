package format

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
)

// Context is what it takes, besides its text, to read a record again. Its JSON is stored.
type Context struct {
	Header    string        `json:"header,omitempty"` // of CSV
	Delimiter string        `json:"delimiter,omitempty"`
	Types     record.Types  `json:"types,omitempty"`
	Place     []record.Cell `json:"place,omitempty"` // the fields from the file's path, and the row's number
	Lossy     bool          `json:"lossy,omitempty"` // the text lacks something that decides the row
}

// typeOfForm stands in where a cell's form would be lost in JSON.
var typeOfForm = map[record.Form]value.Kind{
	record.Bytes: value.Blob, record.ISO: value.Timestamp, record.DatabaseText: value.Text,
}

func (r *reader) context() Context {
	rec := r.current
	c := Context{Header: rec.Header, Types: rec.Types, Place: slices.Clone(rec.Place)}
	if rec.Header != "" {
		c.Delimiter = r.converter.Delimiter
	}
	if rec.Raw != "" || rec.Spell != nil {
		return c
	}
	types := map[string]value.Type{}
	for _, cell := range rec.Given() {
		if cell.SchemaType.Kind != 0 {
			types[cell.Name] = cell.SchemaType
		} else if kind, has := typeOfForm[cell.Form]; has {
			types[cell.Name] = kind.Type()
		}
	}
	c.Types, c.Lossy = record.Types{"": types}, rec.LosesValue()
	return c
}

// ErrUnrepeatable says that a quarantined record does not hold enough to be read again.
var ErrUnrepeatable = errors.New("the record cannot be read again")

// Reread is Read for the text of one quarantined record.
func Reread(ctx context.Context, text string, c Context, cfg Config, each func(*Row) error) error {
	switch object, isDescribed := fromDescription(text, cfg.Columns); {
	case c.Lossy || strings.ContainsRune(text, '\uFFFD'): // it may stand for bytes that were no text
		return ErrUnrepeatable
	case isDescribed && (cfg.Format.HasEnvelope() || cfg.KeepAbsent): // it lacks the message, or what was absent
		return ErrUnrepeatable
	case isDescribed:
		text, c.Types = object, record.Types{"": {}}
		for _, column := range cfg.Columns {
			c.Types[""][column.Name] = column.Type
		}
		cfg.Reading = flow.Reading{
			Format: flow.JSONLines, DecimalMark: ".", Decimals: "text",
			OutOfRange: cfg.OutOfRange, CutFinerTimes: cfg.CutFinerTimes,
		}
	case c.Header != "":
		text, cfg.Format, cfg.Delimiter, cfg.Headerless = c.Header+"\n"+text, flow.CSV, c.Delimiter, false
	case !strings.HasPrefix(text, "{"):
		return ErrUnrepeatable
	default:
		text = strings.NewReplacer("\n", " ", "\r", " ").Replace(text)
		if !cfg.Format.HasEnvelope() { // no string of JSON holds a line break
			cfg.Format = flow.JSONLines
		}
	}
	cfg.Encoding, cfg.Rows, cfg.Tombstones, cfg.Warn, cfg.WarnOnce = "utf-8", "", false, nil, nil
	src := Source{Name: "the record", Data: strings.NewReader(text + "\n"), Size: int64(len(text)) + 1, Place: c.Place}
	if c.Types != nil {
		src.Message = func(int64) Message { return Message{Types: c.Types} }
	}
	return Read(ctx, src, cfg, each)
}

// RereadKeys gives the values of each row of a quarantined record, as far as they tell whose row it is.
// What cannot be read, or trusted, is NULL.
func RereadKeys(ctx context.Context, text string, c Context, cfg Config) (rows [][]value.Value) {
	c.Lossy, cfg.KeepAbsent, cfg.IgnoreUnknown, cfg.Columns = false, false, true, slices.Clone(cfg.Columns)
	for i := range cfg.Columns {
		cfg.Columns[i].Optional = true
	}
	if _, isDescribed := fromDescription(text, cfg.Columns); isDescribed {
		cfg.Format = ""
	}
	trusted := true
	err := Reread(ctx, strings.ReplaceAll(text, "\uFFFD", "?"), c, cfg, func(row *Row) error {
		rows, trusted = append(rows, slices.Clone(row.Values)), trusted && !row.Malformed
		return nil
	})
	if err != nil || !trusted || len(rows) == 0 {
		rows = append(rows, make([]value.Value, len(cfg.Columns)))
	}
	return rows
}

// fromDescription turns id = 7, name = "Ann", as the plan describes a bad row, into JSON.
// That form escapes nothing, so it gives up on any value that could hide the start of another.
func fromDescription(text string, columns []Column) (object string, ok bool) {
	rest := ", " + text
	var members []record.Cell
	for i, c := range columns {
		after, found := strings.CutPrefix(rest, ", "+c.Name+" = ")
		if !found {
			continue
		}
		end := len(after)
		for _, later := range columns[i+1:] {
			if at := strings.Index(after, ", "+later.Name+" = "); at >= 0 {
				end = min(end, at)
			}
		}
		cell := record.Cell{Name: c.Name, Form: record.String, Text: after[:end]}
		rest = after[end:]
		if strings.Contains(cell.Text, " = ") {
			return "", false
		}
		if cell.Text == "NULL" {
			cell.Form = record.Null
		} else if inside, quoted := strings.CutPrefix(cell.Text, `"`); quoted {
			cell.Text = strings.TrimSuffix(inside, `"`)
			// A table's text is in quotes, and a typed value is not.
			if c.Type.Kind == value.JSON && json.Valid([]byte(after[:end])) {
				return "", false
			}
		}
		if bytes, err := hex.DecodeString(cell.Text); err == nil && c.Type.Kind == value.Blob {
			cell.Text = base64.StdEncoding.EncodeToString(bytes)
		}
		members = append(members, cell)
	}
	return record.Nest(members, true), rest == ""
}
