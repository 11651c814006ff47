package emit

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// query prints a shaped relation, with each Named below it as a common table expression.
func (p printer) query(r ir.Relation) string {
	p.tables = ir.Scanned(r)
	named := p
	named.byPosition = false
	if definitions := named.definitions(nil, r); len(definitions) > 0 {
		return "WITH " + List(definitions) + " " + p.selection(r)
	}
	return p.selection(r)
}

func (p printer) definitions(list []string, r ir.Relation) []string {
	for _, input := range ir.InputsOf(r) {
		list = p.definitions(list, input)
	}
	if named, ok := r.(ir.Named); ok {
		if text := p.commonName(named.Name) + " AS " + Block(p.selection(named.Input)); !slices.Contains(list, text) {
			list = append(list, text)
		}
	}
	return list
}

// commonName keeps a name such as "runs" from hiding a user's table of that name.
func (p printer) commonName(name string) string {
	isHidden := func(t *ir.Table) bool {
		return strings.EqualFold(t.Name, name) || strings.Contains(strings.ToLower(t.Select), name)
	}
	for slices.ContainsFunc(p.tables, isHidden) || slices.ContainsFunc(p.outer, isHidden) {
		name += "_"
	}
	return p.Quote(name)
}

func (p printer) selection(r ir.Relation) string {
	switch r := r.(type) {
	case ir.Project:
		return p.selectFrom(r.Input, r.Outputs, r.Distinct)
	case ir.Aggregate:
		var keys []string
		for _, group := range r.Groups {
			keys = append(keys, p.GroupKeys(p.expr(group), group.Type)...)
		}
		having := List(p.exprs(ir.Present(r.Having)))
		return p.selectFrom(r.Input, r.Outputs, false) + clause("GROUP BY", List(keys)) + clause("HAVING", having)
	case ir.Window:
		if r.Frames[0].Gaps && p.Capabilities().SerialWindows {
			return p.numbered(r)
		}
		frames := each(r.Frames, func(f *ir.Frame) string { return p.frame(f, r.Outputs) })
		return p.selectFrom(r.Input, r.Outputs, false) + " WINDOW " + List(frames)
	case ir.Union:
		first := p.selection(r.Inputs[0])
		p.byPosition = true
		return strings.Join(append([]string{first}, each(r.Inputs[1:], p.selection)...), " UNION ALL ")
	case ir.Sort:
		text := p.selection(r.Input) + p.order(r.Order)
		if r.Limit > 0 {
			text += " LIMIT " + strconv.Itoa(r.Limit)
		}
		if r.Offset > 0 {
			text += " OFFSET " + strconv.Itoa(r.Offset)
		}
		return text
	}
	panic(fmt.Sprintf("emit: %T is not a shaped relation", r))
}

// selectFrom writes * for the leading outputs that pass on all of a work table or a query, in its order.
func (p printer) selectFrom(from ir.Relation, outputs []ir.Output, distinct bool) string {
	start := "SELECT" + p.Hint(sought(from)) + " "
	if distinct {
		start += "DISTINCT "
	}
	if p.byPosition {
		outputs = slices.Clone(outputs)
		for i := range outputs {
			outputs[i].Name = ""
		}
	}
	var items []string
	if star, n := wholeSource(outputs, from); n > 1 {
		items, outputs = append(items, star), outputs[n:]
	}
	for i := range outputs {
		o := &outputs[i]
		p.addresses = p.addresses || o.Expr.Op == ir.OpRowID
		item := p.expr(o.Expr)
		if o.Expr.Op == ir.OpConcat && item[0] == '(' { // which only an operator beside it would need
			item = item[1 : len(item)-1]
		}
		if o.Name != "" && !passesOn(o) {
			item += " AS " + p.Quote(o.Name)
		}
		items = append(items, item)
	}
	return start + List(items) + p.from(from)
}

// passesOn reports whether an output is a column under its own name, or under none.
func passesOn(o *ir.Output) bool {
	return o.Expr.Op == ir.OpColumn && (o.Name == o.Expr.Name || o.Name == "")
}

// wholeSource returns the * that stands for the first n outputs, if there is one.
func wholeSource(outputs []ir.Output, from ir.Relation) (star string, n int) {
	names, alias := columnsOf(from, outputs[0].Expr.Of), outputs[0].Expr.Of
	isColumn := func(name string, o ir.Output) bool { return o.Expr.Name == name && passesOn(&o) && o.Expr.Of == alias }
	if len(names) > len(outputs) || !slices.EqualFunc(names, outputs[:len(names)], isColumn) {
		return "", 0
	}
	return strings.TrimPrefix(alias+".*", "."), len(names)
}

