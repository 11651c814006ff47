package staged

import (
	"context"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Database carries out the steps that a Session makes.
type Database interface {
	// Exec returns the number of rows written, or Unknown.
	Exec(ctx context.Context, step ir.Step) (rows int64, err error)
	// Query passes each row of a query to each.
	Query(ctx context.Context, rows ir.Relation, each func([]value.Value)) error
}

// Unknown is the number of rows that a step of a script writes.
const Unknown = -1

// Session stands in for an engine's own. It is not safe for concurrent use.
type Session struct {
	db     Database
	script bool        // the steps are only written down, so no result can be looked at
	filled []*ir.Table // the tables that the script writes

	hasVariables bool // the engine that runs the script can keep a value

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
	if idle, err := s.IsIdle(ctx, step.Statement); idle || err != nil {
		return err
	}
	switch statement := step.Statement.(type) {
	case ir.Let:
		return s.let(ctx, step, statement)
	case ir.Replace:
		if !s.inTransaction && !statement.New.Into.Work {
			return s.alone(ctx, step)
		}
		if err := s.Exec(ctx, ir.Step{Phase: step.Phase, Purpose: step.Purpose, Statement: statement.Old}); err != nil {
			return err
		}
		return s.Exec(ctx, ir.Step{Phase: step.Phase, Statement: statement.New})
	case ir.Insert, ir.Update, ir.Delete:
		switch {
		case targetOf(statement).Work:
			return s.writeWork(ctx, step)
		case s.inTransaction:
			return s.collect(ctx, step)
		}
		return s.writeNow(ctx, step)
	case ir.Create:
		if statement.Table.Work {
			s.work[statement.Table.Name] = &workTable{Table: statement.Table}
			if s.script {
				return s.showLoaded(ctx, step, statement.Table)
			}
			return s.dropUnused(ctx)
		}
	case ir.Drop:
		if statement.Table.Work {
			delete(s.work, statement.Table.Name)
			return s.dropUnused(ctx)
		}
		return s.reshape(ctx, step)
	case ir.Alter:
		return s.reshape(ctx, step)
	}
	_, err := s.db.Exec(ctx, step)
	return err
}

// targetOf is the table that a write changes.
func targetOf(write ir.Statement) *ir.Table {
	tables := ir.TablesOf(write)
	return tables[len(tables)-1]
}

// IsIdle reports whether an empty work table leaves a statement with nothing to do.
func (s *Session) IsIdle(ctx context.Context, statement ir.Statement) (bool, error) {
	isEmpty := func(t *ir.Table) bool { return t.Work && s.work[t.Name] != nil && s.work[t.Name].isEmpty() }
	needed := ir.Needs(statement)
	for _, t := range needed {
		if slices.ContainsFunc(needed, isEmpty) {
			break
		}
		if w := s.work[t.Name]; t.Work && w != nil {
			if err := s.flush(ctx, w); err != nil {
				return false, err
			}
		}
	}
	return slices.ContainsFunc(needed, isEmpty), nil
}

// Rows makes a query ready for the engine.
func (s *Session) Rows(ctx context.Context, rows ir.Relation) (ir.Relation, error) {
	rows, err := s.resolve(ctx, rows, nil)
	return withDistinctNames(rows), err
}

// resolve replaces variables by their values, and tables by the real ones that hold their rows.
// The result stays true until a stored table changes. The rows are for the outcome of writing, if that is set.
func (s *Session) resolve(ctx context.Context, rows ir.Relation, writing *outcome) (_ ir.Relation, err error) {
	var resolver ir.Rewriter
	resolver.Leaf = func(e ir.Expr) ir.Expr {
		if e.Op == ir.OpScalar {
			return ir.Scalar(ir.Sort{Input: resolver.Rows(e.Query.Input), Order: e.Query.Order, Limit: e.Query.Limit})
		}
		return s.valueOf(e)
	}
	resolver.Relation = func(r ir.Relation) ir.Relation {
		scan, isScan := r.(ir.Scan)
		switch {
		case !isScan || err != nil:
		case scan.Table.Work:
			r, err = s.readWork(ctx, scan)
		default:
			r, err = s.readStored(ctx, scan, writing)
		}
		return r
	}
	rows = resolver.Rows(rows)
	return rows, err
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
func (s *Session) let(ctx context.Context, step ir.Step, let ir.Let) error {
	rows, err := s.resolve(ctx, let.Value, nil)
	if err != nil {
		return err
	}
	t, set := let.Variable.Type, ir.Null(let.Variable.Type)
	switch only, isProject := rows.(ir.Project); {
	case isProject && only.Input == nil && only.Outputs[0].Expr.Op == ir.OpLiteral:
		set.Value = only.Outputs[0].Expr.Value
	case s.hasVariables: // a new one each time, since rows that read the last value may not be computed yet
		set = ir.Var(s.uniqueName(let.Variable.Name), t)
		step.Statement = ir.Let{Variable: set, Value: withDistinctNames(rows)}
		_, err = s.db.Exec(ctx, step)
	case s.script:
		column := ir.Col(ir.OutputsOf(rows)[0].Name, t)
		like := &ir.Table{Name: let.Variable.Name, Columns: ir.Optional(column)}
		table, err := s.store(ctx, like, []pending{{step, shapedLike(like, rows)}}, nil)
		if err != nil {
			return err
		}
		set = ir.Scalar(ir.Sort{Input: ir.SelectFrom(table.Rows(), ir.Tuple{column}.Outputs())})
	default:
		err = s.db.Query(ctx, withDistinctNames(rows), func(row []value.Value) { set.Value = row[0] })
	}
	s.variables[let.Variable.Name] = set
	return err
}

// writeNow changes a stored table outside a transaction.
func (s *Session) writeNow(ctx context.Context, step ir.Step) (err error) {
	if _, isInsert := step.Statement.(ir.Insert); !isInsert && len(ir.TablesOf(step.Statement)) > 1 {
		return s.alone(ctx, step)
	}
	if err := s.flushAll(ctx); err != nil {
		return err
	}
	step.Statement = s.bare(step.Statement)
	if insert, isInsert := step.Statement.(ir.Insert); isInsert { // without a key, two that race would both succeed
		rows, err := s.Rows(ctx, insert.Rows)
		if err != nil {
			return err
		}
		step.Statement = ir.Merge{Into: insert.Into, Rows: rows}
	}
	_, err = s.db.Exec(ctx, step)
	return err
}

// bare takes the variables and the alias out of an update or a delete that reads no other table.
func (s *Session) bare(statement ir.Statement) ir.Statement {
	plain := ir.Rewriter{Leaf: func(e ir.Expr) ir.Expr { return s.valueOf(e.In("")) }}
	switch write := statement.(type) {
	case ir.Update:
		return ir.Update{Table: write.Table, Where: plain.Expr(write.Where), Set: plain.Outputs(write.Set)}
	case ir.Delete:
		return ir.Delete{From: write.From, Where: plain.Expr(write.Where)}
	}
	return statement
}

// alone runs a step as a transaction of its own.
func (s *Session) alone(ctx context.Context, step ir.Step) error {
	s.Begin()
	defer s.Rollback()
	if err := s.Exec(ctx, step); err != nil {
		return err
	}
	return s.Commit(ctx)
}

// Begin starts a transaction.
func (s *Session) Begin() { s.inTransaction = true }

// Rollback forgets the transaction's writes to stored tables. Those to work tables stay.
func (s *Session) Rollback() { s.inTransaction, s.outcomes = false, nil }

// Close drops the work tables.
func (s *Session) Close(ctx context.Context) error {
	s.Rollback()
	clear(s.work)
	clear(s.variables)
	return s.dropUnused(ctx)
}
