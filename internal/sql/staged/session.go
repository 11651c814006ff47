package staged

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Session stands in for an engine's own. It is not safe for concurrent use.
type Session struct {
	db  Database
	can ir.Capabilities

	script     bool        // the steps are only written down, so no result can be looked at
	transcript []ir.Step   // those steps
	filled     []*ir.Table // the tables that the script writes

	scope
	results map[string]*result // those that are read, by the names that stand for them
	defined int
	checks  []*result   // that are still to be made
	made    []*ir.Table // the real tables behind the results
	names   map[string]int

	inTransaction bool
	atBegin       scope
	outcomes      []*outcome

	claims
}

// New starts a session. Until Beside or CatchUp is called, it can only read, and write single statements.
func New(db Database, can ir.Capabilities) *Session {
	empty := scope{map[string]*result{}, map[string]ir.Expr{}}
	return &Session{db: db, can: can, scope: empty, results: map[string]*result{}, names: map[string]int{}}
}

// Exec runs a step that returns no rows.
func (s *Session) Exec(ctx context.Context, step ir.Step) error {
	return s.do(ctx, func(c *call) { c.exec(step) })
}

func (c *call) exec(step ir.Step) {
	if c.err != nil {
		return
	}
	switch read, written := step.Statement.Access(); statement := step.Statement.(type) {
	case ir.Let:
		c.let(step, statement)
	case ir.Replace:
		if !c.inTransaction && !written.Work {
			c.alone(step)
			return
		}
		c.exec(ir.Step{Phase: step.Phase, Purpose: step.Purpose, Statement: statement.Old})
		c.exec(ir.Step{Phase: step.Phase, Statement: statement.New})
	case ir.Insert, ir.Update, ir.Delete:
		_, adds := statement.(ir.Insert)
		switch {
		case written.Work:
			c.writeWork(step)
		case c.inTransaction:
			c.collect(step)
		case !adds && len(ir.Scanned(read)) > 0:
			c.alone(step)
		default:
			c.writeNow(step)
		}
	case ir.Create:
		if statement.Table.Work {
			c.createWork(step, statement.Table)
		} else {
			c.compute()
			c.send(step)
		}
	case ir.Drop:
		if statement.Table.Work {
			delete(c.work, statement.Table.Name)
			if !c.script {
				c.dropUnused()
			}
		} else {
			c.reshape(step)
		}
	case ir.Alter, ir.Move:
		c.reshape(step)
	default:
		c.compute()
		c.send(step)
	}
}

// Check has refuse called with the row of a must-be-empty step, if it has one.
// That happens within a later call, before any query is answered or stored table changed, and is that call's error.
func (s *Session) Check(ctx context.Context, step ir.Step, refuse func([]value.Value) error) error {
	return s.do(ctx, func(c *call) { c.check(step, refuse) })
}

func (c *call) check(step ir.Step, refuse func([]value.Value) error) {
	rows, _ := step.Statement.Access()
	c.checks = append(c.checks, c.question(c.writeOf(step, c.resolve(rows, false)), refuse))
}

// Flush makes the checks so far, and reads the tables of others that the steps so far read.
func (s *Session) Flush(ctx context.Context) error { return s.do(ctx, func(c *call) { c.compute() }) }

// Query passes each of some rows to each.
func (s *Session) Query(ctx context.Context, rows ir.Relation, each func([]value.Value) error) error {
	return s.do(ctx, func(c *call) {
		w := c.newWrite(ir.Step{}, c.resolve(rows, false))
		order, isInOutputs := orderOf(rows)
		if !isInOutputs {
			w.cost.size += mostInStatement // only by itself does it keep its order
		}
		var outcomes []*result
		if slices.ContainsFunc(w.reads, func(r *result) bool { return c.outcomeWith(r) != nil }) {
			outcomes = c.settleAll() // the commit is likely to be next
		}
		q := c.question(w, each)
		q.order = order
		c.compute(append(outcomes, q)...)
	})
}

// question is a result that is asked for.
func (s *Session) question(w write, each func([]value.Value) error) *result {
	columns := ir.ColumnsOf(ir.Numbered(ir.ColumnsOf(ir.OutputsOf(w.rows))))
	r := s.define(&ir.Table{Name: "question", Columns: ir.Optional(columns...)}, w)
	r.each = each
	return r
}

