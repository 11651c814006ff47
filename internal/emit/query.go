package emit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/ir"
)

// query prints a shaped relation, with each Named below it as a common table expression.
func (p printer) query(r ir.Relation) string {
	p.tables = ir.Scanned(r)
	definitions := p.definitions(nil, r)
	if len(definitions) == 0 {
		return p.selection(r)
	}
	return "WITH " + strings.Join(definitions, ",\n") + "\n" + p.selection(r)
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
			return "SELECT DISTINCT" + p.outputs(r.Outputs) + p.from(r.Input)
		}
		return "SELECT" + p.outputs(r.Outputs) + p.from(r.Input)
	case ir.Aggregate:
		return "SELECT" + p.outputs(r.Outputs) + p.from(r.Input) + p.grouping(r)
	case ir.Window:
		frames := make([]string, len(r.Frames))
		for i, frame := range r.Frames {
			frames[i] = p.frame(frame, r.Outputs)
		}
		return "SELECT" + p.outputs(r.Outputs) + p.from(r.Input) + "\nWINDOW " + strings.Join(frames, ",\n")
	case ir.Union:
		inputs := make([]string, len(r.Inputs))
		for i, input := range r.Inputs {
			inputs[i] = p.selection(input)
		}
		return strings.Join(inputs, "\nUNION ALL\n")
	case ir.Sort:
		text := p.selection(r.Input)
		if len(r.Order) > 0 {
			text += "\n" + p.order(r.Order)
		}
		if r.Limit > 0 {
			text += "\nLIMIT " + strconv.Itoa(r.Limit)
		}
		return text
	}
	panic(fmt.Sprintf("emit: %T is not a shaped relation", r))
}

func (p printer) outputs(outputs []ir.Output) string {
	items := make([]string, len(outputs))
	for i := range outputs {
		o := &outputs[i]
		items[i] = p.item(o.Expr)
		if o.Expr.Op != ir.OpColumn || o.Expr.Name != o.Name {
			items[i] += " AS " + p.Quote(o.Name)
		}
	}
	if len(items) == 1 && fitsOneLine(items) {
		return " " + items[0]
	}
	return Lines(items)
}

func (p printer) grouping(r ir.Aggregate) string {
	var keys []string
	for _, group := range r.Groups {
		keys = append(keys, p.GroupKeys(p.expr(group), group.Type)...)
	}
	text := ""
	if len(keys) > 0 {
		text = "\nGROUP BY " + Indent(flow(keys, ","))
	}
	if r.Having.Exists() {
		text += "\nHAVING " + p.condition(r.Having)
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
		outputs[i].Expr.Walk(func(e ir.Expr) {
			running = running || e.Over == f && (e.Op == ir.OpMax || e.Op == ir.OpSum || e.Op == ir.OpCount)
		})
	}
	if running {
		parts = append(parts, "ROWS UNBOUNDED PRECEDING")
	}
	if fitsOneLine(parts) {
		return f.Name + " AS (" + strings.Join(parts, " ") + ")"
	}
	return f.Name + " AS " + Block(strings.Join(parts, "\n"))
}

func (p printer) order(order []ir.Order) string {
	keys := make([]string, len(order))
	for i, key := range order {
		keys[i] = p.expr(key.By)
		if key.Descending {
			keys[i] += " DESC"
		}
	}
	return "ORDER BY " + Indent(flow(keys, ","))
}

func (p printer) from(r ir.Relation) string {
	switch r := r.(type) {
	case nil:
		return ""
	case ir.Filter:
		return p.from(r.Input) + "\nWHERE " + p.condition(r.Where)
	case ir.Join:
		keyword, right := p.Join(), p.source(r.Right)
		if r.Outer {
			keyword = "LEFT JOIN"
		}
		if !r.On.Exists() {
			return p.from(r.Left) + "\n" + keyword + " " + right + " ON TRUE"
		}
		if fenced, is := p.fenced(r); is {
			return p.from(r.Left) + "\n" + keyword + " " + fenced
		}
		if scan, ok := r.Right.(ir.Scan); ok {
			right += p.lookup(scan.Table)
		}
		return p.from(r.Left) + "\n" + keyword + " " + right + "\n  ON " + p.condition(r.On)
	}
	return "\nFROM " + p.source(r)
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
	if t.Schema == "" {
		return d.Quote(t.Name)
	}
	return d.Quote(t.Schema) + "." + d.Quote(t.Name)
}
