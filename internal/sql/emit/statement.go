package emit

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

const variablePrefix = "scd2c_"

// Statement prints one statement, which may take more than one of SQL. A
// MustBeEmpty is printed as its query, for a caller that can look at the result.
func Statement(d Dialect, s ir.Statement) []string { return printer{Dialect: d}.whole(s) }

func (p printer) whole(s ir.Statement) []string {
	if combined, is := s.(ir.Combined); is {
		return []string{p.combined(combined)}
	}
	return p.laidOut(s, p.statement(s))
}

// laidOut breaks the texts of a statement into lines. The last is the one that may read the catalog.
func (p printer) laidOut(s ir.Statement, texts []string) []string {
	laid, last := each(texts, layOut), len(texts)-1
	read, _ := s.Access()
	listed := ir.ListedBy(read)
	if listed == nil || last < 0 {
		return laid
	}
	separator := ";\n"
	if p.inScript {
		separator = "\\;\n" // a client would end the statement at a bare one
	}
	parts := each(p.WithCatalog(listed, texts[last]), func(part string) string { return layOutAt(part, 0, len(`\;`)) })
	laid[last] = cmp.Or(strings.Join(parts, separator), laid[last])
	return laid
}

func (p printer) statement(s ir.Statement) []string {
	d := p.Dialect
	switch s := s.(type) {
	case ir.CreateSchema:
		return []string{d.CreateSchema(d.Quote(s.Name))}
	case ir.Create:
		if s.Table.View != nil {
			return []string{"CREATE OR REPLACE VIEW " + p.table(s.Table) + " AS " + p.query(s.Table.View)}
		}
		if s.Table.Work {
			return append(d.Clear([]string{p.table(s.Table)}), p.create(s.Table)...)
		}
		return p.create(s.Table)
	case ir.CreateAs:
		return []string{d.CreateAs(s.Table, p.table(s.Table), p.query(s.Rows))}
	case ir.Merge:
		return []string{p.merge(s)}
	case ir.Drop:
		if s.Table.View != nil {
			return []string{"DROP VIEW IF EXISTS " + p.table(s.Table)}
		}
		return []string{d.Drop(s.Table, p.table(s.Table))}
	case ir.Move:
		return d.Move(s, p.table(s.From), p.table(s.To))
	case ir.AddIndex:
		return d.AddIndex(s)
	case ir.DropIndex:
		return d.DropIndex(s)
	case ir.Alter:
		if change := p.alteration(s); change != "" {
			return append(d.Allow(s.Table), "ALTER TABLE "+p.table(s.Table)+" "+change)
		}
		return []string{p.rewrite(s)}
	case ir.Insert:
		return []string{p.insert(s)}
	case ir.Update:
		return []string{p.update(s)}
	case ir.Delete:
		return []string{p.delete(s)}
	case ir.Replace:
		return p.replace(s)
	case ir.Let:
		isUsers := func(t *ir.Table) bool { return t.Foreign && t != ir.Catalog }
		readsUsers := slices.ContainsFunc(ir.Scanned(s.Value), isUsers)
		name := variablePrefix + s.Variable.Name
		return append(d.Declare(name, s.Variable.Type), d.Assign(name, p.scalar(s.Value), readsUsers))
	case ir.RowSecurity:
		return d.RowSecurity(s.Applies)
	case ir.MustBeEmpty:
		return []string{p.query(s.Rows)}
	case ir.Query:
		return []string{p.query(s.Rows)}
	}
	panic(fmt.Sprintf("emit: unknown statement %T", s))
}

func (p printer) scalar(r ir.Relation) string {
	if project, ok := r.(ir.Project); ok && project.Input == nil {
		return p.expr(project.Outputs[0].Expr)
	}
	return Block(p.unnamed(r).query(r))
}

