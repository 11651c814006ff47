package emit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
)

const variablePrefix = "scd2c_"

// Statement prints one statement, which may take more than one of SQL. A
// MustBeEmpty is printed as its query, for a caller that can look at the result.
func Statement(d Dialect, s ir.Statement) []string {
	statements := printer{Dialect: d}.statement(s)
	for i, sql := range statements {
		statements[i] = layOut(sql)
	}
	return statements
}

func (p printer) statement(s ir.Statement) []string {
	d := p.Dialect
	switch s := s.(type) {
	case ir.CreateSchema:
		return []string{d.CreateSchema(s.Name)}
	case ir.Create:
		if s.Table.View != nil {
			return []string{"CREATE OR REPLACE VIEW " + p.table(s.Table) + " AS " + p.query(s.Table.View)}
		}
		return append(d.Allow(s.Table), p.create(s.Table)...)
	case ir.CreateAs:
		return []string{"CREATE OR REPLACE TABLE " + p.table(s.Table) + " AS " + p.query(s.Rows)}
	case ir.Merge:
		return []string{p.merge(s)}
	case ir.Drop:
		if s.Table.View != nil {
			return []string{"DROP VIEW IF EXISTS " + p.table(s.Table)}
		}
		return []string{d.Drop(s.Table, p.table(s.Table))}
	case ir.Alter:
		if narrow, is := d.(Narrow); is && s.Do == ir.RetypeColumn && !narrow.Retypes(s.WasType, s.Column.Type) {
			return []string{p.rewrite(s)}
		}
		return append(d.Allow(s.Table), "ALTER TABLE "+p.table(s.Table)+" "+p.alteration(s))
	case ir.Insert:
		return []string{p.insert(s)}
	case ir.Update:
		return []string{p.update(s)}
	case ir.Delete:
		return []string{p.delete(s)}
	case ir.Replace:
		return p.replace(s)
	case ir.Let:
		return []string{p.let(s)}
	case ir.RowSecurity:
		return []string{d.(RowSecurer).RowSecurity(s.Applies)}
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
	return Block(p.query(r))
}

func (p printer) names(names []string) []string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = p.Quote(name)
	}
	return quoted
}

func (p printer) create(t *ir.Table) []string {
	definitions := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		definitions[i] = p.Quote(c.Name) + " " + p.columnType(t, c)
		if c.Required {
			definitions[i] += " NOT NULL"
		}
	}
	return p.Create(t, p.table(t), definitions)
}

func (p printer) columnType(t *ir.Table, c ir.Column) string {
	if len(c.Choices) == 0 || !p.Capabilities().Enums {
		return p.ColumnType(t, c)
	}
	choices := make([]string, len(c.Choices))
	for i, choice := range c.Choices {
		choices[i] = p.Literal(choice, c.Type)
	}
	return Function("ENUM", choices...)
}

// Keys spells the constraints on a table's Key and Unique column.
func Keys(d Dialect, t *ir.Table) []string {
	keys := []string{"PRIMARY KEY (" + strings.Join(printer{Dialect: d}.names(t.Key), ", ") + ")"}
	if t.Unique != "" {
		keys = append(keys, "UNIQUE ("+d.Quote(t.Unique)+")")
	}
	return keys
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
	return p.Retype(name, p.ColumnType(s.Table, s.Column), s.Column.Required)
}

func outputNames(r ir.Relation) []string {
	outputs := ir.OutputsOf(r)
	names := make([]string, len(outputs))
	for i := range outputs {
		names[i] = outputs[i].Name
	}
	return names
}

func (p printer) insert(s ir.Insert) string {
	names, rows := outputNames(s.Rows), s.Rows
	start := "INSERT INTO " + p.table(s.Into) + " "
	if !s.Into.Work || !slices.Equal(names, s.Into.All().Names()) {
		start += Block(List(p.names(names))) + " "
		_, sorted := rows.(ir.Sort) // its order may use the names
		p.byPosition = !sorted
	}
	if i := slices.Index(names, s.Into.Cluster); i >= 0 && p.Capabilities().SkipsBlocks {
		rows = ir.Sort{Input: rows, Order: ir.Tuple{ir.OutputsOf(rows)[i].Expr}.Ascending()}
	}
	return start + p.query(rows)
}

func (p printer) where(e ir.Expr) string {
	if !e.Exists() || e.Is(ir.True) {
		return ""
	}
	return " WHERE " + p.expr(e)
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

func (p printer) update(s ir.Update) string {
	given := ""
	switch from := s.From.(type) {
	case ir.Scan:
		given = p.source(from)
	case ir.Named:
		given = Block(p.query(from.Input)) + " AS " + from.Alias
	}
	set := make([]Assignment, len(s.Set))
	for i, o := range s.Set {
		set[i] = Assignment{Column: p.Quote(o.Name), Value: p.expr(o.Expr)}
	}
	return p.Update(p.source(s.Table.As(ir.Written)), given, p.lookupFor(s.Table, s.Where), set, p.where(p.fencedWrite(s.Table, s.Where)))
}

func (p printer) delete(s ir.Delete) string {
	given := ""
	if s.Using != nil {
		given = p.source(s.Using.As(ir.Given))
	}
	return p.Delete(p.source(s.From.As(ir.Written)), given, p.lookupFor(s.From, s.Where), p.where(p.fencedWrite(s.From, s.Where)))
}

func (p printer) replace(s ir.Replace) []string {
	changing := slices.DeleteFunc(outputNames(s.New.Rows), func(name string) bool { return slices.Contains(s.New.Into.Key, name) })
	overwrite := p.Overwrite(p.names(changing))
	if overwrite == "" {
		if !p.Capabilities().Indexes || !s.Amended.Exists() {
			return []string{p.delete(s.Old), p.insert(s.New)}
		}
		s.Overwritten = s.Amended.In(ir.Given) // a row that stays in place spares the index
	}
	remove, amend, add := s.InPlace()
	if len(amend.Set) == 0 {
		return []string{p.delete(remove), p.insert(add) + overwrite}
	}
	return []string{p.delete(remove), p.update(amend), p.insert(add) + overwrite}
}
