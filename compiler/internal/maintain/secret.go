package maintain

import (
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// eraseNewSecrets blanks all text that can quote the input when a column becomes secret, since any
// of it may hold a value.
// The tables that have the column itself lose it with the other columns that are no longer stored.
func (m Migration) eraseNewSecrets(catalog program.Catalog) (steps []ir.Step) {
	if !m.AddsSecret() {
		return nil
	}
	contents, _ := existing(m.Next, catalog)
	for _, c := range contents {
		steps = append(steps, eraseQuotes(c, ir.True)...)
		if c.Rows == schema.ContextRows {
			steps = append(steps, ir.MergeAux.Step(ir.DeleteWhere(c.Table, schema.IsContext),
				"erase how to read bad rows again"))
		}
	}
	return steps
}

// dropUnused drops the tables that the flow no longer keeps up, and that would keep a new secret.
func (m Migration) dropUnused(catalog program.Catalog) []ir.Step {
	if !m.AddsSecret() {
		return nil
	}
	_, unused := existing(m.Next, catalog)
	return dropAll(unused)
}
