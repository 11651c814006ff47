package emit

import (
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
	definitions := named.definitions(nil, r)
	if len(definitions) == 0 {
		return p.selection(r)
	}
	return "WITH " + List(definitions) + " " + p.selection(r)
}

func (p printer) definitions(list []string, r ir.Relation) []string {
	for _, input := range ir.InputsOf(r) {
		list = p.definitions(list, input)
	}
	if named, ok := r.(ir.Named); ok {
		list = append(list, p.commonName(named)+" AS "+Block(p.selection(named.Input)))
	}
	return list
}

// commonName keeps a name such as "runs" from hiding a user's table of that name.
func (p printer) commonName(named ir.Named) string {
	name := named.Name
	for slices.ContainsFunc(p.tables, func(t *ir.Table) bool { return strings.EqualFold(t.Name, name) }) {
		name += "_"
	}
	return p.Quote(name)
}

func (p printer) selection(r ir.Relation) string {
	switch r := r.(type) {
	case ir.Project:
		if r.Distinct {
			return "SELECT" + p.hint(r.Input) + " DISTINCT" + p.outputs(r.Outputs, r.Input) + p.from(r.Input)
		}
		return "SELECT" + p.hint(r.Input) + p.outputs(r.Outputs, r.Input) + p.from(r.Input)
	case ir.Aggregate:
		return "SELECT" + p.hint(r.Input) + p.outputs(r.Outputs, r.Input) + p.from(r.Input) + p.grouping(r)
	case ir.Window:
		frames := make([]string, len(r.Frames))
		for i, frame := range r.Frames {
			frames[i] = p.frame(frame, r.Outputs)
		}
		return "SELECT" + p.hint(r.Input) + p.outputs(r.Outputs, r.Input) + p.from(r.Input) + " WINDOW " + List(frames)
	case ir.Union:
		inputs := make([]string, len(r.Inputs))
		for i, input := range r.Inputs {
			inputs[i] = p.selection(input)
		}
		return strings.Join(inputs, " UNION ALL ")
	case ir.Sort:
		text := p.selection(r.Input)
		if len(r.Order) > 0 {
			text += " " + p.order(r.Order)
		}
		if r.Limit > 0 {
			text += " LIMIT " + strconv.Itoa(r.Limit)
		}
		return text
	}
	panic(fmt.Sprintf("emit: %T is not a shaped relation", r))
}

// outputs writes * for the leading outputs that pass on all of a work table or a query, in its order.
func (p printer) outputs(outputs []ir.Output, from ir.Relation) string {
	var items []string
	if star, n := wholeSource(outputs, from); n > 1 {
		items, outputs = append(items, star), outputs[n:]
	}
	for i := range outputs {
		o := &outputs[i]
		item := p.expr(o.Expr)
		if !p.byPosition && (o.Expr.Op != ir.OpColumn || o.Expr.Name != o.Name) {
			item += " AS " + p.Quote(o.Name)
		}
		items = append(items, item)
	}
	return " " + List(items)
}

// wholeSource returns the * that stands for the first n outputs, if there is one.
func wholeSource(outputs []ir.Output, from ir.Relation) (star string, n int) {
	names, alias := columnsOf(from, outputs[0].Expr.Of), outputs[0].Expr.Of
	if len(names) > len(outputs) || !slices.EqualFunc(names, outputs[:len(names)], func(name string, o ir.Output) bool {
		return o.Name == name && o.Expr.Op == ir.OpColumn && o.Expr.Name == name && o.Expr.Of == alias
	}) {
		return "", 0
	}
	return strings.TrimPrefix(alias+".*", "."), len(names)
}

// columnsOf lists the columns under an alias, or all for none. It gives nil for a stored table, whose columns may be in another order.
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

func (p printer) grouping(r ir.Aggregate) string {
	var keys []string
	for _, group := range r.Groups {
		keys = append(keys, p.GroupKeys(p.expr(group), group.Type)...)
	}
	text := ""
	if len(keys) > 0 {
		text = " GROUP BY " + List(keys)
	}
	if r.Having.Exists() {
		text += " HAVING " + p.expr(r.Having)
	}
	return text
}

func (p printer) frame(f *ir.Frame, outputs []ir.Output) string {
	var parts []string
	if len(f.Partition) > 0 {
		parts = append(parts, "PARTITION BY "+strings.Join(p.exprs(f.Partition), ", "))
	}
	if len(f.Order) > 0 {
		parts = append(parts, p.order(f.Order))
	}
	// Only with ROWS is a running aggregate linear on MySQL, and MariaDB refuses it beside ROW_NUMBER.
	running := false
	for i := range outputs {
		outputs[i].Expr.Walk(func(e ir.Expr) { running = running || e.Over == f && isRunning(e.Op) })
	}
	if running && !p.Capabilities().BareOffsets {
		parts = append(parts, rowsSoFar)
	}
	return f.Name + " AS " + Block(strings.Join(parts, " "))
}

const rowsSoFar = "ROWS UNBOUNDED PRECEDING"

func isRunning(op ir.Op) bool { return op == ir.OpMax || op == ir.OpSum || op == ir.OpCount }

func (p printer) over(e ir.Expr) string {
	if isRunning(e.Op) && p.Capabilities().BareOffsets {
		return " OVER (" + e.Over.Name + " " + rowsSoFar + ")"
	}
	return " OVER " + e.Over.Name
}

func (p printer) order(order []ir.Order) string {
	keys := make([]string, len(order))
	for i, key := range order {
		keys[i] = p.expr(key.By)
		if key.Descending {
			keys[i] += " DESC"
		}
	}
	return "ORDER BY " + List(keys)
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
		keyword, right := p.Join(), p.source(r.Right)
		if r.Outer {
			keyword = "LEFT JOIN"
		}
		if !r.On.Exists() {
			return p.from(r.Left) + " " + keyword + " " + right + " ON TRUE"
		}
		if fenced, is := p.fenced(r); is {
			return p.from(r.Left) + " " + keyword + " " + fenced
		}
		if scan, ok := r.Right.(ir.Scan); ok {
			right += p.lookup(scan.Table)
		}
		return p.from(r.Left) + " " + keyword + " " + right + " ON " + p.expr(r.On)
	}
	return " FROM " + p.source(r)
}

func (p printer) lookup(t *ir.Table) string {
	if len(t.Key) == 0 {
		return ""
	}
	return p.Lookup()
}

func (p printer) source(r ir.Relation) string {
	var name, alias string
	switch r := r.(type) {
	case ir.Scan:
		name, alias = p.table(r.Table), r.Alias
	case ir.Named:
		name, alias = p.commonName(r), r.Alias
	default:
		panic(fmt.Sprintf("emit: %T is not a source", r))
	}
	if alias == "" {
		return name
	}
	return name + " AS " + alias
}

func (p printer) table(t *ir.Table) string { return TableName(p.Dialect, t) }

// TableName spells a table's name.
func TableName(d Dialect, t *ir.Table) string {
	if t == ir.Catalog {
		return d.Catalog()
	}
	return strings.Join(printer{Dialect: d}.names(t.Path()), ".")
}
