package read

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// This file refuses a table that has changed below its cursor.

// The census of the rows below the cursor is taken in each read up to this many rows.
// Beyond that it waits this long for each further row, so that its cost does not grow with the table.
const (
	alwaysCounted = 100_000
	microsPerRow  = 100
)

// censusName is the row of the positions table that holds the census, its time, and a digest of the columns read.
var censusName = ir.Str("cursor census")

var (
	varCensus  = ir.Var("census", ir.Text)
	varRecount = ir.Var("recount", ir.Boolean)
	varBelow   = ir.Var("rows_below", ir.BigInt)
	varPassing = ir.Var("rows_passing", ir.BigInt)
)

func censusField(number int64) ir.Expr {
	return ir.Call(ir.OpSplitPart, ir.Text, varCensus, ir.Str(" "), ir.Int(number))
}

var (
	countedRows    = ir.Call(ir.OpRead, ir.BigInt, censusField(1))
	countedAt      = ir.Call(ir.OpRead, ir.BigInt, censusField(2))
	countedColumns = censusField(3)
)

// columnsRead stands for the columns that a row's digest is made of.
func (c cursor) columnsRead() ir.Expr {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", c.source.columns.Names()))
	return ir.Str(fmt.Sprintf("%x", sum[:8]))
}

// survey counts before the rows are read, so that no row is counted and not read.
func (c cursor) survey(passing ir.Relation) []ir.Step {
	fallen, remembered := ir.Var("fallen", ir.Boolean), ir.Var("remembered", ir.BigInt)
	once := ir.With("once", ir.SelectFrom(nil, []ir.Output{ir.Int(1).As("one")}))
	below := c.rows(varRecount, c.column.Lt(c.Settled))

	// Format 2 took no census. The cursor has then passed at most the rows that were read and are not remembered.
	events := ir.Call(ir.OpCast, ir.BigInt, ir.Call(ir.OpSum, ir.BigInt, schema.CountEvents))
	ledger := ir.Where(c.w.Meta.Ledger.Rows(), varCensus.IsNull(), c.Settled.NotNull())
	ever := ir.With("ever_read", ir.GroupBy(ledger, nil, ir.Set(schema.CountEvents, events)))
	expected := countedRows.Else(ir.Minus(schema.CountEvents, remembered))
	grown := ir.Where(ever, varBelow.Gt(ir.Int(0)), varBelow.Gt(expected))

	message := fmt.Sprintf("%s has rows that were never read, since their %s is below the cursor",
		c.w.Flow.Source.Table, c.input().Name)
	mayHaveFallen := c.rows(c.Settled.NotNull(), varPassing.Eq(ir.Int(0))) // each step may have to scan the table
	return []ir.Step{
		ir.Read.Step(ir.AssignTotal(varBelow, below, ir.Count()),
			"count the rows below the cursor, and those that it is about to pass"),
		ir.Read.Step(ir.AssignTotal(varPassing, passing, ir.Count()), ""),
		ir.Read.Step(ir.AssignTotal(fallen, mayHaveFallen, ir.Max(c.column).Lt(c.Settled)),
			"refuse a table whose greatest value is below the cursor"),
		ir.Read.Step(c.refuseRestart(ir.Where(once, fallen)), ""),
		ir.Read.Step(ir.AssignTotal(remembered, ir.Where(c.w.Seen.Rows(), varCensus.IsNull()), ir.Count(c.seen)),
			"refuse one that has gained rows below the cursor"),
		ir.Read.Step(ir.Refuse(grown, nil, fromStart, ir.Str(message)), ""),
	}
}

const fromStart = "run --from-start reads the table again"

func (c cursor) refuseRestart(evidence ir.Relation) ir.MustBeEmpty {
	f, name, hint := c.w.Flow, c.input().Name, fromStart
	if slices.ContainsFunc(f.Sequence, func(e flow.Expression) bool { return e.Expr.Mentions(name) }) {
		hint += fmt.Sprintf("; %s also orders the events, so first raise it above the old values in the table, "+
			"or the new rows count as earlier", name)
	}
	message := fmt.Sprintf("%s has started again below the cursor: "+
		"the rows that were last read are gone, and %s has gone back", f.Source.Table, name)
	return ir.Refuse(evidence, nil, hint, ir.Str(message))
}

// checkRestart refuses new rows among the old values if no old row is left, as after a table was emptied
// and numbered anew.
func (c cursor) checkRestart() []ir.Step {
	w, suspect := c.w, ir.Var("suspect", ir.Boolean)
	lowest, survivors := ir.Var("lowest_new", c.seen.Type), ir.Col("survivors", ir.BigInt)
	old := ir.Max(ir.When(c.isRipe(), c.seen)).Else(ir.Min(c.seen))
	amongOld := ir.And(lowest.Le(old), lowest.Lt(ir.Max(c.seen)))
	rows, inRange, _, digest := c.reading()
	left := ir.With("still_there",
		ir.GroupBy(ir.Where(c.withSeen(rows, digest, false), suspect, inRange), nil, ir.Set(survivors, ir.Count())))
	return []ir.Step{
		ir.Read.Step(ir.AssignTotal(lowest, w.In.Table.Rows(), ir.Min(c.input())),
			"refuse new rows among the old values, if none of the old rows is left"),
		ir.Read.Step(ir.AssignTotal(suspect, w.Seen.Rows(), ir.And(amongOld, countedColumns.Eq(c.columnsRead()))), ""),
		ir.Read.Step(c.refuseRestart(ir.Where(left, suspect, survivors.Eq(ir.Int(0)))), ""),
	}
}

func (c cursor) recallCensus() []ir.Step {
	stored := ir.Where(c.w.Meta.Positions.Rows(), schema.PositionSource.Eq(censusName))
	wait := ir.Call(ir.OpMultiply, ir.BigInt, ir.Minus(countedRows, ir.Int(alwaysCounted)), ir.Int(microsPerRow))
	due := ir.Or(c.Settled.IsNull(), varCensus.IsNull(), ir.Plus(countedAt, wait).Le(varReadAt))
	return []ir.Step{
		ir.Read.Step(ir.AssignTotal(varCensus, stored, ir.Max(schema.PositionText)),
			"recall how many rows were below it, and see whether it is time to count them again"),
		ir.Read.Step(ir.Assign(varRecount, due), ""),
	}
}

func (c cursor) storeCensus() []ir.Step {
	moves := ir.Test(ir.OpDiffers, c.Next, c.Settled)
	below := ir.Plus(ir.If(varRecount, varBelow, countedRows), ir.If(moves, varPassing, ir.Int(0)))
	census := ir.List(" ", below.AsText(), ir.If(varRecount, varReadAt, countedAt).AsText(), c.columnsRead())
	positions, name := c.w.Meta.Positions, schema.PositionSource
	insert := ir.InsertInto(positions, nil, ir.Set(name, censusName), ir.Set(schema.PositionText, census))
	return []ir.Step{
		ir.Ledger.Step(ir.DeleteWhere(positions, name.Eq(censusName)), "store how many rows are below the cursor"),
		ir.Ledger.Step(insert, ""),
	}
}
