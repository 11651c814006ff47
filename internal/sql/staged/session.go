package staged

import (
	"context"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Session stands in for an engine's own. It is not safe for concurrent use.
type Session struct {
	db Database

	script       bool        // the steps are only written down, so no result can be looked at
	transcript   []ir.Step   // those steps
	filled       []*ir.Table // the tables that the script writes
	hasVariables bool        // the engine that runs the script can keep a value

	variables map[string]ir.Expr
	work      map[string]*workTable
	made      []*ir.Table // the real tables behind the work tables and the outcomes
	names     map[string]int

	inTransaction bool
	outcomes      []*outcome

	claims
}

// New starts a session. Until Beside or CatchUp is called, it can only read, and write single statements.
func New(db Database) *Session {
	return &Session{db: db, variables: map[string]ir.Expr{}, work: map[string]*workTable{}, names: map[string]int{}}
}

// Exec runs a step that returns no rows.
func (s *Session) Exec(ctx context.Context, step ir.Step) error {
	return s.do(ctx, func(c *call) { c.exec(step) })
}

func (c *call) exec(step ir.Step) {
	if c.isIdle(step.Statement) || c.err != nil {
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
			c.send(step)
		}
	case ir.Drop:
		if statement.Table.Work {
			delete(c.work, statement.Table.Name)
			c.dropUnused()
		} else {
			c.reshape(step)
		}
	case ir.Alter, ir.Move:
		c.reshape(step)
	default:
		c.send(step)
	}
}

// IsIdle reports whether an empty work table leaves a statement with nothing to do.
func (s *Session) IsIdle(ctx context.Context, statement ir.Statement) (idle bool, err error) {
	err = s.do(ctx, func(c *call) { idle = c.isIdle(statement) })
	return idle, err
}

func (c *call) isIdle(statement ir.Statement) bool {
	isEmpty := func(t *ir.Table) bool { return t.Work && c.work[t.Name] != nil && c.work[t.Name].isEmpty() }
	needed := ir.Needs(statement)
	for _, t := range needed {
		if w := c.work[t.Name]; t.Work && w != nil && !slices.ContainsFunc(needed, isEmpty) {
			c.flush(w)
		}
	}
	return slices.ContainsFunc(needed, isEmpty)
}

// Rows makes a query ready for the engine.
func (s *Session) Rows(ctx context.Context, rows ir.Relation) (ready ir.Relation, err error) {
	err = s.do(ctx, func(c *call) { ready = c.ready(rows) })
	return ready, err
}

func (c *call) ready(rows ir.Relation) ir.Relation { return withDistinctNames(c.resolve(rows, false)) }

// resolve replaces variables by their values, and tables by the real ones that hold their rows.
// The result stays true until a stored table changes. If disjoint is set, it lacks the transaction's writes.
func (c *call) resolve(rows ir.Relation, disjoint bool) ir.Relation {
	var resolver ir.Rewriter
	resolver.Leaf = func(e ir.Expr) ir.Expr {
		if e.Op == ir.OpScalar {
			return ir.Scalar(resolver.Rows(*e.Query).(ir.Sort))
		}
		return c.valueOf(e)
	}
	resolver.Relation = func(r ir.Relation) ir.Relation {
		if scan, isScan := r.(ir.Scan); isScan && scan.Table.Work {
			return c.readWork(scan)
		} else if isScan && !disjoint {
			return c.readStored(scan)
		}
		return r
	}
	return resolver.Rows(rows)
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

// let keeps a value as a constant. A script keeps it in a variable, or else in a table of one row.
func (c *call) let(step ir.Step, let ir.Let) {
	rows, name, t := c.resolve(let.Value, false), let.Variable.Name, let.Variable.Type
	set := ir.Null(t)
	switch only, isProject := rows.(ir.Project); {
	case isProject && only.Input == nil && only.Outputs[0].Expr.Op == ir.OpLiteral:
		set.Value = only.Outputs[0].Expr.Value
	case c.hasVariables: // a new one each time, since rows that read the last value may not be computed yet
		set = ir.Var(c.uniqueName(name), t)
		step.Statement = ir.Let{Variable: set, Value: withDistinctNames(rows)}
		c.send(step)
	case c.script:
		like := &ir.Table{Name: name, Columns: ir.Optional(ir.Col(ir.OutputsOf(rows)[0].Name, t))}
		table := c.store(like, []pending{{step: step}}, shapedLike(like, rows))
		set = ir.Scalar(ir.Sort{Input: ir.SelectFrom(table.Rows(), like.All().Outputs())})
	default:
		c.query(withDistinctNames(rows), func(row []value.Value) { set.Value = row[0] })
	}
	c.variables[name] = set
}

// writeNow changes a stored table outside a transaction.
// An update or a delete reads no other table, and loses its alias.
func (c *call) writeNow(step ir.Step) {
	c.flushAll()
	plain := ir.Rewriter{Leaf: func(e ir.Expr) ir.Expr { return c.valueOf(e.In("")) }}
	switch write := step.Statement.(type) {
	case ir.Insert: // without a key, two that race would both succeed
		step.Statement = ir.Merge{Into: write.Into, Rows: c.ready(write.Rows)}
	case ir.Update:
		step.Statement = ir.Update{Table: write.Table, Where: plain.Expr(write.Where), Set: plain.Outputs(write.Set)}
	case ir.Delete:
		step.Statement = ir.Delete{From: write.From, Where: plain.Expr(write.Where)}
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
func (s *Session) Begin() { s.inTransaction = true }

// Rollback forgets the transaction's writes to stored tables. Those to work tables stay.
func (s *Session) Rollback() { s.inTransaction, s.outcomes = false, nil }

// Close drops the work tables.
func (s *Session) Close(ctx context.Context) error { return s.do(ctx, (*call).close) }

func (c *call) close() {
	c.Rollback()
	clear(c.work)
	clear(c.variables)
	c.dropUnused()
}
