package staged

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Limits on sizes. An engine computes a WITH again for each use, and refuses a statement of very many stages.
const (
	mostRepeated    = 4  // what is cheaper to compute again than to store
	mostInside      = 20 // of a result that is inside its reader
	mostInStatement = 50 // of the results that share a statement
)

// round computes some results, and before them those of their inputs that are worth a statement.
// A result that nothing has read yet waits, so that others can share its statement.
type round struct {
	*call
	wanted         []*result
	toStore, toAsk []*result
	sheets         map[bool]*sheet // by whether it has outcomes
	isLast         bool            // no later step can read a result, so all go with the outcomes
}

// compute also makes the checks so far, and reads the foreign tables that steps have read.
func (c *call) compute(wanted ...*result) {
	r := round{call: c, wanted: slices.Concat(c.checks, wanted), sheets: map[bool]*sheet{}}
	c.checks, r.isLast = nil, !slices.ContainsFunc(c.named(), func(n *result) bool { return !n.isEmpty() })
	all := reviewed(slices.Concat(r.wanted, c.held()))
	for _, next := range all {
		if next.isForeign() && !next.failed {
			r.wanted = append(r.wanted, next)
		}
	}
	for _, next := range all {
		if c.err == nil && usesFrom(r.wanted)[next] > 0 {
			r.take(next)
		}
	}
	r.storeWaiting()
	r.askWaiting()
	if c.inTransaction { // after an error, no commit may do without them
		c.checks = slices.DeleteFunc(r.wanted, func(q *result) bool { return !q.isCheck() })
	}
}

func (r *round) take(next *result) {
	isInput := func(waiting *result) bool { return slices.Contains(next.reads(), waiting) }
	if slices.ContainsFunc(r.toStore, isInput) {
		r.storeWaiting()
	}
	if slices.ContainsFunc(r.toAsk, isInput) {
		r.askWaiting()
	}
	roots := slices.Concat(r.wanted, r.held())
	reviewed(roots)
	isWanted, repeats := slices.Contains(r.wanted, next), usesFrom(roots)[next]-1
	isCostly := next.cost.size > mostInside || repeats*next.cost.size > mostRepeated ||
		next.cost.once && (repeats > 0 || next.value.Exists())
	switch {
	case !next.isPending() || !isWanted && !isCostly || usesFrom(r.wanted)[next] == 0:
	case next.each != nil:
		if next.order != nil { // it must be the last to be asked
			r.storeWaiting()
		}
		r.toAsk = append(r.toAsk, next)
	case isWanted && !next.isForeign():
		r.toStore = append(r.toStore, next)
	default: // by itself, so that its count tells whether it is empty
		r.storeNow([]*result{next})
	}
}

// storeWaiting keeps the outcomes apart from whatever must outlast them.
func (r *round) storeWaiting() {
	waiting := r.toStore
	r.toStore = nil
	for _, hasOutcomes := range []bool{false, true} {
		elsewhere := func(one *result) bool { return r.goesWithOutcomes(one) != hasOutcomes }
		for _, group := range grouped(slices.DeleteFunc(slices.Clone(waiting), elsewhere)) {
			r.storeNow(group)
		}
	}
}

func (r *round) goesWithOutcomes(one *result) bool { return r.isLast || r.outcomeWith(one) != nil }

// storeNow leaves the checks for later, unless their order shows: in a script, beside a foreign table, or by an error.
func (r *round) storeNow(group []*result) {
	if r.script || group[0].isForeign() {
		r.askWaiting()
	}
	if r.err != nil {
		return
	}
	written := r.store(r.sheetFor(group), group)
	if failure := r.err; failure != nil {
		r.err = nil
		r.toAsk = slices.DeleteFunc(r.toAsk, func(q *result) bool { return !q.isCheck() })
		r.askWaiting()
		r.err = cmp.Or(r.err, failure)
		return
	}
	for _, stored := range group {
		o, isCounted := r.outcomeWith(stored), len(group) == 1 && written > 0
		if o != nil && stored.stored != nil && !r.script && (!isCounted || r.can.SkipsFiles) {
			r.toAsk = append(r.toAsk, r.measure(o)...)
		}
	}
}

