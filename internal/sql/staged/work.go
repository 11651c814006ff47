package staged

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// pending is some rows that a step has written, and that no statement has computed yet.
type pending struct {
	step ir.Step
	rows ir.Relation
}

// workTable is the union of some real tables and of some pending writes.
type workTable struct {
	*ir.Table
	stored []*ir.Table
	writes []pending
}

func (w *workTable) isEmpty() bool { return len(w.stored)+len(w.writes) == 0 }

// mostStored keeps a union short, in a work table that outlives many batches.
const mostStored = 4

func (c *call) flush(w *workTable) {
	if len(w.writes) == 0 {
		return
	}
	kept, writes := w.stored, w.writes
	if len(kept) == mostStored {
		kept, writes = nil, append([]pending{{rows: unionOf(w.Table, kept)}}, writes...)
	}
	if table := c.store(w.Table, writes, unionOfPending(writes)); table != nil {
		kept = append(kept, table)
	}
	if c.err == nil {
		w.stored, w.writes = kept, nil
	}
}

// flushAll comes before a stored table changes, since a pending write must show it as it was.
func (c *call) flushAll() {
	for _, name := range slices.Sorted(maps.Keys(c.work)) {
		c.flush(c.work[name])
	}
}

// store computes the rows that some writes come to, as a new table. It returns nil for no rows.
func (c *call) store(like *ir.Table, writes []pending, rows ir.Relation) *ir.Table {
	table := c.newTable(like)
	if c.err != nil {
		return nil
	}
	var purposes []string
	for _, p := range writes {
		if p.step.Purpose != "" {
			purposes = append(purposes, p.step.Purpose)
		}
	}
	create := ir.CreateAs{Table: table, Rows: withDistinctNames(withPlainNulls(rows))}
	step := writes[len(writes)-1].step.Phase.Step(create, "%s", strings.Join(purposes, "; "))
	if written := c.send(step); c.err != nil {
		c.err = fmt.Errorf("%s: %w", step.Name(), c.err)
	} else if written != 0 || c.script {
		return table
	}
	return nil
}

// newTable names a real table with the columns of another.
func (c *call) newTable(like *ir.Table) *ir.Table {
	prefix, role := c.workPrefix(), like.Name
	if c.err != nil {
		return nil
	}
	if at := strings.LastIndex(role, reserved); at >= 0 {
		role = role[at+len(reserved):]
	} else if len(like.Key) > 0 {
		role = "rows"
	}
	name := prefix + c.uniqueName(role)
	table := &ir.Table{Schema: c.table.Schema, Name: name, Columns: like.Columns, Key: like.Key, Work: true}
	c.made = append(c.made, table)
	return table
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
	w := &workTable{Table: t}
	c.work[t.Name] = w
	if !c.script {
		c.dropUnused()
	} else if !slices.ContainsFunc(c.filled, func(filled *ir.Table) bool { return filled.Name == t.Name }) {
		w.stored = []*ir.Table{c.newTable(t)}
		step.Statement = ir.Create{Table: w.stored[0]}
		c.send(step)
	}
}

// Load adds a real table to a work table. Fill must make it, with the columns in their order.
func (s *Session) Load(ctx context.Context, t *ir.Table, fill func(real *ir.Table) error) error {
	c := call{Session: s, ctx: ctx}
	w, table := c.workTable(t), c.newTable(t)
	if c.err != nil {
		return c.err
	}
	if err := fill(table); err != nil {
		return err
	}
	w.stored = append(w.stored, table)
	return nil
}

func (c *call) workTable(t *ir.Table) *workTable {
	if c.work[t.Name] == nil {
		c.err = cmp.Or(c.err, fmt.Errorf("internal error: there is no work table %s", t))
		return &workTable{Table: t}
	}
	return c.work[t.Name]
}

func (c *call) readWork(scan ir.Scan) ir.Relation {
	w := c.workTable(scan.Table)
	c.flush(w)
	if len(w.stored) == 1 {
		return w.stored[0].As(scan.Alias)
	}
	return ir.With(strings.TrimPrefix(w.Name, reserved), unionOf(w.Table, w.stored)).As(scan.Alias)
}

// writeWork changes no real table: an update or a delete gives a copy.
func (c *call) writeWork(step ir.Step) {
	rows, t := step.Statement.Access()
	switch write := step.Statement.(type) {
	case ir.Update:
		rows = afterUpdate(write)
	case ir.Delete:
		rows = afterDelete(write)
	}
	w, rows := c.workTable(t), c.resolve(rows, false)
	if c.err != nil {
		return
	}
	if _, adds := step.Statement.(ir.Insert); !adds {
		w.stored = nil
	}
	w.writes = append(w.writes, pending{step, shapedLike(w.Table, rows)})
}

// dropUnused drops the real tables that nothing can read any more. A script's variable may be read to the end.
func (c *call) dropUnused() {
	if c.script && len(c.variables) > 0 {
		return
	}
	var used []*ir.Table
	for _, w := range c.work {
		used = slices.Concat(used, w.stored, ir.Scanned(unionOfPending(w.writes)))
	}
	for _, o := range c.outcomes {
		used = append(append(used, o.stored), ir.Scanned(unionOfPending(o.writes))...)
	}
	c.made = slices.DeleteFunc(c.made, func(t *ir.Table) bool { return !slices.Contains(used, t) && c.drop(t) })
}
