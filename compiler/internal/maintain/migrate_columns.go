package maintain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// TypeOf tells a column's present type, since changing one back may fail for the reason that changing it did.
type TypeOf func(t *ir.Table, column string) value.Type

// altering collects the changes to one table's columns.
type altering struct {
	schema.TablePair
	present []string // its columns after the steps so far
	steps   []ir.Step
}

// alterEach gives the steps that change makes for each table.
func alterEach(pairs []schema.TablePair, catalog program.Catalog, change func(*altering)) (steps []ir.Step) {
	for _, pair := range pairs {
		a := &altering{TablePair: pair, present: slices.Clone(catalog(pair.Next))}
		change(a)
		steps = append(steps, a.steps...)
	}
	return steps
}

func (a *altering) has(column string) bool { return slices.Contains(a.present, column) }

func (a *altering) alter(change ir.Alter, format string, args ...any) {
	change.Table, change.Present = a.Next, slices.Clone(a.present)
	a.steps = append(a.steps, ir.Prepare.Step(change, "%s: %s", a.Next, fmt.Sprintf(format, args...)))
}

func (a *altering) add(c ir.Column) {
	if !a.has(c.Name) {
		a.alter(ir.Alter{Do: ir.AddColumn, Column: c}, "add %s", c.Name)
		a.present = append(a.present, c.Name)
	}
}

func (a *altering) drop(c ir.Column) {
	if a.has(c.Name) {
		a.alter(ir.Alter{Do: ir.DropColumn, Column: c}, "drop %s", c.Name)
	}
}

func (a *altering) retype(from value.Type, to ir.Column) {
	a.alter(ir.Alter{Do: ir.RetypeColumn, Column: to, WasType: from}, "make %s %s", to.Name, to.Type)
}

// addAndRename gives the table every column of its next form.
func (a *altering) addAndRename() {
	for _, c := range a.Next.Columns {
		if was, existed := a.Was(c.Name); !existed {
			a.add(c)
		} else if was.Name != c.Name && a.has(was.Name) {
			a.alter(ir.Alter{Do: ir.RenameColumn, Column: c, Was: was.Name}, "rename %s to %s", was.Name, c.Name)
			a.present[slices.Index(a.present, was.Name)] = c.Name
		}
	}
}

// backup is the column that keeps the old values of one that goes by way of text, so that its
// steps can be repeated or reversed.
func backup(oldName string, old *ir.Table) ir.Column {
	number := slices.Index(old.All().Names(), oldName) + 1
	return ir.Optional(ir.Col(fmt.Sprintf("%sbackup_%d", flow.ReservedPrefix, number), ir.Text))[0]
}

// asText is a column's form between its two types.
func asText(r schema.Retype) ir.Column {
	c := r.Now
	c.Type, c.Share = ir.Text, max(r.Was.Share, r.Now.Share)
	if c.Required && c.Share == 0 {
		c.Share = 48 // more than any number or time needs
	}
	return c
}

// update sets one column, given the two that it involves in their present form.
func (a *altering) update(column, other ir.Column, where, to ir.Expr, purpose string) {
	t := *a.Next
	t.Columns = []ir.Column{column, other}
	set := ir.UpdateWhere(&t, where, []ir.Output{to.In(ir.Written).As(column.Name)})
	a.steps = append(a.steps, ir.Prepare.Step(set, "%s: %s", a.Next, purpose))
}

// convert changes a column's type. Its steps can be run again from wherever they were cut off.
func (a *altering) convert(r schema.Retype) {
	from, to := r.Was.Type, r.Now.Type
	if castsAlike(from, to) {
		a.retype(from, r.Now)
		return
	}
	saved, text := backup(r.Was.Name, a.Old), asText(r)
	old, column := ir.Col(saved.Name, ir.Text), ir.Col(text.Name, ir.Text)
	a.add(saved)
	a.update(saved, text, old.IsNull(), schema.RawText(column), "keep the old values of "+text.Name)
	a.retype(from, text)
	v := converted(ir.Call(ir.OpRead, from, old), to)
	castable := v.AsText()
	if to.Kind == value.Boolean {
		castable = asDigit(v)
	}
	a.update(text, saved, old.NotNull(), castable, "spell them for the new type")
	if to != ir.Text {
		a.retype(ir.Text, r.Now)
	}
}

// restore reverses convert. The pair and the change are the reversed ones.
func (a *altering) restore(r schema.Retype, present value.Type) {
	from, to := r.Was.Type, r.Now.Type
	saved, text := backup(r.Now.Name, a.Next), asText(r)
	switch {
	case present == to && to.Kind != value.Text: // it was never changed, or is back already
	case to.Kind == value.Text && to.WidensTo(from) && r.Was.Share >= r.Now.Share: // it may as well stay wide
	case castsAlike(from, to):
		a.retype(from, r.Now)
	case a.has(saved.Name):
		old := ir.Col(saved.Name, ir.Text)
		a.retype(from, text)
		a.update(text, saved, old.NotNull(), old, "put back the old values of "+text.Name)
		a.retype(ir.Text, r.Now)
	}
}

// alter gives the tables that exist their new columns and types.
// With typeOf, the migration is the reverse of one that was begun.
func (m Migration) alter(catalog program.Catalog, typeOf TypeOf) []ir.Step {
	return alterEach(m.Altered(), catalog, func(a *altering) {
		if a.Next != m.Next.Target && len(a.present) == 0 { // it is made in its new form
			return
		}
		for _, name := range a.Remade {
			a.drop(ir.Optional(ir.Col(name, ir.Text))[0])
			a.present = slices.DeleteFunc(a.present, func(other string) bool { return other == name })
		}
		a.addAndRename()
		retypes := a.Retypes()
		slices.SortStableFunc(retypes, func(x, y schema.Retype) int { // those first that free room in a bounded index
			return cmp.Compare(x.Now.Share-x.Was.Share, y.Now.Share-y.Was.Share)
		})
		for _, r := range retypes {
			if typeOf == nil {
				a.convert(r)
			} else {
				a.restore(r, cmp.Or(typeOf(a.Next, r.Was.Name), typeOf(a.Next, r.Now.Name)))
			}
		}
	})
}

// dropBackups drops those that the catalog has, and with added those that the program makes itself.
func (m Migration) dropBackups(catalog program.Catalog, added bool) []ir.Step {
	return alterEach(m.Altered(), catalog, func(a *altering) {
		for _, r := range a.Retypes() {
			saved := backup(r.Was.Name, a.Old)
			if added && len(a.present) > 0 && !castsAlike(r.Was.Type, r.Now.Type) {
				a.present = append(a.present, saved.Name)
			}
			a.drop(saved)
		}
	})
}

func (m Migration) dropColumns(catalog program.Catalog) []ir.Step {
	return alterEach(m.Final().Altered(), catalog, func(a *altering) {
		for _, c := range a.Dropped() {
			a.drop(c)
		}
	})
}