// sheetFor makes room for all that the round may yet store beside some results.
// A script is for reading, and so makes a table in each statement.
func (r *round) sheetFor(group []*result) *sheet {
	if r.script {
		return newSheet(len(group) > 1)
	}
	hasOutcomes := r.goesWithOutcomes(group[0])
	if r.sheets[hasOutcomes] == nil {
		r.sheets[hasOutcomes] = newSheet(true)
		for _, later := range reviewed(r.wanted) {
			if later.isPending() && later.each == nil && r.goesWithOutcomes(later) == hasOutcomes {
				r.sheets[hasOutcomes].place(later)
			}
		}
	}
	return r.sheets[hasOutcomes]
}

func (r *round) askWaiting() {
	for _, group := range grouped(r.toAsk) {
		if r.err == nil {
			r.ask(group)
		}
	}
	r.toAsk = nil
}

// grouped divides results among statements, in their order.
func grouped(all []*result) (groups [][]*result) {
	size := mostInStatement
	for _, r := range all {
		size += r.cost.size + 1
		if size > mostInStatement {
			groups, size = append(groups, nil), r.cost.size+1
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], r)
	}
	return groups
}

// store computes some results into a real table. It returns the number of rows, or -1 if that is not known.
func (c *call) store(into *sheet, group []*result) int64 {
	parts, role := make([]*part, len(group)), group[0].role
	for i, r := range group {
		parts[i] = &part{table: into.Table, columns: into.place(r)}
		if into.isShared {
			parts[i].name, role = c.uniqueName(r.role), "parts"
		}
	}
	isNew := into.Name == ""
	rows := c.pack(into, group, parts, isNew)
	step := stepOf(group, ir.Insert{Into: into.Table, Rows: rows})
	if isNew {
		c.name(into.Table, role)
		step.Statement = ir.CreateAs{Table: into.Table, Rows: rows}
	}
	written := c.send(step)
	for i, r := range group {
		r.end(c.err)
		if !r.failed && written != 0 {
			r.stored = parts[i]
		}
	}
	if c.err != nil {
		c.err = fmt.Errorf("%s: %w", step.Name(), c.err)
	}
	return written
}

// ask gets the rows of some results in one query. Each has its own in turn, so the first check to refuse is heard.
func (c *call) ask(group []*result) {
	if c.script {
		c.writeDown(group)
		return
	} else if only := group[0].writes[0]; len(group) == 1 && only.step.Statement == nil {
		c.query(c.ready(only.rows), group[0].each) // it may be long, or in order
		group[0].end(c.err)
		return
	}
	all, parts := newSheet(true), make([]*part, len(group))
	for i, r := range slices.Backward(group) { // only the last can have an order, and its columns keep their names
		parts[i] = &part{name: r.Name, columns: all.place(r)}
	}
	var answers [][]value.Value
	rows := ir.Sort{Input: c.pack(all, group, parts, false), Order: group[len(group)-1].order}
	c.query(rows, func(row []value.Value) error {
		answers = append(answers, slices.Clone(row))
		return nil
	})
	if c.err != nil {
		c.err = fmt.Errorf("%s: %w", stepOf(group, nil).Name(), c.err)
	}
	for i, r := range group {
		for _, row := range answers {
			if c.err == nil && row[0].Text == r.Name {
				c.err = r.each(all.pick(row, parts[i]))
			}
		}
		r.end(c.err)
	}
}

func (s *Session) ready(rows ir.Relation) ir.Relation {
	return withDistinctNames(s.expander().Rows(rows))
}

// stepOf gives a statement the purposes of the steps inside it that no other has had.
func stepOf(group []*result, statement ir.Statement) ir.Step {
	step := ir.Step{Phase: ir.Read, Statement: statement}
	var purposes []string
	for _, r := range reviewed(group) {
		for i := range r.writes {
			inside := &r.writes[i].step
			step.Phase = cmp.Or(inside.Phase, step.Phase)
			if inside.Purpose != "" {
				purposes, inside.Purpose = append(purposes, inside.Purpose), ""
			}
		}
	}
	step.Purpose = strings.Join(purposes, "; ")
	return step
}
