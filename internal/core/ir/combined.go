package ir

import "slices"

// Combined is several steps in one statement, for an engine with WritesInQueries. The last is an Insert, and the
// others are an Insert, Update, Delete, Replace or Let.
//
// The Local tables and the variables that they set exist only within it, and start empty.
// Every other table is read as it was before the statement, so no step may read what an earlier one has written there.
type Combined struct {
	Steps []Step
	Local []*Table // work tables that the steps write
	Kept  []*Table // those of them whose rows also go to the real table
}

// Combine keeps the work tables that the later steps use.
func Combine(steps, later []Step) Combined {
	var used []*Table
	for _, s := range later {
		used = append(used, TablesOf(s.Statement)...)
	}
	c := Combined{Steps: steps}
	for _, s := range steps {
		if _, t := s.Statement.Access(); t != nil && t.Work && !c.IsLocal(t) {
			c.Local = append(c.Local, t)
			if slices.ContainsFunc(used, t.sameName) {
				c.Kept = append(c.Kept, t)
			}
		}
	}
	return c
}

// IsLocal reports whether a table is one of Local.
func (c Combined) IsLocal(t *Table) bool { return slices.ContainsFunc(c.Local, t.sameName) }

// Access is that of the last step.
func (c Combined) Access() (Relation, *Table) { return c.Steps[len(c.Steps)-1].Statement.Access() }

func (t *Table) sameName(other *Table) bool { return t.Name == other.Name && t.Work == other.Work }

// ForEach runs some steps once for each row, with its outputs, which are never NULL, in the variables of their names.
// No script has one.
type ForEach struct {
	Rows  Relation
	Steps []Step
}

// Access is the rows. The steps have their own.
func (f ForEach) Access() (Relation, *Table) { return f.Rows, nil }

// Writes lists the tables in which a statement changes rows.
func Writes(s Statement) []*Table {
	return tablesIn(s, func(s Statement) []*Table {
		if _, written := s.Access(); written != nil {
			return []*Table{written}
		}
		return nil
	})
}

// TablesOf lists the tables whose rows a statement reads or writes.
func TablesOf(s Statement) []*Table {
	return tablesIn(s, func(s Statement) []*Table {
		read, written := s.Access()
		if written == nil {
			return Scanned(read)
		}
		return append(Scanned(read), written)
	})
}

// tablesIn asks a statement, and those inside it, for tables that exist outside it.
func tablesIn(s Statement, of func(Statement) []*Table) (tables []*Table) {
	var inside []Step
	switch s := s.(type) {
	case Combined:
		inside = s.Steps
	case ForEach:
		inside = s.Steps
	}
	tables = of(s)
	for _, step := range inside {
		tables = append(tables, of(step.Statement)...)
	}
	if c, is := s.(Combined); is {
		return append(slices.DeleteFunc(tables, c.IsLocal), c.Kept...)
	}
	return tables
}
