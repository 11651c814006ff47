package compiler

import (
	"github.com/scd2c/scd2c/compiler/internal/read"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// CompareSource checks the current rows against those of scratch tables that hold all of source.table.
func (c commands) CompareSource(scratch *schema.Layout) []ir.Step {
	return read.Compare(c.space(), scratch)
}
