package emit

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
)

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
	if s.Within.Exists() && !s.Within.Is(ir.True) {
		on = append(on, p.expr(s.Within))
	}
	inserted := Block(List(columns)) + " VALUES " + Block(List(values))
	// A program names the columns, since a migration or a user may have given the table more.
	if p.inScript && p.Capabilities().MergesByName && len(columns) == len(s.Into.Columns) {
		set, inserted = []string{"*"}, "*"
	}
	text := "MERGE INTO " + p.source(s.Into.As(ir.Written)) +
		" USING " + Block(p.query(s.Rows)) + " AS " + ir.Given + " ON " + strings.Join(on, " AND ")
	unmatched := " WHEN NOT MATCHED"
	if s.Gone.Exists() {
		gone := p.expr(s.Gone.In(ir.Given))
		text += " WHEN MATCHED AND " + gone + " THEN DELETE" + clause("WHEN MATCHED THEN UPDATE SET", List(set))
		unmatched += " AND NOT " + gone
	}
	return text + unmatched + " THEN INSERT " + inserted
}
