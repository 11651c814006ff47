package format

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format/record"
)

// What binder returns for a name that is not one of the flow's columns.
const (
	ignored = -1
	unknown = -2
)

// binder matches an input's names with the flow's columns.
type binder struct {
	cfg    *Config
	byName map[string]int
	recent []binding // a cache by position, since most records have the same names as the one before
}

type binding struct {
	name   string
	column int
}

func newBinder(cfg *Config) *binder {
	b := &binder{cfg: cfg, byName: map[string]int{}}
	for _, name := range cfg.Retired {
		b.byName[record.NormalizeName(name)] = ignored
	}
	for i, c := range cfg.Columns {
		b.byName[record.NormalizeName(c.Name)] = i
	}
	return b
}

func (b *binder) lookUp(name string) int {
	if i, known := b.byName[record.NormalizeName(name)]; known {
		return i
	}
	if b.cfg.IgnoreUnknown {
		return ignored
	}
	return unknown
}

// column returns the index of the column for a record's cell. Callers ask for positions in order, from 0.
func (b *binder) column(position int, name string) int {
	if position == len(b.recent) {
		b.recent = append(b.recent, binding{name, b.lookUp(name)})
	} else if b.recent[position].name != name {
		b.recent[position] = binding{name, b.lookUp(name)}
	}
	return b.recent[position].column
}

func (b *binder) checkHeader(place diag.Place, names []record.Cell, isCSV bool) error {
	present := make([]bool, len(b.cfg.Columns))
	var others, missing []string
	for _, c := range names {
		switch i := b.lookUp(c.Name); {
		case i < 0:
			others = append(others, c.Name)
		case present[i]:
			return b.cfg.RepeatedColumn(place, c.Name)
		default:
			present[i] = true
		}
	}
	for i, c := range b.cfg.Columns {
		if !present[i] && !c.Optional && !c.MayLack {
			missing = append(missing, b.cfg.Mappings.Of(c.Name).From[0])
		}
	}
	if len(missing) == 0 {
		return b.unknownIn(place, names)
	}
	err := diag.Schema.Errorf("missing column %s", record.QuoteAll(missing)).At(place)
	if isCSV && !slices.Contains(present, true) {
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
func (b *binder) unknownIn(place diag.Place, cells []record.Cell) error {
	var names, absent []string
	for _, c := range cells {
		if b.lookUp(c.Name) == unknown {
			names = append(names, c.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	for _, column := range b.cfg.Columns {
		if !hasField(cells, column.Name) {
			absent = append(absent, column.Name)
		}
	}
	const hint = "list it in columns, or set on_new_column to add or ignore"
	err := diag.Schema.Errorf("%w %s", record.ErrUnknownColumn, diag.Value(record.QuoteAll(names))).At(place)
	if name, column := nearMiss(names, absent); name != "" {
		return err.WithHint("is %s a misspelling of %q? If not, %s", diag.Quote(name), column, hint)
	}
	if i := slices.IndexFunc(cells, holdsRows); i >= 0 && len(absent) > 0 && b.cfg.Rows == "" {
		name := b.cfg.QuoteName(cells[i].Name)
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
