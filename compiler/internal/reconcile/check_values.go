package reconcile

import (
	"fmt"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
)

// unlistedValues finds the values that a column's list in the spec lacks, such as a new word for a delete.
func unlistedValues(w *work.Space) (defects []defect) {
	for _, column := range w.In.Values {
		var listed []ir.Expr
		for _, v := range w.Flow.Source.ValuesOf(column.Name) {
			listed = append(listed, column.Eq(ir.Lit(v.Text, column.Type)))
		}
		if listed == nil {
			continue
		}
		shown := ir.Quoted(column.AsText())
		if w.Flow.HasSecrets() {
			shown = ir.Str("the value")
		}
		const advice = " is not among its values in the spec; add it there, and to delete_when if it marks a delete"
		message := ir.Concat(ir.Str(fmt.Sprintf("column %q: ", column.Name)), shown, ir.Str(advice))
		defects = append(defects, defect{ir.Holds(ir.Not(ir.Or(listed...))), message})
	}
	return defects
}
