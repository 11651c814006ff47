package program

import (
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
)

// Refresh is the steps that bring a joined flow up to date, as one batch.
//
// Its transaction runs Begin, then one round or more, and then Write or Erase. A round is Look, one of All, Some and
// Again, and Advance. The rounds end when Look finds nothing pending, so all inputs have been seen at one moment.
type Refresh struct {
	Inputs []JoinInput
	Look   []ir.Step // sets their variables

	// These have a row for some of the batches that are pending.
	Untraced ir.Relation // no record says what they touched, so only All will do
	Erasures ir.Relation // they erased keys, so only Erase will

	Work             []ir.Step // makes the work tables afresh, before the transaction
	Begin            []ir.Step
	All, Some, Again []ir.Step // Again is Some, in any round but the first
	Advance          []ir.Step
	Expect           []ir.Step // refuses an input whose meaning has changed
	Write, Erase     []ir.Step
	Acknowledge      []ir.Step // after the commit
	Index            []ir.Step // after the first commit: make the indexes that would have slowed it
}

// JoinInput is a flow that a joined one reads. Its batches after Shown, up to Last, are pending.
type JoinInput struct {
	Target      flow.TableName
	Shown, Last ir.Expr
}

// JoinSource names some inputs, as the source of a batch.
func JoinSource(targets []flow.TableName) string {
	names := make([]string, len(targets))
	for i, target := range targets {
		names[i] = target.String()
	}
	return strings.Join(names, ", ")
}
