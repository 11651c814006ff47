package staged

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// partName says which result a row of a sheet belongs to.
var partName = ir.Col(reserved+"part", ir.Text)

// sheet has the rows of several results, as a real table or as the answer to a query.
// They share the columns that have the same name and type.
type sheet struct {
	*ir.Table
	isShared bool           // else it has one result, and no partName
	places   map[string]int // of the columns, by their names in small letters
}

// part is where a result is stored.
type part struct {
	table   *ir.Table
	name    string // empty if it has the table to itself
	columns []string
}

func newSheet(isShared bool) *sheet {
	s := &sheet{&ir.Table{Work: true}, isShared, map[string]int{}}
	if isShared {
		s.Columns = ir.Optional(partName)
	}
	return s
}

// place finds a column for each of a result's, and adds those that are missing.
func (s *sheet) place(r *result) (names []string) {
	for _, c := range r.Columns {
		name := c.Name
		c.Type.Length = 0
		at, exists := s.places[strings.ToLower(name)]
		for exists && s.Columns[at].Type != c.Type {
			name += reserved
			at, exists = s.places[strings.ToLower(name)]
		}
		if !exists {
			at = len(s.Columns)
			s.places[strings.ToLower(name)], s.Columns = at, append(s.Columns, ir.Optional(ir.Col(name, c.Type))...)
		}
		names = append(names, s.Columns[at].Name)
	}
	return names
}

// pick takes a part's values from a row of the sheet.
func (s *sheet) pick(row []value.Value, p *part) (values []value.Value) {
	for _, name := range p.columns {
		values = append(values, row[s.places[strings.ToLower(name)]])
	}
	return values
}

// pack is the rows of some results, in their columns of a sheet. Those that make a table give it all, with their types.
func (s *Session) pack(into *sheet, group []*result, parts []*part, makesTable bool) ir.Relation {
	isUnused := func(c ir.Column) bool {
		uses := func(p *part) bool { return slices.Contains(p.columns, c.Name) }
		return !makesTable && c.Name != partName.Name && !slices.ContainsFunc(parts, uses)
	}
	used := &ir.Table{Columns: slices.DeleteFunc(slices.Clone(into.Columns), isUnused)}
	var inputs []ir.Relation
	for i, r := range group {
		for _, w := range r.writes {
			rows, outputs := unsorted(s.expander().Rows(w.rows)), ir.Set(partName, ir.Str(parts[i].name))
			for at, o := range ir.OutputsOf(rows) {
				if t := r.Columns[at].Type; makesTable && !s.script && t.IsNumber() && o.Expr.Op == ir.OpColumn {
					o.Expr = ir.Call(ir.OpCast, t, o.Expr)
				}
				outputs = append(outputs, o.Expr.As(parts[i].columns[at]))
			}
			inputs = append(inputs, shapedLike(used, ir.WithOutputs(rows, outputs)))
		}
	}
	return withDistinctNames(withPlainNulls(unionOf(inputs)))
}

// rows picks a part from its table, and gives its columns their own names.
func (p *part) rows(own ir.Tuple, conditions ...ir.Expr) ir.Project {
	if p.name != "" {
		conditions = append(ir.Tuple{partName.Eq(ir.Str(p.name))}, conditions...)
	}
	outputs := own.Outputs()
	for i, name := range p.columns {
		outputs[i].Expr.Name = name
	}
	return ir.SelectFrom(ir.Where(p.table.Rows(), conditions...), outputs)
}