// resolve replaces variables and work tables by what they stand for at present.
// It lays the transaction's writes over the stored tables, unless disjoint is set.
func (c *call) resolve(rows ir.Relation, disjoint bool) ir.Relation {
	return rewriter(c.valueOf, func(r ir.Relation) ir.Relation {
		if scan, isScan := r.(ir.Scan); isScan && scan.Table.Work {
			return c.read(c.workTable(scan.Table)).Table.As(scan.Alias)
		} else if isScan && !disjoint {
			return c.readStored(scan)
		}
		return r
	}).Rows(rows)
}

func (s *Session) valueOf(e ir.Expr) ir.Expr {
	if e.Op != ir.OpVariable {
		return e
	}
	if set, has := s.variables[e.Name]; has {
		return set
	}
	return ir.Null(e.Type)
}

// let keeps a value as a constant, or as a result. A script keeps it in a variable if the engine has those.
func (c *call) let(step ir.Step, let ir.Let) {
	rows, name, t := c.resolve(let.Value, false), let.Variable.Name, let.Variable.Type
	set := ir.Null(t)
	if only, is := rows.(ir.Project); is && only.Input == nil && only.Outputs[0].Expr.Op == ir.OpLiteral {
		set.Value = only.Outputs[0].Expr.Value
		c.variables[name] = set
		return
	}
	if c.foreseen != nil && reflect.DeepEqual(rows, c.foreseenRows) {
		c.variables[name] = ir.Var(c.read(c.foreseen).Table.Name, t)
		return
	}
	like := &ir.Table{Name: name, Columns: ir.Optional(ir.Col(ir.OutputsOf(rows)[0].Name, t))}
	r := c.define(like, c.newWrite(step, shapedLike(like, rows)))
	r.value = set
	switch {
	case !c.script:
		r.each = func(row []value.Value) error {
			r.value.Value = row[0]
			return nil
		}
	case c.can.Variables: // a new one each time, since rows that read the last value may not be computed yet
		set = ir.Var(c.uniqueName(name), t)
		w := c.newWrite(step, rows)
		w.step.Statement, w.needs = ir.Let{Variable: set}, nil
		c.checks, c.variables[name] = append(c.checks, c.question(w, unheard)), set
		return
	}
	c.variables[name] = ir.Var(c.read(r).Table.Name, t)
}

// Foresee has a variable's value ride in the next query, so that the step which sets it later needs none.
// It must read only the flow's own stored tables.
func (s *Session) Foresee(let ir.Let) {
	c := call{Session: s}
	c.let(ir.Ledger.Step(let, ""), let)
	s.foreseen, s.foreseenRows = s.results[s.variables[let.Variable.Name].Name], c.resolve(let.Value, false)
	s.checks = append(s.checks, s.foreseen)
}

// writeNow changes a stored table outside a transaction.
// An update or a delete reads no other table, and loses its alias.
func (c *call) writeNow(step ir.Step) {
	plain := ir.Rewriter{Leaf: func(e ir.Expr) ir.Expr { return c.expander().Expr(c.valueOf(e.In(""))) }}
	c.compute(c.perishable()...)
	switch change := step.Statement.(type) {
	case ir.Insert: // without a key, two that race would both succeed
		step.Statement = ir.Merge{Into: change.Into, Rows: c.ready(c.resolve(change.Rows, false))}
	case ir.Update:
		step.Statement = ir.Update{Table: change.Table, Where: plain.Expr(change.Where), Set: plain.Outputs(change.Set)}
	case ir.Delete:
		step.Statement = ir.Delete{From: change.From, Where: plain.Expr(change.Where)}
	}
	c.send(step)
}

// alone runs a step as a transaction of its own.
func (c *call) alone(step ir.Step) {
	c.Begin()
	defer c.Rollback()
	c.exec(step)
	c.commit()
}

// Begin starts a transaction.
func (s *Session) Begin() {
	s.inTransaction, s.atBegin = true, scope{maps.Clone(s.work), maps.Clone(s.variables)}
	for _, r := range s.work {
		r.isRead = true
	}
}

// Rollback forgets all that the open transaction has done, if there is one, and the checks that are still to be made.
func (s *Session) Rollback() {
	if s.inTransaction {
		s.scope = s.atBegin
	}
	s.end()
}

func (s *Session) end() { s.inTransaction, s.atBegin, s.outcomes, s.checks = false, scope{}, nil, nil }

// Close drops the work tables.
func (s *Session) Close(ctx context.Context) error { return s.do(ctx, (*call).close) }

func (c *call) close() {
	c.Rollback()
	clear(c.work)
	clear(c.variables)
	c.dropUnused()
}
