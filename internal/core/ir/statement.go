package ir

import (
	"reflect"
	"slices"

	"github.com/scd2c/scd2c/internal/core/value"
)

// Statement is one thing done to the database.
type Statement interface {
	// Access is the rows that it reads, and the table in which it changes rows. Either may be nil.
	Access() (read Relation, written *Table)
}

// The aliases under which a keyed write sees the table that it changes, and the rows that say how.
const (
	Written = "t"
	Given   = "s"
)

// CreateSchema makes a schema unless it exists.
type CreateSchema struct{ Name string }

// Create makes a table unless it exists. A work table is made afresh.
type Create struct{ Table *Table }

// CreateAs makes a table afresh from some rows.
type CreateAs struct {
	Table *Table
	Rows  Relation
}

// Drop removes a table if it exists.
type Drop struct{ Table *Table }

// Move gives a table another schema and name. It is whole or not at all, if it is in a transaction where there are any.
// The two have no columns if those are not known.
type Move struct{ From, To *Table }

// AddIndex gives a table an index unless it has it, and DropIndex removes one if it has.
// Neither does anything on an engine without indexes.
type (
	AddIndex struct {
		Table *Table
		Index
		Then []string // columns that follow the first
	}
	DropIndex AddIndex
)

// Alteration is a kind of change to a column.
type Alteration string

// The alterations.
const (
	AddColumn    Alteration = "add"
	DropColumn   Alteration = "drop"
	RenameColumn Alteration = "rename"
	RetypeColumn Alteration = "retype"
)

// Alter changes one column of a table.
type Alter struct {
	Table  *Table
	Do     Alteration
	Column Column
	Was    string // the name before a rename

	// For an engine that can change a type only by writing the table anew:
	// the type before, and all the table's columns at that time.
	WasType value.Type
	Present []string
}

// Insert adds rows. Outputs go to the columns of the same names; other columns are NULL.
type Insert struct {
	Into *Table
	Rows Relation
}

// Update sets columns in the rows for which Where holds. From, a Scan or a
// Named with the alias Given, must match each of them at most once; it may be nil.
type Update struct {
	Table *Table
	From  Relation
	Where Expr
	Set   []Output
}

// Delete removes the rows for which Where holds, together with some row of Using if that is set.
type Delete struct {
	From  *Table
	Using *Table
	Where Expr
}

// Given is the rows of Using, or nil.
func (d Delete) Given() Relation {
	if d.Using == nil {
		return nil
	}
	return d.Using.As(Given)
}

// Replace is a Delete and then an Insert in the same table, both from the rows of one other.
// The other fields tell an engine which rows it may change in place instead.
type Replace struct {
	Old Delete
	New Insert
	// Overwritten holds for the deleted rows whose key the Insert is sure to bring again.
	Overwritten Expr
	// Amended, if set, holds for those that come back with a change in only the
	// columns of Amendment. It reads the giving table alone, without an alias.
	Amended   Expr
	Amendment []Output
}

// InPlace is the same change for an engine on which an Insert can overwrite. The Update is absent if it has no Set.
func (r Replace) InPlace() (Delete, Update, Insert) {
	update := Update{Table: r.Old.From, From: r.Old.Using.As(Given), Set: r.Amendment}
	if r.Amended.Exists() {
		onlyGiven := func(term Expr) bool { return !term.Reads(Written) }
		sameRow := slices.DeleteFunc(slices.Clone(r.Old.Where.Args), onlyGiven)
		update.Where = And(r.Amended.In(Given), And(sameRow...))
		rows := r.New.Rows.(Project)
		filter := rows.Input.(Filter)
		isKnown := func(term Expr) bool { return reflect.DeepEqual(term, filter.Where) }
		rest := slices.DeleteFunc(slices.Clone(r.Amended.Terms()), isKnown)
		rows.Input = Where(filter.Input, filter.Where, Not(And(rest...)))
		r.New.Rows = rows
	}
	r.Old.Where = And(r.Old.Where, Not(r.Overwritten))
	return r.Old, update, r.New
}

// Merge gives a table the rows that Rows has, at most one for each key, in one atomic statement.
// Running it again changes nothing.
type Merge struct {
	Into *Table
	Rows Relation
	// Gone is the output of Rows that asks for its key's row to be removed.
	// Without it, rows are only added where their key is new.
	Gone Expr
	// Within, if set, holds for each row of the table, as Written, that Rows has the key of.
	Within Expr
}

