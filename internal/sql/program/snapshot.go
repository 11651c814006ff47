package program

import (
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// The variables of a batch of snapshots, besides its Version.
var (
	AllowEmpty   = ir.Var("allow_empty", ir.Boolean)
	AllowDeletes = ir.Var("allow_deletes", ir.Boolean) // only in a script
	Replace      = ir.Var("replace", ir.Boolean)       // only where a batch can hold several snapshots
)

// Version is the variable that holds a snapshot's version.
func Version(f *flow.Flow) ir.Expr { return ir.Var("version", f.Version) }

// Sifted has one row of totals over a source table, of which the input table has only the rows that differ.
var (
	SiftedRows    = ir.Col("all_rows", ir.BigInt)
	SiftedContent = ir.Col("content", ir.Text)
	Sifted        = schema.WorkTable("sifted", "the table's totals", nil, ir.Required(SiftedRows, SiftedContent))
)

// What a stored content starts with, where it is no digest.
const (
	UnfinishedPrefix = "part of " // of a split load, until its last slice commits
	ChangedPrefix    = "batch "   // of one of several snapshots, before the number of the batch that last changed it
)

// Adopted is the content stored for a time at which an adopted history changed. That is no snapshot: it speaks only
// for the keys that have an event there, and those events stay even if they repeat the one before.
const Adopted = "adopted"

// Deletion is the columns that say what one snapshot does to the number of rows.
// Deleted and Added count only the slice's keys.
type Deletion struct {
	Version        ir.Expr
	Rows           ir.Expr // that it leaves current
	Deleted, Added ir.Expr
	Changed        ir.Expr // how many of its snapshots, one for each scope, are new, or say something else now
}

// DeletionColumns names them.
func DeletionColumns(f *flow.Flow) Deletion {
	count := func(name string) ir.Expr { return ir.Col(flow.ReservedPrefix+name, ir.BigInt) }
	version := ir.Col(flow.ReservedPrefix+"version", f.Version)
	return Deletion{version, count("rows"), count("deletes"), count("adds"), count("changed")}
}

// EmptySnapshot is the message that refuses one.
const EmptySnapshot = "the snapshot is empty, so it would delete every key"