// unnamed prints rows whose outputs are taken by their places. Only an order may still need their names.
func (p printer) unnamed(rows ir.Relation) printer {
	sorted, _ := rows.(ir.Sort)
	isNeeded := func(o ir.Output) bool {
		mentions := func(key ir.Order) bool { return key.By.Mentions(o.Name) }
		return !passesOn(&o) && slices.ContainsFunc(sorted.Order, mentions)
	}
	p.byPosition = !slices.ContainsFunc(ir.OutputsOf(rows), isNeeded)
	return p
}

func (p printer) names(names []string) []string { return each(names, p.Quote) }

// create may refer to an earlier table for the columns that a work table begins with.
func (p printer) create(t *ir.Table, earlier ...*ir.Table) []string {
	definitions := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		definitions[i] = p.Quote(c.Name) + " " + p.columnType(t, c)
		if c.Required {
			definitions[i] += notNull
		}
	}
	for _, base := range earlier {
		n, like := len(base.Columns), p.Like(p.table(base))
		if like != "" && !t.Indexed() && n < len(t.Columns) && reflect.DeepEqual(base.Columns, t.Columns[:n]) {
			definitions = append([]string{like}, definitions[n:]...)
			break
		}
	}
	return append(p.Allow(t), p.Create(t, p.table(t), definitions)...)
}

func (p printer) columnType(t *ir.Table, c ir.Column) string {
	if len(c.Choices) == 0 || !p.Capabilities().Enums {
		return p.ColumnType(t, c)
	}
	return Function("ENUM", each(c.Choices, func(choice string) string { return p.Literal(choice, c.Type) })...)
}

const notNull = " NOT NULL"

// WithKeys adds to the definitions of a table's columns the constraint on its Unique column, and last its
// primary key, which by itself forbids NULL.
func WithKeys(d Dialect, t *ir.Table, definitions []string) []string {
	for i, c := range t.Columns {
		if slices.Contains(t.Key, c.Name) {
			definitions[i] = strings.TrimSuffix(definitions[i], notNull)
		}
	}
	if t.Unique != "" {
		definitions = append(definitions, "UNIQUE ("+d.Quote(t.Unique)+")")
	}
	return append(definitions, Function("PRIMARY KEY ", each(t.Key, d.Quote)...))
}

func (p printer) alteration(s ir.Alter) string {
	name := p.Quote(s.Column.Name)
	switch s.Do {
	case ir.AddColumn:
		return "ADD COLUMN " + name + " " + p.ColumnType(s.Table, s.Column)
	case ir.DropColumn:
		return "DROP COLUMN " + name
	case ir.RenameColumn:
		return "RENAME COLUMN " + p.Quote(s.Was) + " TO " + name
	}
	return p.Retype(s, name, p.ColumnType(s.Table, s.Column))
}

// rewrite changes a column's type by writing the table anew.
func (p printer) rewrite(s ir.Alter) string {
	columns := p.names(s.Present)
	if i := slices.Index(s.Present, s.Column.Name); i >= 0 {
		columns[i] = p.expr(ir.Call(ir.OpCast, s.Column.Type, ir.Col(s.Column.Name, s.WasType))) + " AS " + columns[i]
	}
	return p.CreateAs(s.Table, p.table(s.Table), "SELECT "+List(columns)+" FROM "+p.table(s.Table))
}

func outputNames(r ir.Relation) []string {
	return each(ir.OutputsOf(r), func(o ir.Output) string { return o.Name })
}

func (p printer) insert(s ir.Insert) string {
	names, rows := outputNames(s.Rows), s.Rows
	start := "INSERT INTO " + p.table(s.Into) + " "
	if outputs := inTableOrder(s); outputs != nil {
		rows = ir.WithOutputs(rows, outputs)
	} else if !s.Into.Work || !slices.Equal(names, s.Into.All().Names()) {
		start, p = start+Block(List(p.names(names)))+" ", p.unnamed(rows)
	}
	if i := slices.Index(names, s.Into.Cluster); i >= 0 && p.Capabilities().SkipsBlocks {
		rows = ir.Sort{Input: rows, Order: ir.Tuple{ir.OutputsOf(s.Rows)[i].Expr}.Ascending()}
	}
	return start + p.query(rows)
}

