package staged

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// result is some rows that never change: those of a work table at one moment, of an outcome, of a variable or of a
// query. Until they are computed, whatever reads them has their writes inside it.
type result struct {
	*ir.Table        // stands for it in the queries that read it
	role      string // its name in SQL
	number    int    // it reads only results with a lower one

	writes []write // whose union it is. There are none once it is computed
	cost   cost    // of those, with all that is inside them
	isRead bool
	failed bool

	stored *part                     // nil if it has no row
	each   func([]value.Value) error // if set, it is asked for, and not stored
	order  []ir.Order                // in which it is asked for
	value  ir.Expr                   // set for a variable

	within  ir.Expr // bounds the keys of an outcome
	buckets *result // of its keys, if they have been asked for
}

// write is the rows that one step gives a result.
type write struct {
	step      ir.Step
	rows      ir.Relation
	cost      cost
	reads     []*result
	needs     []*result // if one is empty, otherwise takes the write's place
	otherwise []write
	foreign   bool // it reads a table that can change without a commit of the flow
}

// cost is what speaks against having a query inside another.
type cost struct {
	size        int  // about the number of times that its rows are shuffled
	readsStored bool // it is true only until the next commit
	once        bool // a second time it would scan a large table again, or give other rows
}

func (a cost) plus(b cost) cost {
	return cost{a.size + b.size, a.readsStored || b.readsStored, a.once || b.once}
}

func (s *Session) define(like *ir.Table, writes ...write) *result {
	s.defined++
	r := &result{role: like.Name, number: s.defined, writes: writes}
	if at := strings.LastIndex(like.Name, reserved); at >= 0 {
		r.role = like.Name[at+len(reserved):]
	}
	r.Table = &ir.Table{Name: r.role + " " + strconv.Itoa(r.number), Columns: like.Columns, Key: like.Key, Work: true}
	return r
}

// read lets a query refer to a result.
func (s *Session) read(r *result) ir.Scan {
	s.results[r.Name], r.isRead = r, true
	return r.Rows()
}

// copyOf is a write of all of a result's rows.
func (s *Session) copyOf(r *result) write {
	return s.newWrite(ir.Step{}, ir.SelectFrom(s.read(r), r.All().Outputs()))
}

// newWrite takes stock of rows that are resolved.
func (s *Session) newWrite(step ir.Step, rows ir.Relation) write {
	w := write{step: step, rows: rows}
	rewriter(func(e ir.Expr) ir.Expr {
		if e.Op == ir.OpVariable && s.results[e.Name] != nil {
			w.reads = append(w.reads, s.results[e.Name])
		}
		w.cost.once = w.cost.once || e.Op == ir.OpUnique || e.Op == ir.OpNow
		return e
	}, func(r ir.Relation) ir.Relation {
		if scan, isScan := r.(ir.Scan); isScan && scan.Table.Work {
			w.reads = append(w.reads, s.results[scan.Table.Name])
		} else if isScan {
			isOwn := s.owns(scan.Table)
			isLedger := isOwn && scan.Table.Guarded
			w.cost, w.foreign = w.cost.plus(cost{readsStored: true, once: !isLedger}), w.foreign || !isOwn
		}
		w.cost = w.cost.plus(costOf(r))
		return r
	}).Rows(rows)
	for _, t := range ir.Needs(ir.Insert{Rows: rows}) {
		if t.Work {
			w.needs = append(w.needs, s.results[t.Name])
		}
	}
	return w
}

// costOf leaves out the relation's inputs.
func costOf(r ir.Relation) (c cost) {
	switch r := r.(type) {
	case ir.Join:
		c.size = 2
	case ir.Union:
		c.size = len(r.Inputs) - 1
	case ir.Aggregate:
		c.size = min(1, len(r.Groups))
	case ir.Project:
		if r.Distinct {
			c.size = 1
		}
	case ir.Window:
		c.size = len(r.Frames)
		c.once = slices.ContainsFunc(r.Frames, func(f *ir.Frame) bool { return len(f.Order) == 0 })
	case ir.Sort:
		c.once = r.Limit > 0 && len(r.Order) == 0
	}
	return c
}

