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
	growing map[string][]branch // by local table, the branches of the query that no step has read yet
	before  map[string]string   // by stored table, the last query that deleted or changed its rows
	taken   map[string]int      // how often each name of a query was asked for
}

type branch struct{ heading, query string }

func (p printer) combined(s ir.Combined) string {
	p.local, p.outer = map[string]string{}, ir.TablesOf(s)
	c := combiner{p, s, nil, map[string][]branch{}, map[string]string{}, map[string]int{}}
	last := s.Steps[len(s.Steps)-1]
	for _, step := range s.Steps[:len(s.Steps)-1] {
		c.add(heading(step), step.Statement)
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

func (c *combiner) add(heading string, statement ir.Statement) {
	c.finishInputs(statement)
	_, written := statement.Access()
	name := "target"
	if written != nil {
		if _, role, isOwn := strings.Cut(written.Name, "__"+variablePrefix); isOwn {
			name = role
		}
	}
	switch s := statement.(type) {
	case ir.Let:
		b := c.hoist(heading, s.Value, false)
		c.local[variablePrefix+s.Variable.Name] = "(TABLE " + c.define(b.heading, s.Variable.Name, b.query) + ")"
	case ir.Replace:
		for _, part := range c.apart(s) {
			c.add(heading, part)
			heading = ""
		}
	case ir.Update:
		if c.before[written.Name] == "" {
			c.define(heading, name+"_changed", c.update(s))
			return
		}
		update := c.update(s) + " AND " + c.expr(c.waitFor(written))
		c.before[written.Name] = c.define(heading, name+"_changed", update+" RETURNING 1")
	case ir.Delete:
		if !c.IsLocal(written) {
			c.before[written.Name] = c.define(heading, name+"_removed", c.delete(s)+" RETURNING 1")
			return
		}
		c.finish(written)
		c.grow(written, branch{heading, "SELECT * FROM " + c.source(written.As(ir.Written)) + " WHERE " + c.stays(s)})
	case ir.Insert:
		if !c.IsLocal(written) {
			for _, t := range c.Local { // so that the writes come last
				c.finish(t)
			}
			c.define(heading, name+"_added", c.insert(c.afterChanges(s)))
			return
		}
		if earlier := c.local[written.Name]; earlier != "" && c.growing[written.Name] == nil {
			c.grow(written, branch{query: "SELECT * FROM " + earlier})
		}
		c.grow(written, c.aligned(heading, s))
	}
}

// stays holds for the rows that a delete leaves.
func (c *combiner) stays(s ir.Delete) string {
	return "NOT EXISTS " + Block("SELECT"+c.from(ir.Where(s.Given(), s.Where)))
}

// waitFor always holds, but only once the earlier write to a table is done. The writes of one statement have no other
// order, and a row may need the place of another, in the primary key or in a constraint of the user's.
func (c *combiner) waitFor(t *ir.Table) ir.Expr {
	c.local[variablePrefix+"written"] = "(SELECT COUNT(*) FROM " + c.before[t.Name] + ")"
	return ir.Var("written", ir.BigInt).Ge(ir.Int(0))
}

// afterChanges has an insert wait for those. It also sorts the rows, since the index takes them faster that way.
func (c *combiner) afterChanges(s ir.Insert) ir.Insert {
	if c.before[s.Into.Name] == "" {
		return s
	}
	rows := s.Rows.(ir.Project)
	filter := rows.Input.(ir.Filter)
	rows.Input = ir.Where(filter.Input, filter.Where, c.waitFor(s.Into))
	key, _ := s.Into.Column(s.Into.Key[0])
	return ir.Insert{Into: s.Into, Rows: ir.Sort{Input: rows, Order: ir.Refer(key.Column).Ascending()}}
}

// aligned prints the rows of an insert with all the columns of its table. The first branch names and types them.
func (c *combiner) aligned(heading string, s ir.Insert) branch {
	outputs, byPosition := s.Into.Filled(ir.OutputsOf(s.Rows)), c.growing[s.Into.Name] != nil
	for i, o := range outputs {
		if byPosition && o.Expr.Is(ir.Null(o.Expr.Type)) {
			outputs[i].Expr = ir.Expr{Op: ir.OpLiteral}
		}
	}
	return c.hoist(heading, ir.WithOutputs(s.Rows, outputs), byPosition)
}

// hoist makes the named parts of some rows queries of the WITH, and prints the rest. The first takes the heading.
func (c *combiner) hoist(heading string, rows ir.Relation, byPosition bool) branch {
	rows = ir.Rewriter{Relation: func(r ir.Relation) ir.Relation {
		named, isNamed := r.(ir.Named)
		if !isNamed {
			return r
		}
		named.Name = c.unique(named.Name)
		c.queries = append(c.queries, heading+layOut(c.commonName(named.Name)+" AS "+Block(c.selection(named.Input))))
		heading = ""
		return named
	}}.Rows(rows)
	p := c.printer
	p.byPosition = byPosition
	return branch{heading, p.selection(rows)}
}

func (c *combiner) grow(t *ir.Table, b branch) { c.growing[t.Name] = append(c.growing[t.Name], b) }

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
	branches, role := c.growing[t.Name], strings.TrimPrefix(t.Name, "__"+variablePrefix)
	if branches == nil || !t.Work {
		return
	}
	c.growing[t.Name] = nil
	if len(branches) == 1 {
		c.local[t.Name] = c.define(branches[0].heading, role, branches[0].query)
		return
	}
	c.local[t.Name] = c.commonName(c.unique(role))
	text, union := c.local[t.Name]+" AS (", ""
	for _, b := range branches {
		text, union = text+"\n"+indented(b.heading)+"  "+layOutAt(union+b.query, 2, len("),")), "UNION ALL "
	}
	c.queries = append(c.queries, text+")")
}

func (c *combiner) define(heading, name, query string) string {
	name = c.commonName(c.unique(name))
	c.queries = append(c.queries, heading+layOut(name+" AS "+Block(query)))
	return name
}

func (c *combiner) unique(name string) string {
	if c.taken[name]++; c.taken[name] > 1 {
		name += "_" + strconv.Itoa(c.taken[name])
	}
	return name
}
