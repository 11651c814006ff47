package emit

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
)

func (p printer) merge(s ir.Merge) string {
	var on []ir.Expr
	var set, columns, values []string
	for _, name := range outputNames(s.Rows) {
		column, given := p.Quote(name), ir.Given+"."+p.Quote(name)
		if c, stored := s.Into.Column(name); !stored {
			continue
		} else if slices.Contains(s.Into.Key, name) {
			on = append(on, ir.Refer(c.Column).Match(ir.Written, ir.Given))
		} else {
			set = append(set, column+" = "+given)
		}
		columns, values = append(columns, column), append(values, given)
	}
	inserted := Block(List(columns)) + " VALUES " + Block(List(values))
	// A program names the columns, since a migration or a user may have given the table more.
	if p.inScript && p.Capabilities().MergesByName && len(columns) == len(s.Into.Columns) {
		set, inserted = []string{"*"}, "*"
	}
	text := "MERGE INTO " + p.source(s.Into.As(ir.Written)) +
		" USING " + Block(p.query(s.Rows)) + " AS " + ir.Given + " ON " + p.expr(ir.And(append(on, s.Within)...))
	unmatched := " WHEN NOT MATCHED"
	if s.Gone.Exists() {
		gone := p.expr(s.Gone.In(ir.Given))
		text += " WHEN MATCHED AND " + gone + " THEN DELETE" + clause("WHEN MATCHED THEN UPDATE SET", List(set))
		unmatched += " AND NOT " + gone
	}
	return text + unmatched + " THEN INSERT " + inserted
}
