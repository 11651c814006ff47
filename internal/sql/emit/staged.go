package emit

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Narrow is a Dialect whose engine can make only some changes to a column's type. For the others the table is written anew.
type Narrow interface {
	Retypes(from, to value.Type) bool
}

func (p printer) rewrite(s ir.Alter) string {
	columns := p.names(s.Present)
	converted := ir.Call(ir.OpCast, s.Column.Type, ir.Col(s.Column.Name, s.WasType))
	for i, name := range s.Present {
		if name == s.Column.Name {
			columns[i] = p.expr(converted) + " AS " + columns[i]
		}
	}
	return "CREATE OR REPLACE TABLE " + p.table(s.Table) + " AS SELECT " + List(columns) + " FROM " + p.table(s.Table)
}

func (p printer) merge(s ir.Merge) string {
	var on, set, columns, values []string
	for _, name := range outputNames(s.Rows) {
		column, given := p.Quote(name), ir.Given+"."+p.Quote(name)
		if _, stored := s.Into.Column(name); !stored {
			continue
		} else if slices.Contains(s.Into.Key, name) {
			on = append(on, ir.Written+"."+column+" = "+given)
		} else {
			set = append(set, column+" = "+given)
		}
		columns, values = append(columns, column), append(values, given)
	}
	text := "MERGE INTO " + p.source(s.Into.As(ir.Written)) + " USING " + Block(p.query(s.Rows)) + " AS " + ir.Given + " ON " + strings.Join(on, " AND ")
	unmatched := " WHEN NOT MATCHED"
	if s.Gone.Exists() {
		gone := p.expr(s.Gone.In(ir.Given))
		text, unmatched = text+" WHEN MATCHED AND "+gone+" THEN DELETE", unmatched+" AND NOT "+gone
		if len(set) > 0 {
			text += " WHEN MATCHED THEN UPDATE SET " + List(set)
		}
	}
	return text + unmatched + " THEN INSERT " + Block(List(columns)) + " VALUES " + Block(List(values))
}
