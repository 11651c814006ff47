package format

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/json"
	"github.com/scd2c/scd2c/internal/format/record"
)

// shaper applies from and default. It stands before a Consumer, which then sees each such column under its own name.
type shaper struct {
	src Source
	cfg *Config
	out record.Consumer

	columns []shapedColumn
	fields  map[string]*field // by normalized name
	lookup  record.Lookup[*field]
	count   int64 // of the lists of cells that have been indexed
	paths   json.Paths
	rec     record.Record
}

type shapedColumn struct {
	name string
	flow.Mapping
	routes []route // in the order in which they are tried

	taken    int // the route that the current record has, or -1
	position int // of the cell that it starts in, or -1
}

// route is one way to a value: a field of the row or of the message, and a path from there.
type route struct {
	field *field // nil for the message
	path  string
}

// field is a name in the input that shaping reads or would overwrite.
type field struct {
	routed bool          // some route starts here
	kept   bool          // a column without from or default has this name
	owner  *shapedColumn // the shaped column of this name

	seenAt          int64 // the count at which the next two were set
	position, times int
}

func newShaper(src Source, cfg *Config, out record.Consumer) *shaper {
	s := &shaper{src: src, cfg: cfg, out: out, fields: map[string]*field{}}
	s.paths.PassesOn = convert.New(cfg).IsPlaceholder
	s.lookup.Find = func(name string) *field { return s.fields[record.NormalizeName(name)] }
	for _, c := range cfg.Columns {
		if cfg.Mappings.Has(c.Name) {
			s.columns = append(s.columns, shapedColumn{name: c.Name, Mapping: cfg.Mappings.Of(c.Name)})
		} else {
			s.field(c.Name).kept = true
		}
	}
	for i := range s.columns {
		c := &s.columns[i]
		s.field(c.name).owner = c
		for _, from := range c.From {
			if path, ofMessage := strings.CutPrefix(from, flow.MessagePrefix); ofMessage {
				c.routes = append(c.routes, route{path: path})
				continue
			}
			for name, path := range flow.Splits(from) {
				f := s.field(name)
				f.routed, c.routes = true, append(c.routes, route{f, path})
			}
		}
	}
	return s
}

func (s *shaper) field(name string) *field {
	name = record.NormalizeName(name)
	if s.fields[name] == nil {
		s.fields[name] = &field{}
	}
	return s.fields[name]
}

// index notes where each field is among cells, and appends those that go on as they are.
// It also returns a column whose name is that of an unread cell.
func (s *shaper) index(dst, cells []record.Cell) (kept []record.Cell, shadowed *shapedColumn) {
	s.count++
	for position, f := range s.lookup.Of(cells) {
		if f == nil || f.kept {
			dst = append(dst, cells[position])
		} else if !f.routed && !s.cfg.IgnoreUnknown {
			shadowed = f.owner
		}
		if f != nil && f.seenAt == s.count {
			f.times++
		} else if f != nil {
			f.seenAt, f.position, f.times = s.count, position, 1
		}
	}
	return dst, shadowed
}

func (s *shaper) Header(place diag.Place, names []record.Cell, delimiter string) error {
	shaped, shadowed := s.index(nil, names)
	for i := range s.columns {
		c, has := &s.columns[i], false
		for _, r := range c.routes {
			if r.field == nil || r.field.seenAt != s.count {
				continue
			}
			if r.field.times > 1 {
				return s.cfg.RepeatedColumn(place, names[r.field.position].Name)
			}
			has = true
		}
		if has || c.HasDefault {
			shaped = append(shaped, record.Cell{Name: c.name})
		}
	}
	if shadowed != nil {
		return ShadowedColumn(place, shadowed.name, shadowed.From)
	}
	return s.out.Header(place, shaped, delimiter)
}

// ShadowedColumn is the error for an input that has a column's own name, although the column is read from elsewhere.
func ShadowedColumn(place diag.Place, name string, from []string) error {
	return diag.Schema.Errorf("the input has %q, but the column of that name is read from %s",
		name, record.QuoteAll(from)).At(place).
		WithHint("add it to the column's from, read it into another column, or set on_new_column: ignore")
}

func (s *shaper) Record(rec *record.Record) error {
	cells, shadowed := s.index(s.rec.Cells[:0], rec.Cells)
	if shadowed != nil && rec.Event.Action != record.Delete {
		return ShadowedColumn(s.src.At(rec.Line), shadowed.name, shadowed.From)
	}
	for i := range s.columns {
		if c, has := s.read(&s.columns[i], rec); has {
			cells = append(cells, c)
		}
	}
	if rec.Problem != nil {
		cells = s.inInputOrder(cells, rec.Cells)
	}
	old := s.shapeOld(s.rec.Old[:0], rec.Old)
	s.rec = *rec
	s.rec.Cells, s.rec.Old, s.rec.Unshaped = cells, old, rec.Cells
	return s.out.Record(&s.rec)
}

// read finds a column's value in the record whose cells were indexed last.
func (s *shaper) read(c *shapedColumn, rec *record.Record) (record.Cell, bool) {
	c.taken, c.position = -1, -1
	for i, r := range c.routes {
		cell, has := s.follow(r, rec.Cells, rec.Message)
		if !has {
			continue
		}
		cell.Name, c.taken = c.name, i
		if r.field != nil {
			c.position = r.field.position
		}
		return cell, true
	}
	if c.Default.Valid {
		return record.Cell{Name: c.name, Form: record.Canonical, Text: c.Default.Text}, true
	}
	return record.Cell{Name: c.name}, c.HasDefault
}

func (s *shaper) follow(r route, cells, message []record.Cell) (record.Cell, bool) {
	switch {
	case r.field == nil:
		return s.paths.Find(message, r.path)
	case r.field.seenAt != s.count:
		return record.Cell{}, false
	case r.field.times > 1:
		return record.Twice(cells[r.field.position].Name), true
	}
	return s.paths.Inside(cells[r.field.position], r.path)
}

// shapeOld reads the row before an update by the routes that the new row took, since it may hold only what changed.
func (s *shaper) shapeOld(dst, old []record.Cell) []record.Cell {
	if len(old) == 0 {
		return dst
	}
	dst, _ = s.index(dst, old)
	for _, c := range s.columns {
		if c.taken < 0 {
			continue
		}
		if cell, has := s.follow(c.routes[c.taken], old, nil); has {
			cell.Name = c.name
			dst = append(dst, cell)
		}
	}
	return dst
}

// inInputOrder gives the leading cells of a bad record. There, only keys before any other field can be trusted.
func (s *shaper) inInputOrder(shaped, given []record.Cell) (leading []record.Cell) {
	for position := -1; position < len(given); position++ {
		before := len(leading)
		for _, cell := range shaped {
			i := slices.IndexFunc(s.columns, func(c shapedColumn) bool { return c.name == cell.Name })
			isHere := i >= 0 && s.columns[i].position == position ||
				i < 0 && position >= 0 && cell.Name == given[position].Name
			if isHere && s.cfg.IsKey(strings.TrimSpace(cell.Name)) {
				leading = append(leading, cell)
			}
		}
		if position >= 0 && len(leading) == before {
			break
		}
	}
	return leading
}
