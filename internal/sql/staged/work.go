package staged

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// scope is what the names in a step stand for.
type scope struct {
	work      map[string]*result
	variables map[string]ir.Expr // a constant, a result, or one of the engine's own
}

// named is the results that a later step can read.
func (s *Session) named() (all []*result) {
	for _, names := range []scope{s.scope, s.atBegin} {
		all = slices.AppendSeq(all, maps.Values(names.work))
		for _, v := range names.variables {
			if r := s.results[v.Name]; r != nil {
				all = append(all, r)
			}
		}
	}
	return all
}

// held is the results that the session may yet need.
func (s *Session) held() []*result {
	all := slices.Concat(s.named(), s.checks)
	for _, o := range s.outcomes {
		all = append(all, o.rows)
		for _, w := range o.writes {
			all = append(all, w.reads...)
		}
	}
	return all
}

// perishable is the results that must be computed before a stored table changes. Variables become constants then.
func (s *Session) perishable() []*result {
	named := s.named()
	reviewed(named)
	return slices.DeleteFunc(named, func(r *result) bool { return r.failed || !r.cost.readsStored && r.each == nil })
}

// name makes a table one of the session's real ones.
func (c *call) name(t *ir.Table, role string) {
	if prefix := c.workPrefix(); c.err == nil {
		t.Schema, t.Name = c.table.Schema, prefix+c.uniqueName(role)
		c.made = append(c.made, t)
	}
}

// uniqueName numbers a name from its second use on.
func (s *Session) uniqueName(name string) string {
	s.names[name]++
	if s.names[name] > 1 {
		return name + "_" + strconv.Itoa(s.names[name])
	}
	return name
}

// createWork makes a work table empty. In a script, one that no step fills gets a real table, since scd2c run
// would load it. As an empty one it would hide every step.
func (c *call) createWork(step ir.Step, t *ir.Table) {
	r := c.define(t)
	c.work[t.Name] = r
	if !c.script {
		c.dropUnused()
	} else if !slices.ContainsFunc(c.filled, func(filled *ir.Table) bool { return filled.Name == t.Name }) {
		r.stored = &part{table: &ir.Table{Columns: t.Columns, Key: t.Key, Work: true}}
		c.name(r.stored.table, r.role)
		step.Statement = ir.Create{Table: r.stored.table}
		c.send(step)
	}
}

// Load adds rows to a work table. Chunks passes on the texts of queries that have its columns.
// A single one waits until it is read, and so needs no real table of its own.
func (s *Session) Load(ctx context.Context, t *ir.Table, chunks func(each func(query string) error) error) error {
	c := call{Session: s, ctx: ctx}
	loaded, own := c.define(t), newSheet(false)
	err := chunks(func(query string) error {
		if loaded.isPending() {
			c.store(own, []*result{loaded})
		}
		chunk := &ir.Table{Query: query, Columns: t.Columns}
		loaded.writes = []write{{
			step: ir.Step{Phase: ir.Read, Purpose: "loading rows"},
			rows: ir.SelectFrom(chunk.As("chunk"), t.All().Outputs()), cost: cost{size: mostInStatement},
		}}
		return c.err
	})
	if err == nil && loaded.stored != nil {
		c.store(own, []*result{loaded})
	}
	if c.err = cmp.Or(c.err, err); c.err == nil {
		c.add(t, c.copyOf(loaded))
	}
	return c.err
}

func (c *call) workTable(t *ir.Table) *result {
	if c.work[t.Name] == nil {
		c.err = cmp.Or(c.err, fmt.Errorf("internal error: there is no work table %s", t))
		return c.define(t)
	}
	return c.work[t.Name]
}

// add inserts into a work table.
func (c *call) add(t *ir.Table, w write) {
	before := c.workTable(t)
	writes := before.writes
	if before.isRead || before.stored != nil {
		writes = []write{c.copyOf(before)}
	}
	c.work[t.Name] = c.define(t, slices.Concat(writes, []write{w})...)
}

// writeWork gives a work table's name to a new result.
func (c *call) writeWork(step ir.Step) {
	rows, t := step.Statement.Access()
	switch change := step.Statement.(type) {
	case ir.Update:
		rows = afterUpdate(change)
	case ir.Delete:
		rows = afterDelete(change)
	}
	w := c.writeOf(step, shapedLike(t, c.resolve(rows, false)))
	if _, adds := step.Statement.(ir.Insert); adds {
		c.add(t, w)
	} else {
		w.otherwise = []write{c.copyOf(c.workTable(t))}
		c.work[t.Name] = c.define(t, w)
	}
}

// writeOf is newWrite for rows that change nothing if the step has nothing to do.
func (c *call) writeOf(step ir.Step, rows ir.Relation) write {
	w := c.newWrite(step, rows)
	for _, t := range step.Needs() {
		if t.Work {
			w.needs = append(w.needs, c.workTable(t))
		}
	}
	return w
}

// EndWork says that no later step reads the work tables, or a variable that the open transaction has computed.
// They then need not outlast its commit.
func (s *Session) EndWork() {
	clear(s.work)
	clear(s.atBegin.work)
	maps.DeleteFunc(s.variables, func(name string, v ir.Expr) bool {
		return s.results[v.Name] != nil && v.Name != s.atBegin.variables[name].Name
	})
}

// dropUnused drops the real tables that nothing can read any more.
func (c *call) dropUnused() {
	uses, used := usesFrom(c.held()), map[*ir.Table]bool{}
	maps.DeleteFunc(c.results, func(_ string, r *result) bool { return uses[r] == 0 })
	for r := range uses {
		if r.stored != nil {
			used[r.stored.table] = true
		}
	}
	c.made = slices.DeleteFunc(c.made, func(t *ir.Table) bool { return !used[t] && c.drop(t) })
}