// rewriter is an ir.Rewriter that also goes into subqueries.
func rewriter(leaf func(ir.Expr) ir.Expr, relation func(ir.Relation) ir.Relation) ir.Rewriter {
	w := ir.Rewriter{Relation: relation}
	w.Leaf = func(e ir.Expr) ir.Expr {
		if e.Op == ir.OpScalar {
			return ir.Scalar(w.Rows(*e.Query).(ir.Sort))
		}
		return leaf(e)
	}
	return w
}

func (r *result) isPending() bool { return len(r.writes) > 0 }
func (r *result) isEmpty() bool   { return !r.isPending() && r.stored == nil }
func (r *result) isForeign() bool {
	return slices.ContainsFunc(r.writes, func(w write) bool { return w.foreign })
}

// end notes how the statement that computes it has ended.
func (r *result) end(err error) {
	r.failed = err != nil
	if !r.failed {
		r.writes, r.cost = nil, cost{}
	}
}

func (r *result) isCheck() bool {
	return slices.ContainsFunc(r.writes, func(w write) bool {
		_, is := w.step.Statement.(ir.MustBeEmpty)
		return is
	})
}

func (r *result) reads() (all []*result) {
	for _, w := range r.writes {
		all = append(all, w.reads...)
	}
	return all
}

// review leaves out the writes that an empty result makes pointless, and adds up the cost of the others.
// The results that it reads must have had theirs.
func (r *result) review() {
	r.writes = useful(r.writes)
	r.cost = cost{size: max(0, len(r.writes)-1)}
	for _, w := range r.writes {
		r.cost = r.cost.plus(w.cost)
	}
	for _, read := range r.reads() {
		r.cost = r.cost.plus(read.cost)
	}
}

func useful(writes []write) (kept []write) {
	for _, w := range writes {
		if slices.ContainsFunc(w.needs, (*result).isEmpty) {
			kept = append(kept, useful(w.otherwise)...)
		} else {
			kept = append(kept, w)
		}
	}
	return kept
}

// usesFrom finds all that some results lead to, and counts the places that read each. To be a root counts as one.
func usesFrom(roots []*result) map[*result]int {
	uses := map[*result]int{}
	for next := slices.Clone(roots); len(next) > 0; next = next[1:] {
		uses[next[0]]++
		if uses[next[0]] == 1 {
			next = append(next, next[0].reads()...)
		}
	}
	return uses
}

// reviewed is all that some results lead to, in order, and with what is known by now.
func reviewed(roots []*result) []*result {
	all := slices.SortedFunc(maps.Keys(usesFrom(roots)), func(a, b *result) int { return a.number - b.number })
	for _, r := range all {
		r.review()
	}
	return all
}

// expander replaces each result by a query of real tables.
func (s *Session) expander() ir.Rewriter {
	return rewriter(func(e ir.Expr) ir.Expr {
		r := s.results[e.Name]
		if e.Op != ir.OpVariable || r == nil {
			return e
		} else if r.isEmpty() {
			return r.value
		}
		rows := s.rowsOf(r)
		if only, isProject := rows.(ir.Project); isProject && only.Input == nil {
			return only.Outputs[0].Expr
		}
		return ir.Scalar(ir.Sort{Input: withDistinctNames(rows)})
	}, func(rows ir.Relation) ir.Relation {
		scan, isScan := rows.(ir.Scan)
		if !isScan || !scan.Table.Work {
			return rows
		}
		r := s.results[scan.Table.Name]
		if r.stored != nil && r.stored.name == "" {
			return r.stored.table.As(scan.Alias)
		}
		return ir.With(r.role, s.rowsOf(r)).As(scan.Alias)
	})
}

func (s *Session) rowsOf(r *result) ir.Relation {
	if r.stored != nil {
		return r.stored.rows(r.All())
	} else if r.isEmpty() {
		return shapedLike(r.Table, ir.SelectFrom(ir.Where(nil, ir.False)))
	}
	var inputs []ir.Relation
	for _, w := range r.writes {
		inputs = append(inputs, shapedLike(r.Table, s.expander().Rows(w.rows)))
	}
	return unionOf(inputs)
}