// inTableOrder gives an insert into a work table an output for each column, unless a list of columns is shorter.
// Only what is computed, or a bare TRUE or FALSE, is named.
func inTableOrder(s ir.Insert) (outputs []ir.Output) {
	rows, isProject := s.Rows.(ir.Project)
	if !isProject || rows.Distinct || !s.Into.Work || s.Into.Scratch { // DISTINCT would make a NULL a text
		return nil
	}
	given, saved := make(map[string]ir.Expr, len(rows.Outputs)), 0
	for _, o := range rows.Outputs {
		given[o.Name], saved = o.Expr, saved+len(o.Name)+len(`"", `)
	}
	for _, c := range s.Into.Columns {
		switch e, has := given[c.Name]; {
		case !has:
			outputs, saved = append(outputs, ir.Null(value.Type{}).As("")), saved-len("NULL, ")
		case len(e.Args) == 0 && e.Query == nil && !e.Is(ir.True) && !e.Is(ir.False):
			outputs = append(outputs, e.As(""))
		default:
			outputs, saved = append(outputs, e.As(c.Name)), saved-len(c.Name)-len(` AS ""`)
		}
	}
	if saved < 0 {
		return nil
	}
	return outputs
}

// where is the condition of a keyed write.
func (p printer) where(t *ir.Table, given ir.Relation, e ir.Expr) string {
	if !e.Exists() || e.Is(ir.True) {
		return ""
	}
	return " WHERE " + p.expr(p.fencedWrite(t, given, e))
}

// lookupFor asks for the key of a written table only where the condition starts with it.
func (p printer) lookupFor(t *ir.Table, where ir.Expr) string {
	keyed := false
	where.Walk(func(e ir.Expr) { keyed = keyed || e.Of == ir.Written && e.Name == t.Key[0] })
	if !keyed {
		return ""
	}
	return p.Lookup()
}

// given is the rows that a keyed write reads, with their alias.
func (p printer) given(rows ir.Relation) string {
	switch from := rows.(type) {
	case ir.Scan:
		return p.source(from)
	case ir.Named:
		return Block(p.query(from.Input)) + " AS " + from.Alias
	}
	return ""
}

func (p printer) update(s ir.Update) string {
	set := each(s.Set, func(o ir.Output) string { return p.Quote(o.Name) + " = " + p.expr(o.Expr) })
	table := p.source(s.Table.As(ir.Written))
	return p.Update(table, p.given(s.From), p.lookupFor(s.Table, s.Where), set, p.where(s.Table, s.From, s.Where))
}

func (p printer) delete(s ir.Delete) string {
	table := p.source(s.From.As(ir.Written))
	return p.Delete(table, p.given(s.Given()), p.lookupFor(s.From, s.Where), p.where(s.From, s.Given(), s.Where))
}

func (p printer) replace(s ir.Replace) []string {
	texts := each(p.apart(s), func(part ir.Statement) string { return p.statement(part)[0] })
	texts[len(texts)-1] += p.overwrite(s)
	return texts
}

func (p printer) overwrite(s ir.Replace) string {
	isKey := func(name string) bool { return slices.Contains(s.New.Into.Key, name) }
	return p.Overwrite(p.names(slices.DeleteFunc(outputNames(s.New.Rows), isKey)))
}

// apart gives a replacement as a delete, perhaps an update, and an insert.
func (p printer) apart(s ir.Replace) []ir.Statement {
	if p.overwrite(s) == "" {
		if !p.Capabilities().Indexes || !s.Amended.Exists() {
			return []ir.Statement{s.Old, s.New}
		}
		s.Overwritten = s.Amended.In(ir.Given) // a row that stays in place spares the index
	}
	remove, amend, add := s.InPlace()
	if len(amend.Set) == 0 {
		return []ir.Statement{remove, add}
	}
	return []ir.Statement{remove, amend, add}
}
