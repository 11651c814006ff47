package compiler

import (
	"github.com/scd2c/scd2c/compiler/internal/maintain"
	"github.com/scd2c/scd2c/internal/core/ir"
)

// Recheck refuses a history of an earlier format that today's rules would change.
func (c commands) Recheck() ir.Program { return maintain.Recheck(c.space()) }

// MarkAdopted tells the times of an adopted history from snapshots, in a flow of an earlier format.
func (c commands) MarkAdopted() ir.Step { return maintain.MarkAdopted(c.space()) }