// Let sets a variable to the one output of a relation of at most one row.
type Let struct {
	Variable Expr
	Value    Relation
}

// MustBeEmpty refuses the batch if Rows has one. The first output of Rows says
// what is wrong; any others are the arrival numbers of the input rows at fault.
type MustBeEmpty struct {
	Rows         Relation
	Hint         string
	BlamesSchema bool // the stored tables or the source's columns are at fault, and no row of the input
}

// OfSchema sets BlamesSchema.
func (m MustBeEmpty) OfSchema() MustBeEmpty {
	m.BlamesSchema = true
	return m
}

// RowSecurity says whether an engine with that capability filters the following reads by its policies, or refuses them.
type RowSecurity struct{ Applies bool }

// Query returns rows to the caller.
type Query struct{ Rows Relation }

func (CreateSchema) Access() (Relation, *Table)  { return nil, nil }
func (Create) Access() (Relation, *Table)        { return nil, nil }
func (Drop) Access() (Relation, *Table)          { return nil, nil }
func (Move) Access() (Relation, *Table)          { return nil, nil }
func (AddIndex) Access() (Relation, *Table)      { return nil, nil }
func (DropIndex) Access() (Relation, *Table)     { return nil, nil }
func (Alter) Access() (Relation, *Table)         { return nil, nil }
func (RowSecurity) Access() (Relation, *Table)   { return nil, nil }
func (s CreateAs) Access() (Relation, *Table)    { return s.Rows, nil }
func (s Let) Access() (Relation, *Table)         { return s.Value, nil }
func (s MustBeEmpty) Access() (Relation, *Table) { return s.Rows, nil }
func (s Query) Access() (Relation, *Table)       { return s.Rows, nil }
func (s Insert) Access() (Relation, *Table)      { return s.Rows, s.Into }
func (s Merge) Access() (Relation, *Table)       { return s.Rows, s.Into }
func (s Update) Access() (Relation, *Table)      { return s.From, s.Table }
func (s Delete) Access() (Relation, *Table)      { return s.Given(), s.From }
func (s Replace) Access() (Relation, *Table)     { return s.New.Access() }

// Phase groups steps. Its name is the same in plans, SQL comments and errors.
type Phase string

// The phases, in the order in which a batch passes them.
const (
	Prepare     Phase = "prepare"
	Read        Phase = "read"
	Ledger      Phase = "ledger"
	Apply       Phase = "apply" // a Combined, which has the next phases inside
	Reconcile   Phase = "reconcile"
	Tag         Phase = "tag"
	Trace       Phase = "trace" // this and the next two stand for reconcile and tag in a joined flow
	Match       Phase = "join"
	Compare     Phase = "compare"
	MergeAux    Phase = "merge-aux"
	MergeTarget Phase = "merge-target"
	Select      Phase = "select"
	Fold        Phase = "fold"
	Log         Phase = "log"
	Summary     Phase = "summary"
	Commit      Phase = "commit"
)

// Step is a statement with its reason.
type Step struct {
	Phase     Phase
	Purpose   string // empty where that of the step before covers it
	Statement Statement
	// Disjoint is set if it neither needs nor changes a stored row that its transaction has written before.
	Disjoint bool
	// OnlyWith, if set, is a work table without whose rows the step changes nothing, though it does not read them.
	OnlyWith *Table
}

// Name is the step's phase and purpose, for an error.
func (s Step) Name() string {
	if s.Purpose == "" {
		return string(s.Phase)
	}
	return string(s.Phase) + " (" + s.Purpose + ")"
}

// Program is all that one command does to one flow.
type Program struct {
	Title  string
	Target *Table   // whose lock is held throughout
	Home   []*Table // by which an engine with a search path finds the flow's schema
	Notes  []string // how to use the script
	// Before runs outside any transaction, since MySQL's DDL would commit it.
	Before []Step
	// Transaction runs whole or not at all.
	Transaction []Step
	ByAddress   bool // it finds rows by Capabilities.RowAddress, and so sees all tables at one moment
	// After runs once the transaction is committed.
	After []Step
}