// columnsOf lists the columns under an alias, or all for none.
// It gives nil for a stored table, whose columns may be in another order.
func columnsOf(from ir.Relation, alias string) []string {
	switch r := from.(type) {
	case ir.Filter:
		return columnsOf(r.Input, alias)
	case ir.Join:
		left, right := columnsOf(r.Left, alias), columnsOf(r.Right, alias)
		if alias != "" || left != nil && right != nil {
			return append(left, right...)
		}
	case ir.Scan:
		if r.Table.Work && r.Alias == alias {
			return r.Table.All().Names()
		}
	case ir.Named:
		if r.Alias == alias {
			return outputNames(r.Input)
		}
	}
	return nil
}

func (p printer) frame(f *ir.Frame, outputs []ir.Output) string {
	// Only with ROWS is a running aggregate linear on MySQL, and MariaDB refuses it beside ROW_NUMBER.
	running := false
	for i := range outputs {
		outputs[i].Expr.Walk(func(e ir.Expr) { running = running || e.Over == f && isRunning(e.Op) })
	}
	return f.Name + " AS " + p.window(f, running && !p.Capabilities().BareOffsets)
}

func (p printer) window(f *ir.Frame, running bool) string {
	text := clause("PARTITION BY", List(p.exprs(f.Partition))) + p.order(f.Order)
	if running {
		text += " " + rowsSoFar
	}
	return Block(strings.TrimPrefix(text, " "))
}

// numbered is a window of one frame with Gaps, for an engine that numbers rows without one.
func (p printer) numbered(r ir.Window) string {
	text, from := p.selectFrom(r.Input, r.Outputs, false), p.from(r.Input)
	if order := p.order(r.Frames[0].Order); order != "" {
		return strings.TrimSuffix(text, from) + " FROM " + Block("SELECT *"+from+order)
	}
	return text
}

const rowsSoFar = "ROWS UNBOUNDED PRECEDING"

func isRunning(op ir.Op) bool { return op == ir.OpMax || op == ir.OpSum || op == ir.OpCount }

func (p printer) order(order []ir.Order) string {
	return clause("ORDER BY", sortKeys(order, p.expr, " DESC"))
}

func sortKeys(order []ir.Order, spell func(ir.Expr) string, descending string) string {
	return List(each(order, func(key ir.Order) string {
		if key.Descending {
			return spell(key.By) + descending
		}
		return spell(key.By)
	}))
}

func (p printer) from(r ir.Relation) string {
	if filter, is := r.(ir.Filter); is {
		r = p.behindFence(filter)
	}
	switch r := r.(type) {
	case nil:
		return ""
	case ir.Filter:
		return p.from(r.Input) + " WHERE " + p.expr(r.Where)
	case ir.Join:
		if r.Full {
			return p.from(r.Left) + " FULL JOIN " + p.rightSide(r)
		} else if r.Outer {
			return p.from(r.Left) + " LEFT JOIN " + p.rightSide(r)
		} else if scan, isFenced := p.fencedScan(r); isFenced {
			return p.from(r.Left) + " CROSS JOIN " + p.fence(r, scan)
		}
		return p.from(r.Left) + " " + p.Join() + " " + p.rightSide(r)
	}
	return " FROM " + p.source(r)
}

// rightSide is what a join looks up, with its condition.
func (p printer) rightSide(j ir.Join) string {
	right := p.source(j.Right)
	switch scan, isFenced := p.fencedScan(j); {
	case !j.On.Exists():
		return right + " ON TRUE"
	case isFenced:
		return p.fence(j, scan) + " ON TRUE"
	case scan.Table != nil && len(scan.Table.Key) > 0 && !scan.Table.ByIndex:
		right += p.Lookup()
	}
	return right + " ON " + p.expr(j.On)
}

func (p printer) source(r ir.Relation) string {
	if scan, isScan := r.(ir.Scan); isScan {
		if scan.Table.Select != "" { // a subquery needs a name
			scan.Alias = cmp.Or(scan.Alias, ir.Given)
		}
		return p.table(scan.Table) + clause("AS", scan.Alias)
	}
	named := r.(ir.Named) // as ir.Verify demands
	return p.commonName(named.Name) + clause("AS", named.Alias)
}

func (p printer) table(t *ir.Table) string {
	if name := p.local[t.Name]; name != "" && t.Work {
		return name
	}
	return TableName(p.Dialect, t)
}

// TableName spells a table's name.
func TableName(d Dialect, t *ir.Table) string {
	if t.Select != "" {
		return queryMark + t.Select + queryMark
	}
	if t == ir.Catalog {
		return d.Catalog()
	} else if t.Query != "" {
		return Block(t.Query)
	}
	return strings.Join(each(t.Path(), d.Quote), ".")
}
