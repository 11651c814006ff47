package staged

import (
	"context"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

const scriptNote = "This engine has no transactions. So the steps write only a work table, with a part for each " +
	"result that is worth storing, and the outcome for each stored table last. The commit is then claimed, and the " +
	"outcomes are merged in. If the script stops after the claim, scd2c run finishes it. The work tables have fixed " +
	"names, so never run two scripts of one flow at once."

// Script is a program as steps that need no transaction, all in Before.
func Script(p ir.Program, can ir.Capabilities) ir.Program {
	c := &call{Session: New(nil, can), ctx: context.Background()}
	c.Beside(p.Target)
	c.script, c.filled = true, writtenBy(slices.Concat(p.Before, p.Transaction))
	if slices.ContainsFunc(writtenBy(p.Transaction), func(t *ir.Table) bool { return !t.Work }) {
		c.openScript()
	}
	c.play(p.Before...)
	c.Begin()
	c.play(p.Transaction...)
	if len(p.After) == 0 {
		c.EndWork()
	}
	c.commit()
	c.play(p.After...)
	c.compute()
	c.close()
	if c.err != nil {
		panic(c.err) // no step is run, so only a bug can fail
	}
	notes := append(slices.Clone(p.Notes), scriptNote)
	return ir.Program{Title: p.Title, Target: p.Target, Notes: notes, Before: c.transcript}
}

func writtenBy(steps []ir.Step) (written []*ir.Table) {
	for _, step := range steps {
		if _, t := step.Statement.Access(); t != nil {
			written = append(written, t)
		}
	}
	return written
}

// openScript notes the last commit, before anything else is read.
func (c *call) openScript() {
	if name := c.table.Schema; name != "" {
		c.send(ir.Prepare.Step(ir.CreateSchema{Name: name}, "the flow's schema"))
	}
	c.ensureClaim()
	last, own := ir.Var("last_token", ir.Text), ir.Var("token", ir.Text)
	noteLast := ir.AssignTotal(last, c.claimWhere(), ir.Max(claimToken))
	c.play(ir.Prepare.Step(noteLast, "note the last commit, and draw a token for this one"),
		ir.Prepare.Step(ir.Assign(own, ir.Call(ir.OpUnique, ir.Text)), ""))
	c.compute(c.named()...)
	c.baseToken, c.ownToken = c.expander().Expr(c.valueOf(last)), c.expander().Expr(c.valueOf(own))
	clear(c.variables)
	message := ir.Str("the flow's last commit is unfinished")
	unfinished := ir.Refuse(c.claimWhere(ir.Not(claimDone)), nil, "scd2c run finishes it", message)
	c.send(ir.Prepare.Step(unfinished, "refuse to build on a commit that is unfinished"))
}

func (c *call) play(steps ...ir.Step) {
	for _, step := range steps {
		switch step.Statement.(type) {
		case ir.MustBeEmpty, ir.Query:
			c.check(step, unheard)
		default:
			c.exec(step)
		}
	}
}

// unheard stands for the client that runs a script.
func unheard([]value.Value) error { return nil }

// writeDown is a script's way to ask: with a statement for each check, query or variable.
func (c *call) writeDown(questions []*result) {
	for _, q := range questions {
		rows := c.ready(q.writes[0].rows)
		var statement ir.Statement = ir.Query{Rows: rows}
		switch s := q.writes[0].step.Statement.(type) {
		case ir.MustBeEmpty:
			s.Rows = rows
			statement = s
		case ir.Let:
			statement = ir.Let{Variable: s.Variable, Value: rows}
		}
		c.send(stepOf([]*result{q}, statement))
		q.writes = nil
	}
}
