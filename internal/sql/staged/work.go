package staged

import (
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

// shaping makes other rows of some.
type shaping func(ir.Relation) ir.Relation

// workTable is the union of some real tables and of some pending writes.
type workTable struct {
	*ir.Table
	stored []*ir.Table
	writes []pending
}

func (w *workTable) isEmpty() bool { return len(w.stored)+len(w.writes) == 0 }

// mostStored keeps a union short, in a work table that outlives many batches.
const mostStored = 4

func (s *Session) flush(ctx context.Context, w *workTable) error {
	if len(w.writes) == 0 {
		return nil
	}
	kept, writes := w.stored, w.writes
	if len(kept) == mostStored {
		kept, writes = nil, append([]pending{{rows: unionOf(w.Table, kept)}}, writes...)
	}
	table, err := s.store(ctx, w.Table, writes, nil)
	if err != nil {
		return err
	}
	w.stored, w.writes = kept, nil
	if table != nil {
		w.stored = append(w.stored, table)
	}
	return nil
}

// flushAll comes before a stored table changes, since a pending write must show it as it was.
func (s *Session) flushAll(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(s.work)) {
		if err := s.flush(ctx, s.work[name]); err != nil {
			return err
		}
	}
	return nil
}

// store computes the union of some writes as a new table, by way of finish if that is set.
// It returns nil for no rows.
func (s *Session) store(ctx context.Context, like *ir.Table, writes []pending, finish shaping) (*ir.Table, error) {
	table, err := s.newTable(ctx, like)
	if err != nil {
		return nil, err
	}
	var purposes []string
	rows := unionOfPending(writes)
	for _, p := range writes {
		if p.step.Purpose != "" {
			purposes = append(purposes, p.step.Purpose)
		}
	}
	if finish != nil {
		rows = finish(rows)
	}
	create := ir.CreateAs{Table: table, Rows: withDistinctNames(rows)}
	step := writes[len(writes)-1].step.Phase.Step(create, "%s", strings.Join(purposes, "; "))
	written, err := s.db.Exec(ctx, step)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", step.Name(), err)
	} else if written == 0 {
		return nil, nil
	}
	return table, nil
}

// newTable names a real table with the columns of another.
func (s *Session) newTable(ctx context.Context, like *ir.Table) (*ir.Table, error) {
	prefix, err := s.workPrefix(ctx)
	if err != nil {
		return nil, err
	}
	role := like.Name
	if at := strings.LastIndex(role, reserved); at >= 0 {
		role = role[at+len(reserved):]
	} else if len(like.Key) > 0 {
		role = "rows"
	}
	name := prefix + s.uniqueName(role)
	table := &ir.Table{Schema: s.table.Schema, Name: name, Columns: like.Columns, Key: like.Key, Work: true}
	s.made = append(s.made, table)
	return table, nil
}

// uniqueName numbers a name from its second use on.
func (s *Session) uniqueName(name string) string {
	s.names[name]++
	if s.names[name] > 1 {
		return name + "_" + strconv.Itoa(s.names[name])
	}
	return name
}

// Load adds a real table to a work table. Fill must make it, with the columns in their order.
func (s *Session) Load(ctx context.Context, t *ir.Table, fill func(real *ir.Table) error) error {
	table, err := s.newTable(ctx, t)
	if err == nil {
		err = fill(table)
	}
	if err == nil {
		s.work[t.Name].stored = append(s.work[t.Name].stored, table)
	}
	return err
}

func (s *Session) workTable(t *ir.Table) (*workTable, error) {
	if s.work[t.Name] == nil {
		return nil, fmt.Errorf("internal error: there is no work table %s", t)
	}
	return s.work[t.Name], nil
}

func (s *Session) readWork(ctx context.Context, scan ir.Scan) (ir.Relation, error) {
	w, err := s.workTable(scan.Table)
	if err != nil {
		return scan, err
	}
	if err := s.flush(ctx, w); err != nil {
		return scan, err
	}
	if len(w.stored) == 1 {
		return w.stored[0].As(scan.Alias), nil
	}
	return ir.With(strings.TrimPrefix(w.Name, reserved), unionOf(w.Table, w.stored)).As(scan.Alias), nil
}

// writeWork changes no real table: an update or a delete gives a copy.
func (s *Session) writeWork(ctx context.Context, step ir.Step) error {
	var rows ir.Relation
	switch write := step.Statement.(type) {
	case ir.Insert:
		rows = write.Rows
	case ir.Update:
		rows = afterUpdate(write)
	case ir.Delete:
		rows = afterDelete(write)
	}
	w, err := s.workTable(targetOf(step.Statement))
	if err != nil {
		return err
	}
	rows, err = s.resolve(ctx, rows, nil)
	if err != nil {
		return err
	}
	if _, adds := step.Statement.(ir.Insert); !adds {
		w.stored = nil
	}
	w.writes = append(w.writes, pending{step, shapedLike(w.Table, rows)})
	return nil
}

// dropUnused drops the real tables that nothing can read any more. A script's variable may be read to the end.
func (s *Session) dropUnused(ctx context.Context) error {
	var used []*ir.Table
	note := func(writes []pending, tables ...*ir.Table) {
		used = append(used, tables...)
		for _, p := range writes {
			used = append(used, ir.Scanned(p.rows)...)
		}
	}
	for _, w := range s.work {
		note(w.writes, w.stored...)
	}
	for _, o := range s.outcomes {
		note(o.writes, o.stored)
	}
	if s.script && len(s.variables) > 0 {
		return nil
	}
	for i := 0; i < len(s.made); {
		if slices.Contains(used, s.made[i]) {
			i++
		} else if err := s.drop(ctx, s.made[i]); err != nil {
			return err
		} else {
			s.made = slices.Delete(s.made, i, i+1)
		}
	}
	return nil
}

func (s *Session) drop(ctx context.Context, t *ir.Table) error {
	_, err := s.db.Exec(ctx, ir.Commit.Step(ir.Drop{Table: t}, ""))
	return err
}
