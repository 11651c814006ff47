package migration

import (
	"context"
	"slices"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/sql/staged"
	"github.com/scd2c/scd2c/internal/state/session"
)

// Move gathers a flow's own tables in one home. It needs no record: the table of the meaning is the first to lose
// its name and the last to get one, and in between the catalog says where each of the others is.
type Move struct {
	ir.Program
	Tables []ir.Move // each as it is named before and after
}

// PlanMove finds the tables that are not where the spec puts them. It only reads.
func PlanMove(ctx context.Context, s *session.Session) (*Move, error) {
	to, err := s.NewHome(ctx)
	if err != nil {
		return nil, err
	} else if to.Schema == s.Meta.Home.Schema {
		to = s.Meta.Home
	}
	return planMove(ctx, s, to)
}

func planMove(ctx context.Context, s *session.Session, to flow.Home) (*Move, error) {
	name, err := s.TargetSchema(ctx)
	if err != nil {
		return nil, err
	}
	target := flow.TableName{Schema: name, Name: s.Spec.Target.Name}
	tablesAt := func(home flow.Home) []*ir.Table {
		if s.State.Meaning == nil {
			return schema.NewMetaTables(target, home).Anchors()
		}
		meaning := *s.State.Meaning
		meaning.Target, meaning.Home = target, home
		return schema.Companions(meaning)
	}
	homes, catalog, err := s.Homes(ctx, tablesAt)
	if err != nil {
		return nil, err
	}
	old, next, wanted := schema.NewMetaTables(target, s.Meta.Home), schema.NewMetaTables(target, to), tablesAt(to)
	m := &Move{Program: ir.Program{
		Title: "Move the tables of " + s.Spec.Target.String(), Target: s.Meta.WriterLock(), Home: s.Meta.Landmarks(),
		Notes:  []string{"Some engines commit each rename. If the script stops halfway, scd2c migrate finishes it."},
		Before: slices.Concat(next.MakeHome(), next.CheckHome()),
	}}
	if to.Schema == "" { // a flow without batches may lack it
		m.Before = append(m.Before, ir.Prepare.Step(ir.CreateSchema{Name: name}, "the flow's schema"))
	}
	for i, goal := range wanted {
		tableAt := func(home flow.Home) *ir.Table { return tablesAt(home)[i] }
		holders := slices.DeleteFunc(slices.Clone(homes), func(h flow.Home) bool { return !catalog.Has(tableAt(h)) })
		if len(holders) == 0 {
			continue
		}
		from, err := m.dropCopies(ctx, s, holders, to, tableAt)
		if err != nil {
			return nil, err
		}
		if t := tableAt(from); from != to && t.Name != old.Flow.Name && t.Name != old.Moving().Name {
			m.Tables = append(m.Tables, ir.Move{From: t, To: goal})
			m.Transaction = append(m.Transaction, moveStep(t, goal))
		}
	}
	if !s.Conn.Capabilities().Transactions {
		claims := staged.Claims(old.WriterLock())
		m.Transaction = append(m.Transaction, ir.Prepare.Step(ir.Drop{Table: claims}, "drop %s", claims))
	}
	if catalog.Has(old.Flow) {
		m.Before = append(m.Before, ir.Prepare.Step(ir.Move{From: old.Flow, To: old.Moving()},
			"keep every other command out until all tables have moved"))
	}
	if catalog.Has(old.Flow) || s.State.Moving {
		m.Tables = append(m.Tables, ir.Move{From: old.Flow, To: next.Flow})
		last := old.Moving()
		if s.Conn.Capabilities().MovesInSteps && s.Meta.Home != to { // only a rename ends the move all at once
			m.Transaction, last = append(m.Transaction, moveStep(last, next.Moving())), next.Moving()
		}
		m.Transaction = append(m.Transaction, moveStep(last, next.Flow))
	}
	before, after, err := s.Sharers().Move(ctx, next)
	m.Before, m.After = append(m.Before, before...), after
	return m, err
}

// dropCopies finds the home of a table, which only a move that has stopped can have left in several.
// A copy where the table is going stays, since the move fills it again.
func (m *Move) dropCopies(
	ctx context.Context, s *session.Session, holders []flow.Home, to flow.Home, tableAt func(flow.Home) *ir.Table,
) (flow.Home, error) {
	if len(holders) == 1 {
		return holders[0], nil
	} else if !s.State.Moving || !s.Conn.Capabilities().MovesInSteps {
		return to, diag.Schema.Errorf("the flow %s has both %s and %s", s.Spec.Target, tableAt(holders[0]),
			tableAt(holders[1])).WithHint("drop the one that is not %s", s.Meta.Home)
	}
	whole, err := s.WholeCopy(ctx, holders, tableAt)
	for _, home := range holders {
		if t := tableAt(home); home != whole && home != to {
			m.Transaction = append(m.Transaction, ir.Prepare.Step(ir.Drop{Table: t}, "drop the copy %s", t))
		}
	}
	return whole, err
}

func moveStep(from, to *ir.Table) ir.Step {
	return ir.Prepare.Step(ir.Move{From: from, To: to}, "move %s to %s", from, to)
}

// Run carries the move out. If the database refuses it, the tables go back.
func (m *Move) Run(ctx context.Context, s *session.Session) error {
	from, wasMoving := s.Meta.Home, s.State.Moving
	failure := m.execute(ctx, s)
	if failure == nil {
		return nil
	}
	hint := tryAgain + " to finish the move, or change state_schema back and run it to move the tables back"
	if !wasMoving && ctx.Err() == nil && !retry.Transient(failure) && moveBack(ctx, s, from) {
		hint = "the tables are where they were; remove the cause and run the command again, or change the spec back"
	}
	return addHint(diag.Schema.Errorf("moving the tables of %s: %w", s.Spec.Target, failure), hint)
}

func moveBack(ctx context.Context, s *session.Session, to flow.Home) bool {
	if !s.Conn.Capabilities().Locks || s.Load(ctx) != nil || s.Meta.Home != to {
		return false
	} else if !s.State.Moving {
		return s.State.Meaning != nil
	}
	back, err := planMove(ctx, s, to)
	return err == nil && back.execute(ctx, s) == nil
}

func (m *Move) execute(ctx context.Context, s *session.Session) error {
	if err := s.Prepare(ctx, m.Before); err != nil {
		return err
	}
	// Where no lock has kept writers out, those that came in before now must be finished or shut out.
	for _, sink := range s.Spec.Settings.Sinks {
		if err := s.Conn.CatchUp(ctx, s.Meta.SinkLock(sink.Name)); err != nil {
			return err
		}
	}
	if err := s.Conn.CatchUp(ctx, s.Meta.WriterLock()); err != nil {
		return err
	}
	if err := s.Transact(ctx, m.Transaction); err != nil {
		return err
	}
	if err := s.Load(ctx); err != nil {
		return err
	}
	return s.Conn.Run(ctx, m.After, nil)
}
