package staged

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
)

const scriptNote = "This engine has no transactions. So the steps write only work tables, with the outcome for each " +
	"stored table last. The commit is then claimed, and the outcomes are merged in. If the script stops after the " +
	"claim, scd2c run finishes it. The work tables have fixed names, so never run two scripts of one flow at once."

// Script is a program as steps that need no transaction, all in Before.
func Script(p ir.Program, can ir.Capabilities) ir.Program {
	c := &call{Session: New(nil)}
	c.Beside(p.Target)
	c.script, c.hasVariables, c.filled = true, can.Variables, writtenBy(slices.Concat(p.Before, p.Transaction))
	if slices.ContainsFunc(writtenBy(p.Transaction), func(t *ir.Table) bool { return !t.Work }) {
		c.openScript()
	}
	c.play(p.Before...)
	c.Begin()
	c.play(p.Transaction...)
	c.commit()
	c.play(p.After...)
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
	noteLast := ir.AssignTotal(baseToken, c.claimWhere(), ir.Max(claimToken))
	message := ir.Str("the flow's last commit is unfinished")
	unfinished := ir.Refuse(c.claimWhere(ir.Not(claimDone)), nil, "scd2c run finishes it", message)
	c.play(ir.Prepare.Step(noteLast, "note the last commit, and draw a token for this one"),
		ir.Prepare.Step(ir.Assign(ownToken, ir.Call(ir.OpUnique, ir.Text)), ""),
		ir.Prepare.Step(unfinished, "refuse to build on a commit that is unfinished"))
}

func (c *call) play(steps ...ir.Step) {
	for _, step := range steps {
		switch s := step.Statement.(type) {
		case ir.MustBeEmpty:
			step.Statement = ir.MustBeEmpty{Rows: c.ready(s.Rows), Hint: s.Hint, BlamesSchema: s.BlamesSchema}
			c.send(step)
		case ir.Query:
			step.Statement = ir.Query{Rows: c.ready(s.Rows)}
			c.send(step)
		default:
			c.exec(step)
		}
	}
}
