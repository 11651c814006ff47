package ir

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/value"
)

// Table is a table that a program creates, reads or writes.
type Table struct {
	Schema, Name string
	Catalog      string // only of a Foreign table
	Purpose      string
	// Query is set for the rows of a query in the engine's own SQL. They have no name, and are read under an alias.
	Query   string
	Columns []Column
	// Key is unique, and is how rows are looked up. An engine that joins well without an index may leave it out.
	Key []string
	// Indexes are other ways to find rows, which only an engine with indexes makes.
	Indexes []Index
	// ByIndex is set if Key is no key, but columns that each have an index.
	ByIndex bool
	// View is set if the table is a view of these rows. Create then replaces it.
	View Relation
	// Cluster names the column by which an engine that skips blocks should keep the rows in order.
	Cluster string
	// Spread is the keys by whose Bucket an engine that skips files should keep the rows together.
	Spread  []value.Column
	Amended bool // most of its rows are changed in place, once
	// Guarded tables have their Key, and their Unique column, enforced on every engine.
	Guarded bool
	Unique  string
	Work    bool // private to the session
	Scratch bool // a work table that stands in for a stored one
	Foreign bool // not ours: only read, and its columns' types are not known for sure
	// Select is set if a Foreign table is a user's query, whose text is not trusted.
	Select string
	// Reopenable lifts the rule that a statement uses a work table only once.
	Reopenable bool
	// Stem, if set, takes the place of a target or a lock in the schema and the names of the tables that stand in for
	// locks and work tables, on an engine that lacks those.
	Stem *Table
}

// Index is an index on one column.
type Index struct {
	Name, Column string
	Only         Expr // if set, an engine may leave out the rows for which it does not hold
}

// IndexedChars is how much of a text an index has that AddIndex makes. No engine takes entries of any length.
const IndexedChars = 200

// IndexEntry is what such an index has of a column. A look-up must compare that, besides the whole.
func IndexEntry(column Expr) Expr {
	if t := column.Type; t.Kind != value.Text || t.Length > 0 && t.Length <= IndexedChars {
		return column
	}
	return Prefix(column, IndexedChars)
}

// Column is a column of a Table.
type Column struct {
	value.Column
	Required bool
	// Share is the most characters that a text column gets on an engine whose index entries are bounded.
	Share int
	// Choices, if set, are all the values of a text column, in order.
	// An engine stores and compares them as small numbers.
	Choices []string
}

// Optional declares the columns that are not absent, and lets them hold NULL.
func Optional(columns ...Expr) []Column {
	list := make([]Column, 0, len(columns))
	for _, c := range columns {
		if c.Exists() {
			list = append(list, Column{Column: value.Column{Name: c.Name, Type: c.Type}})
		}
	}
	return list
}

// Required declares the columns that are not absent as NOT NULL.
func Required(columns ...Expr) []Column {
	list := Optional(columns...)
	for i := range list {
		list[i].Required, list[i].Share = true, list[i].Type.Length
	}
	return list
}

// Refer refers to columns by their names and types.
func Refer(columns ...value.Column) Tuple {
	return mapped(columns, func(c value.Column) Expr { return Col(c.Name, c.Type) })
}

// Column finds a column by its exact name.
func (t *Table) Column(name string) (Column, bool) {
	i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
	if i < 0 {
		return Column{}, false
	}
	return t.Columns[i], true
}

// Indexed reports whether rows are looked up by the table's key even on an engine that joins work tables well without.
func (t *Table) Indexed() bool { return len(t.Key) > 0 && (!t.Work || t.Scratch) }

// Bounded is the numbers in the table's key that hold nothing of a user's rows, and so may be logged for good.
// A sequence is not among them, since a key can be a part of it.
func (t *Table) Bounded() Tuple {
	return slices.DeleteFunc(t.All(), func(c Expr) bool {
		isOwn := t.Guarded || c.Name == "__scd2c_batch"
		return !slices.Contains(t.Key, c.Name) || !isOwn || !c.Type.IsInteger()
	})
}

// All refers to every column.
func (t *Table) All() Tuple {
	return mapped(t.Columns, func(c Column) Expr { return Col(c.Name, c.Type) })
}

// Filled gives all of the table's columns, in its order: those among the outputs, and NULL for the others.
func (t *Table) Filled(outputs []Output) []Output {
	return mapped(t.Columns, func(c Column) Output {
		if i := slices.IndexFunc(outputs, func(o Output) bool { return o.Name == c.Name }); i >= 0 {
			return outputs[i]
		}
		return Null(c.Type).As(c.Name)
	})
}

// As reads the table under an alias.
func (t *Table) As(alias string) Scan { return Scan{Table: t, Alias: alias} }

// Rows reads the table without an alias.
func (t *Table) Rows() Scan { return Scan{Table: t} }

func (t *Table) String() string { return strings.Join(t.Path(), ".") }

// Path is the names that make up the table's full one.
func (t *Table) Path() []string {
	return slices.DeleteFunc([]string{t.Catalog, t.Schema, t.Name}, func(name string) bool { return name == "" })
}

// ListedIn is the catalog of columns that has those of the table.
func (t *Table) ListedIn() *Table {
	if t.Catalog == "" {
		return Catalog
	}
	columns := *Catalog
	columns.Catalog = t.Catalog
	return &columns
}

// Listed holds for the rows of information_schema that are about the table, or about one of some others in its schema.
func (t *Table) Listed(others ...*Table) Expr {
	names := mapped(others, func(other *Table) Expr { return Str(other.Name) })
	return Test(OpLists, append([]Expr{StrOrNull(t.Schema), Str(t.Name)}, names...)...)
}

// IsListedRow picks the table's own rows among those for which Listed holds.
func (t *Table) IsListedRow() Expr {
	name := Str(t.Name)
	if t.Name != strings.ToLower(t.Name) {
		name = Call(OpTableName, Text, name)
	}
	return Call(OpTableName, Text, Col("table_name", Text)).Eq(name)
}

// InSchema holds for the rows of information_schema that are about any table in the schema of t.
func (t *Table) InSchema() Expr { return Test(OpLists, StrOrNull(t.Schema)) }

// DefaultSchema is that of the tables which name none, or NULL.
var DefaultSchema = Call(OpSchema, Text)

// The standard catalogs of tables and of columns.
var (
	CatalogTable  = Col("table_name", Text)
	CatalogSchema = Col("table_schema", Text)
	CatalogTables = &Table{Schema: "information_schema", Name: "tables", Foreign: true,
		Columns: Optional(CatalogSchema, CatalogTable)}
	CatalogColumn = Call(OpRawText, Text, Col("column_name", Text))
	Catalog       = &Table{Schema: "information_schema", Name: "columns", Foreign: true,
		Columns: Optional(Col("table_name", Text), Col("column_name", Text))}
)

// ListedBy is the tables whose columns a relation reads from a catalog.
func ListedBy(rows Relation) (tables []*Table) {
	Rewriter{Relation: func(r Relation) Relation {
		filter, _ := r.(Filter)
		if catalog, isScan := filter.Input.(Scan); isScan {
			filter.Where.Walk(func(e Expr) {
				for i := 1; e.Op == OpLists && i < len(e.Args); i++ {
					schema, name := e.Args[0].Value.Text, e.Args[i].Value.Text
					tables = append(tables, &Table{Catalog: catalog.Table.Catalog, Schema: schema, Name: name})
				}
			})
		}
		return r
	}}.Rows(rows)
	return tables
}
