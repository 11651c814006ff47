package format

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format/record"
)

// What a name is bound to if it is not one of the flow's columns.
const (
	ignored = -1
	unknown = -2
)

// columnFinder binds an input's name to the index of the flow's column.
func columnFinder(cfg *Config) func(name string) int {
	byName := map[string]int{}
	for _, name := range cfg.Retired {
		byName[record.NormalizeName(name)] = ignored
	}
	for i, c := range cfg.Columns {
		byName[record.NormalizeName(c.Name)] = i
	}
	return func(name string) int {
		if i, known := byName[record.NormalizeName(name)]; known {
			return i
		} else if cfg.IgnoreUnknown {
			return ignored
		}
		return unknown
	}
}

// missing names the fields that the flow needs, and that neither a header nor an upsert has had.
func (r *reader) missing() (fields []string) {
	for i, c := range r.cfg.Columns {
		if r.filledAt[i] == 0 && !c.Optional && !c.MayLack {
			fields = append(fields, r.cfg.Mappings.Of(c.Name).From[0])
		}
	}
	return fields
}

func (r *reader) Header(place diag.Place, names []record.Cell, delimiter string) error {
	r.hasHeader, r.converter.Delimiter = true, delimiter
	var others []string
	for position, i := range r.lookup.Of(names) {
		switch name := names[position].Name; {
		case i < 0:
			others = append(others, name)
		case r.filledAt[i] == inHeader:
			return r.cfg.RepeatedColumn(place, name)
		default:
			r.filledAt[i] = inHeader
		}
	}
	missing := r.missing()
	if len(missing) == 0 {
		return r.unknownIn(place, names)
	}
	err := diag.Schema.Errorf("missing column %s", record.QuoteAll(missing)).At(place)
	if delimiter != "" && len(others) == len(names) {
		return err.WithHint("the line has %s; set source.header: false if it is data, "+
			"or else check source.delimiter and source.format", diag.Value(record.QuoteAll(others)))
	}
	if other, column := nearMiss(others, missing); other != "" {
		return err.WithHint("the input has %s; is that %q misspelled?", diag.Quote(other), column)
	}
	return err.WithHint("add it to the input, or give the column a from or a default; " +
		"if the source has dropped it, take it out of columns")
}

// unknownIn reports the cells that the flow does not know, if there are any.
func (r *reader) unknownIn(place diag.Place, cells []record.Cell) error {
	var names, absent []string
	for _, c := range cells {
		if r.lookup.Find(c.Name) == unknown {
			names = append(names, c.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	for _, column := range r.cfg.Columns {
		if !hasField(cells, column.Name) {
			absent = append(absent, column.Name)
		}
	}
	const hint = "list it in columns, or set on_new_column to add or ignore"
	err := diag.Schema.Errorf("%w %s", record.ErrUnknownColumn, diag.Value(record.QuoteAll(names))).At(place)
	if name, column := nearMiss(names, absent); name != "" {
		return err.WithHint("is %s a misspelling of %q? If not, %s", diag.Quote(name), column, hint)
	}
	if i := slices.IndexFunc(cells, holdsRows); i >= 0 && len(absent) > 0 && r.cfg.Rows == "" {
		name := r.cfg.QuoteName(cells[i].Name)
		return err.WithHint("if the rows are in %s, set source.rows to that; if not, %s", name, hint)
	}
	return err.WithHint(hint)
}

func holdsRows(c record.Cell) bool {
	return c.Form == record.Nested && c.Text[0] == '[' && strings.HasPrefix(strings.TrimSpace(c.Text[1:]), "{")
}

// nearMiss finds the first of names that looks like a misspelling of one of columns.
func nearMiss(names, columns []string) (name, column string) {
	const enough = 50
	for _, name := range names[:min(len(names), enough)] {
		if column := diag.Suggest(name, columns); column != "" {
			return name, column
		}
	}
	return "", ""
}
