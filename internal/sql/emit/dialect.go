package emit

import (
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Dialect spells SQL for one engine. It embeds Standard, which has the usual answer to most of this.
// The tests of package dialects try each on every operator, type and statement.
type Dialect interface {
	Name() string
	Capabilities() ir.Capabilities
	// Client is the command that runs a script and stops at its first error.
	Client() string
	// Session is the settings on which the statements rely. On an engine that looks for a name
	// in several schemas, that of the first of homes that it finds, with its columns, becomes the only one.
	Session(homes []*ir.Table) []string
	// Lock is a condition that takes the flow's lock, waiting up to some seconds, and tells whether it did;
	// and the statement that gives it back. Both are empty on an engine that has no such statements.
	Lock(target *ir.Table, seconds int) (take, release string)

	Quote(name string) string
	// Literal spells a value that is not NULL, on one line.
	Literal(text string, t value.Type) string
	// ContinuesLiterals reports whether two quoted texts with only a line break between them are one.
	ContinuesLiterals() bool
	// CastType is the name of a type in a cast.
	CastType(t value.Type) string
	// Spell spells an operation, or returns "" where the shared spelling has the right meaning. The result must
	// bind as tightly as that would: only logic, comparisons and arithmetic may need parentheses around them.
	// An operand that can be a spec's expression must not be repeated, or nesting would double the SQL at each level.
	// The exceptions, whose nesting package expr limits, are those of Highest, Lowest, Fits and Read.
	Spell(c Call) string
	// Fits spells OpFits for a type that has a Pattern.
	Fits(c Call, t value.Type) string
	// GroupKeys is what to group by so that unequal values never share a group.
	GroupKeys(column string, t value.Type) []string

	// Catalog follows FROM to list all columns, with table_name, column_name and whatever OpLists reads.
	Catalog() string
	// WithCatalog is the parts of a compound statement in which another can read the columns of some tables
	// from Catalog. It is empty if any statement can.
	WithCatalog(tables []*ir.Table, statement string) []string
	CreateSchema(name string) string
	ColumnType(table *ir.Table, c ir.Column) string
	// Allow is the settings that the engine needs before it makes or alters such a table.
	Allow(table *ir.Table) []string
	// Like is a definition that stands for all the columns of another table, or empty if there is none.
	Like(name string) string
	// Clear removes any work tables of these names, unless Create and CreateAs replace one by themselves.
	Clear(names []string) []string
	// Create wraps a table's definitions in the statements that make it.
	Create(table *ir.Table, name string, definitions []string) []string
	// CreateAs makes a table of a query's rows. It replaces a stored one.
	CreateAs(table *ir.Table, name, query string) string
	Drop(table *ir.Table, name string) string
	Move(s ir.Move, from, to string) []string
	AddIndex(ir.AddIndex) []string
	DropIndex(ir.DropIndex) []string
	// Retype follows ALTER TABLE to change a column's type. If it is empty, the table is written anew.
	Retype(change ir.Alter, column, columnType string) string

	// Join is the keyword of an inner join that starts from its left side.
	Join() string
	// Lookup follows a table that a join reads by its key.
	Lookup() string
	// Hint follows SELECT to have the stored tables with these aliases read by their key.
	Hint(aliases []string) string
	// Update and Delete spell keyed writes of table, which has its alias; given, also with its alias, may be empty.
	Update(table, given, lookup string, set []string, where string) string
	Delete(table, given, lookup, where string) string
	// Overwrite follows an INSERT to make it replace rows of the same key. It is
	// empty on an engine where deleting them first is cheaper.
	Overwrite(columns []string) string

	// Declare comes before Assign.
	Declare(variable string, t value.Type) []string
	// Assign sets a variable. If the expression reads a user's table, it must not wait for that table's writers.
	Assign(variable, expression string, readsUsers bool) string
	// RowSecurity is the statements for ir.RowSecurity.
	RowSecurity(applies bool) []string
	// Guard is the way to read a user's query. Standard has none, since each engine has its own ways to write.
	Guard(query string) Guard
	// BeforeRaise is what a script runs once, outside any transaction, so that Raise works.
	BeforeRaise() []string
	// Raise fails if a query of at most one row gives one, and shows the text in its only column.
	Raise(query string) []string
}

// Standard has the answers that most engines share. Its methods are described at Dialect.
type Standard struct{}

func (Standard) Session([]*ir.Table) []string                   { return nil }
func (Standard) Lock(*ir.Table, int) (take, release string)     { return "", "" }
func (Standard) ContinuesLiterals() bool                        { return true }
func (Standard) GroupKeys(column string, _ value.Type) []string { return []string{column} }
func (Standard) Catalog() string                                { return `"information_schema"."columns"` }
func (Standard) CreateSchema(name string) string                { return "CREATE SCHEMA IF NOT EXISTS " + name }
func (Standard) Allow(*ir.Table) []string                       { return nil }
func (Standard) Like(string) string                             { return "" }
func (Standard) Clear([]string) []string                        { return nil }
func (Standard) Drop(_ *ir.Table, name string) string           { return "DROP TABLE IF EXISTS " + name }
func (Standard) AddIndex(ir.AddIndex) []string                  { return nil }
func (Standard) DropIndex(ir.DropIndex) []string                { return nil }
func (Standard) Join() string                                   { return "JOIN" }
func (Standard) Lookup() string                                 { return "" }
func (Standard) Hint([]string) string                           { return "" }
func (Standard) Overwrite([]string) string                      { return "" }
func (Standard) RowSecurity(bool) []string                      { return nil }
func (Standard) Declare(string, value.Type) []string            { return nil }
func (Standard) WithCatalog([]*ir.Table, string) []string       { return nil }
func (Standard) BeforeRaise() []string                          { return nil }

func (Standard) Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (Standard) Create(_ *ir.Table, name string, definitions []string) []string {
	return []string{"CREATE TABLE IF NOT EXISTS " + name + " " + Block(List(definitions))}
}

func (Standard) Move(_ ir.Move, from, to string) []string {
	return []string{"ALTER TABLE " + from + " RENAME TO " + to}
}

func (Standard) CreateAs(_ *ir.Table, name, query string) string {
	return "CREATE OR REPLACE TABLE " + name + " AS " + query
}

func (Standard) Update(table, given, _ string, set []string, where string) string {
	return "UPDATE " + table + " SET " + List(set) + clause("FROM", given) + where
}

func (Standard) Delete(table, given, _, where string) string {
	return "DELETE FROM " + table + clause("USING", given) + where
}

// Sealed carries a Dialect through a public package without exposing it.
type Sealed struct{ dialect Dialect }

// Seal wraps a dialect.
func Seal(d Dialect) Sealed { return Sealed{d} }

// Open unwraps the dialect.
func (s Sealed) Open() Dialect { return s.dialect }
