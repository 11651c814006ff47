package read

import (
	"strconv"

	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// A table in another database is copied as text, and the copy is read as a table of
// the flow's own database would be. So the source only runs one plain query.

func isCopied(w *work.Space) bool {
	return w.Options.FromTable && (w.Flow.Source.Elsewhere() || w.Options.Apart)
}

func copyColumns(w *work.Space) (number, problem ir.Expr) {
	return w.WorkColumn("number", ir.BigInt), w.WorkColumn("copy_problem", ir.Text)
}

// copied reads the same columns from the copy.
func (r Foreign) copied() Foreign {
	number, problem := copyColumns(r.w)
	r.sources, r.isCopy = make(ir.Tuple, len(r.columns)), true
	for i, c := range r.columns {
		r.sources[i] = ir.Col("column_"+strconv.Itoa(i+1), schema.RawText(c).Type)
	}
	r.Table = schema.WorkTable("copy", "the rows of "+r.w.Flow.Source.Table.String()+", as text",
		[]string{number.Name}, ir.Required(number), ir.Optional(problem), ir.Optional(r.sources...))
	return r
}

// Copy says how a source table in another database is copied, or is nil.
func Copy(w *work.Space) *program.Copy {
	if !isCopied(w) {
		return nil
	}
	source, _ := sourceTable(w)
	return &program.Copy{Table: source.copied().Table, Names: source.columns.Names(), Rows: source.asText()}
}

func (r Foreign) asText() ir.Relation {
	var outputs []ir.Output
	for i, to := range r.copied().sources {
		outputs = append(outputs, ir.Set(to, r.spelled(i))...)
	}
	if !r.w.In.Digest.Exists() {
		return ir.SelectFrom(r.Table.As(ir.Given), outputs)
	}
	c := newCursor(r.w)
	return ir.Sort{Input: ir.SelectFrom(c.rows(c.from(c.Start)), outputs), Order: ir.Tuple{c.column}.Ascending()}
}
