// Package emit prints ir as SQL.
//
// It is the one emitter: it decides the shape of every statement, in the subset
// of SQL that all engines share, and asks a Dialect for each word on which they
// differ. The same steps always give the same text. Names and values reach the
// text only through Dialect.Quote and Dialect.Literal.
//
// The package imports no driver, and never asks which dialect it has.
package emit

import (
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Dialect spells SQL for one engine. No method has a default.
type Dialect interface {
	Name() string
	Capabilities() ir.Capabilities
	// Client is the command that runs a script and stops at its first error.
	Client() string
	// Session is the settings on which the statements rely. On an engine that looks for a name
	// in several schemas, the one that has the table home becomes the only one. Home may be nil.
	Session(home *ir.Table) []string
	// Lock is a condition that takes the flow's lock, waiting up to some
	// seconds, and tells whether it did. It is empty if connecting is lock enough.
	Lock(target *ir.Table, seconds int) string
	// Unlock is the statement that gives the lock back, if there is one.
	Unlock(target *ir.Table) string

	Quote(name string) string
	// Literal spells a value that is not NULL, on one line.
	Literal(text string, t value.Type) string
	// ContinuesLiterals reports whether two quoted texts with only a line break between them are one, as in standard SQL.
	ContinuesLiterals() bool
	Null(t value.Type) string
	Variable(name string, t value.Type) string
	// Call spells an operation that has no shared spelling. Same and Differs
	// may be comparisons; all others must need no parentheses around them.
	// An operand that can be a spec's expression must not be repeated, or nesting would double the SQL at each level.
	// The exceptions, whose nesting package expr limits, are those of Highest, Lowest, Fits and Read.
	Call(e ir.Expr, args []Operand) string
	// Respells reports whether Call must spell an expression after all, because the shared spelling fails or means something else.
	Respells(e ir.Expr) bool
	// GroupKeys is what to group by so that unequal values never share a group.
	GroupKeys(column string, t value.Type) []string

	// Catalog follows FROM to list all columns, with table_name, column_name and whatever OpLists reads.
	Catalog() string
	CreateSchema(name string) string
	ColumnType(table *ir.Table, c ir.Column) string
	// Allow is the settings that the engine needs before it makes or alters such a table.
	Allow(table *ir.Table) []string
	// Create wraps a table's definitions in the statements that make it.
	Create(table *ir.Table, name string, definitions []string) []string
	Drop(table *ir.Table, name string) string
	Retype(column, columnType string, required bool) string

	// Join is the keyword of an inner join that starts from its left side.
	Join() string
	// Lookup follows a table that a join reads by its key.
	Lookup() string
	// Update and Delete spell keyed writes of table, which has its alias; given, also with its alias, may be empty.
	Update(table, given, lookup string, set []Assignment, where string) string
	Delete(table, given, lookup, where string) string
	// Overwrite follows an INSERT to make it replace rows of the same key. It is
	// empty on an engine where deleting them first is cheaper.
	Overwrite(columns []string) string

	Assign(variable, expression string) string
	// BeforeRaise is what a script runs once, outside any transaction, so that Raise works.
	BeforeRaise() []string
	// Raise fails if a query of at most one row gives one, and shows the text in its only column.
	Raise(query, column string) []string
}

// Operand is an argument of Dialect.Call.
type Operand struct {
	Text string // for use between commas
	Atom string // for use beside an operator
}

// Assignment is one column of an UPDATE.
type Assignment struct{ Column, Value string }

// FromAndUsing is embedded by the dialects that join in UPDATE with FROM, and in DELETE with USING.
type FromAndUsing struct{}

// Update implements Dialect.
func (FromAndUsing) Update(table, given, _ string, set []Assignment, where string) string {
	assignments := make([]string, len(set))
	for i, a := range set {
		assignments[i] = a.Column + " = " + a.Value
	}
	if given != "" {
		given = "\nFROM " + given
	}
	return "UPDATE " + table + " SET " + List(assignments) + given + where
}

// Delete implements Dialect.
func (FromAndUsing) Delete(table, given, _, where string) string {
	if given != "" {
		given = "\nUSING " + given
	}
	return "DELETE FROM " + table + given + where
}

// Sealed carries a Dialect through a public package without exposing it.
type Sealed struct{ dialect Dialect }

// Seal wraps a dialect.
func Seal(d Dialect) Sealed { return Sealed{d} }

// Open unwraps the dialect.
func (s Sealed) Open() Dialect { return s.dialect }
