package staged

import (
	"context"
	"errors"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// transcript is a Database that only writes the steps down.
type transcript struct{ steps []ir.Step }

func (t *transcript) Exec(_ context.Context, step ir.Step) (int64, error) {
	t.steps = append(t.steps, step)
	return Unknown, nil
}

func (*transcript) Query(context.Context, ir.Relation, func([]value.Value)) error {
	return errors.New("a script cannot look at a result")
}

const scriptNote = "This engine has no transactions. So the steps write only work tables, with the outcome for each " +
	"stored table last. The commit is then claimed, and the outcomes are merged in. If the script stops after the " +
	"claim, scd2c run finishes it. The work tables have fixed names, so never run two scripts of one flow at once."

// Script is a program as steps that need no transaction, all in Before.
func Script(p ir.Program, can ir.Capabilities) ir.Program {
	var written transcript
	s := New(&written)
	s.Beside(p.Target)
	s.script, s.hasVariables = true, can.Variables
	if err := s.play(context.Background(), p); err != nil {
		panic(err) // no step is run, so only a bug can fail
	}
	notes := append(slices.Clone(p.Notes), scriptNote)
	return ir.Program{Title: p.Title, Target: p.Target, Notes: notes, Before: written.steps}
}

func (s *Session) play(ctx context.Context, p ir.Program) error {
	s.filled = writtenBy(slices.Concat(p.Before, p.Transaction))
	if slices.ContainsFunc(writtenBy(p.Transaction), func(t *ir.Table) bool { return !t.Work }) {
		if err := s.openScript(ctx); err != nil {
			return err
		}
	}
	if err := s.playSteps(ctx, p.Before); err != nil {
		return err
	}
	s.Begin()
	if err := s.playSteps(ctx, p.Transaction); err != nil {
		return err
	}
	if err := s.Commit(ctx); err != nil {
		return err
	}
	if err := s.playSteps(ctx, p.After); err != nil {
		return err
	}
	return s.Close(ctx)
}

func writtenBy(steps []ir.Step) (written []*ir.Table) {
	for _, step := range steps {
		switch step.Statement.(type) {
		case ir.Insert, ir.Update, ir.Delete, ir.Replace:
			written = append(written, targetOf(step.Statement))
		}
	}
	return written
}

// showLoaded gives a real table to a work table that no step fills, since scd2c run would load it.
// As an empty one it would hide every step.
func (s *Session) showLoaded(ctx context.Context, step ir.Step, t *ir.Table) error {
	if slices.ContainsFunc(s.filled, func(filled *ir.Table) bool { return filled.Name == t.Name }) {
		return nil
	}
	return s.Load(ctx, t, func(real *ir.Table) error {
		step.Statement = ir.Create{Table: real}
		_, err := s.db.Exec(ctx, step)
		return err
	})
}

// openScript notes the last commit, before anything else is read.
func (s *Session) openScript(ctx context.Context) error {
	if name := s.table.Schema; name != "" {
		if err := s.Exec(ctx, ir.Prepare.Step(ir.CreateSchema{Name: name}, "the flow's schema")); err != nil {
			return err
		}
	}
	if err := s.ensureClaim(ctx); err != nil {
		return err
	}
	noteLast := ir.AssignTotal(baseToken, s.claimWhere(), ir.Max(claimToken))
	message := ir.Str("the flow's last commit is unfinished")
	unfinished := ir.Refuse(s.claimWhere(ir.Not(claimDone)), nil, "scd2c run finishes it", message)
	return s.playSteps(ctx, []ir.Step{
		ir.Prepare.Step(noteLast, "note the last commit, and draw a token for this one"),
		ir.Prepare.Step(ir.Assign(ownToken, ir.Call(ir.OpUnique, ir.Text)), ""),
		ir.Prepare.Step(unfinished, "refuse to build on a commit that is unfinished"),
	})
}

func (s *Session) playSteps(ctx context.Context, steps []ir.Step) error {
	for _, step := range steps {
		if err := s.playStep(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) playStep(ctx context.Context, step ir.Step) (err error) {
	switch statement := step.Statement.(type) {
	case ir.MustBeEmpty:
		statement.Rows, err = s.Rows(ctx, statement.Rows)
		step.Statement = statement
	case ir.Query:
		statement.Rows, err = s.Rows(ctx, statement.Rows)
		step.Statement = statement
	default:
		return s.Exec(ctx, step)
	}
	if err == nil {
		_, err = s.db.Exec(ctx, step)
	}
	return err
}
