package emit

import (
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// combiner prints an ir.Combined as one WITH. A local table is a query of it, with a branch of a union for each step
// that added rows. A step that changes the table after it was read starts another such query, from the one before.
type combiner struct {
	printer
	ir.Combined
	queries []string            // of the WITH so far, laid out
	growing map[string][]string // by local table, the branches of the query that no step has read yet
	removed map[string]string   // by stored table, the query that deletes from it
	taken   map[string]int      // how often each name of a query was asked for
}

func (p printer) combined(s ir.Combined) string {
	p.local, p.outer = map[string]string{}, ir.TablesOf(s)
	c := combiner{p, s, nil, map[string][]string{}, map[string]string{}, map[string]int{}}
	last := s.Steps[len(s.Steps)-1]
	for _, step := range s.Steps[:len(s.Steps)-1] {
		c.add(step.Phase, heading(step), step.Statement)
	}
	for _, t := range s.Kept {
		c.finish(t)
		c.define("", "kept", "INSERT INTO "+TableName(p.Dialect, t)+" TABLE "+p.table(t))
	}
	c.finishInputs(last.Statement)
	body := heading(last) + layOut(p.insert(last.Statement.(ir.Insert)))
	return "WITH\n" + strings.Join(c.queries, ",\n") + "\n" + body
}

func heading(s ir.Step) string {
	if s.Purpose == "" {
		return ""
	}
	return comment(string(s.Phase) + ": " + s.Purpose)
}

func (c *combiner) add(phase ir.Phase, heading string, statement ir.Statement) {
	c.finishInputs(statement)
	_, written := statement.Access()
	name := strings.TrimPrefix(string(phase), "merge-")
	switch s := statement.(type) {
	case ir.Let:
		c.local[variablePrefix+s.Variable.Name] = "(TABLE " + c.define(heading, s.Variable.Name, c.query(s.Value)) + ")"
	case ir.Replace:
		for _, part := range c.apart(s) {
			c.add(phase, heading, part)
			heading = ""
		}
	case ir.Update:
		c.define(heading, name+"_changed", c.update(s))
	case ir.Delete:
		if !c.IsLocal(written) {
			c.removed[written.Name] = c.define(heading, name+"_removed", c.delete(s)+" RETURNING 1")
			return
		}
		c.finish(written)
		c.branch(written, heading, "SELECT * FROM "+c.source(written.As(ir.Written))+" WHERE "+c.stays(s))
	case ir.Insert:
		if !c.IsLocal(written) {
			c.define(heading, name+"_added", c.insert(c.afterRemoval(s)))
			return
		}
		if earlier := c.local[written.Name]; earlier != "" && c.growing[written.Name] == nil {
			c.branch(written, "", "SELECT * FROM "+earlier)
		}
		c.branch(written, heading, c.aligned(s))
	}
}

// stays holds for the rows that a delete leaves.
func (c *combiner) stays(s ir.Delete) string {

	return "NOT EXISTS " + Block("SELECT"+c.from(ir.Where(s.Given(), s.Where)))
}

// afterRemoval has an insert wait for the delete whose primary keys it may take.
// The writes of one statement have no order, unless one reads the other's result.
func (c *combiner) afterRemoval(s ir.Insert) ir.Insert {
	removed := c.removed[s.Into.Name]
	if removed == "" {
		return s
	}
	c.local[variablePrefix+"removed"] = "(SELECT COUNT(*) FROM " + removed + ")"
	rows := s.Rows.(ir.Project)
	filter := rows.Input.(ir.Filter)
	rows.Input = ir.Where(filter.Input, filter.Where, ir.Var("removed", ir.BigInt).Ge(ir.Int(0)))
	return ir.Insert{Into: s.Into, Rows: rows}
}

// aligned prints the rows of an insert with all the columns of its table. The first branch names and types them.
func (c *combiner) aligned(s ir.Insert) string {
	p, outputs := c.printer, s.Into.Filled(ir.OutputsOf(s.Rows))
	p.byPosition = c.growing[s.Into.Name] != nil
	for i, o := range outputs {
		if p.byPosition && o.Expr.Is(ir.Null(o.Expr.Type)) {
			outputs[i].Expr = ir.Expr{Op: ir.OpLiteral}
		}
	}
	query := p.query(ir.WithOutputs(s.Rows, outputs))
	if p.byPosition && strings.HasPrefix(query, "WITH ") {
		return Block(query)
	}
	return query
}

func (c *combiner) branch(t *ir.Table, heading, query string) {
	if c.growing[t.Name] != nil {
		query = "UNION ALL " + query
	}
	c.growing[t.Name] = append(c.growing[t.Name], indented(heading)+"  "+layOutAt(query, 2, len("),")))
}

func indented(heading string) string {
	if heading == "" {
		return ""
	}
	return "  " + strings.ReplaceAll(heading[:len(heading)-1], "\n", "\n  ") + "\n"
}

func (c *combiner) finishInputs(s ir.Statement) {
	read, _ := s.Access()
	for _, t := range ir.Scanned(read) {
		c.finish(t)
	}
}

// finish adds a local table's query to the WITH, so that it can be read.
func (c *combiner) finish(t *ir.Table) {
	if branches := c.growing[t.Name]; branches != nil && t.Work {
		name := c.name(strings.TrimPrefix(t.Name, "__"+variablePrefix))
		c.queries = append(c.queries, name+" AS (\n"+strings.Join(branches, "\n")+")")
		c.local[t.Name], c.growing[t.Name] = name, nil
	}
}

func (c *combiner) define(heading, name, query string) string {
	name = c.name(name)
	c.queries = append(c.queries, heading+layOut(name+" AS "+Block(query)))
	return name
}

func (c *combiner) name(name string) string {
	if c.taken[name]++; c.taken[name] > 1 {
		name += "_" + strconv.Itoa(c.taken[name])
	}
	return c.commonName(name)
}
