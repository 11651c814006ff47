package staged

import (
	"reflect"
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// matched marks the rows that an outer join has found.
var matched = ir.Col(reserved+"matched", ir.Boolean)

// withMatches is every row of a table, as ir.Written, beside the row of given that matches it.
// Found holds where there is one.
func withMatches(t *ir.Table, given ir.Relation, where ir.Expr) (rows ir.Relation, found ir.Expr) {
	switch from := given.(type) {
	case ir.Scan:
		found = from.Table.All()[slices.IndexFunc(from.Table.Columns, func(c ir.Column) bool { return c.Required })]
	case ir.Named:
		from.Alias = ""
		marked := ir.SelectFrom(from, ir.ColumnsOf(ir.OutputsOf(from.Input)).Outputs(), ir.Set(matched, ir.True))
		given, found = ir.Named{Name: "given", Input: marked, Alias: ir.Given}, matched
	default:
		return t.As(ir.Written), ir.And(where)
	}
	return ir.Join{Left: t.As(ir.Written), Right: given, On: where, Outer: true}, found.In(ir.Given).NotNull()
}

// afterDelete is the rows that a delete leaves.
func afterDelete(d ir.Delete) ir.Relation {
	rows, found := withMatches(d.From, d.Given(), d.Where)
	if d.Using == nil {
		found = ir.Holds(found)
	}
	return ir.SelectFrom(ir.Where(rows, ir.Not(found)), d.From.All().In(ir.Written).Outputs())
}

// afterUpdate is all the rows of a table, as an update leaves them.
func afterUpdate(u ir.Update) ir.Relation {
	rows, found := withMatches(u.Table, u.From, u.Where)
	return ir.SelectFrom(rows, assigned(u, found))
}

// assigned gives each column of the updated table, with its new value where the condition holds.
func assigned(u ir.Update, condition ir.Expr) []ir.Output {
	outputs := u.Table.All().In(ir.Written).Outputs()
	for _, set := range u.Set {
		o := &outputs[slices.IndexFunc(outputs, func(o ir.Output) bool { return o.Name == set.Name })]
		o.Expr = ir.If(condition, set.Expr, o.Expr)
	}
	return outputs
}

// shapedLike gives rows the columns of a table, in its order and with its types, as an insert would.
func shapedLike(t *ir.Table, rows ir.Relation) ir.Relation {
	rows = unsorted(rows)
	given, outputs := ir.OutputsOf(rows), make([]ir.Output, len(t.Columns))
	for i, c := range t.Columns {
		e := ir.Null(c.Type)
		if at := slices.IndexFunc(given, func(o ir.Output) bool { return o.Name == c.Name }); at >= 0 {
			e = given[at].Expr
		}
		// An engine's own type for a computed number may be wider or narrower than the column's.
		isTyped := e.Op == ir.OpColumn || e.Op == ir.OpCast || e.Is(ir.Null(c.Type)) || e.IsWide()
		if c.Type.IsNumber() && (e.Type != c.Type || !isTyped) {
			e = ir.Call(ir.OpCast, c.Type, e)
		}
		outputs[i] = e.As(c.Name)
	}
	return ir.WithOutputs(rows, outputs)
}

// unsorted gives rows a form whose outputs can be changed, and that can be an input of a union.
func unsorted(rows ir.Relation) ir.Relation {
	if sorted, isSort := rows.(ir.Sort); isSort && sorted.Limit == 0 && sorted.Offset == 0 {
		rows = sorted.Input
	}
	switch rows.(type) {
	case ir.Sort, ir.Union:
		return ir.SelectFrom(ir.With("chosen", rows), ir.ColumnsOf(ir.OutputsOf(rows)).Outputs())
	}
	return rows
}

// orderOf gives a query's order by its outputs, as ir.Numbered names them, if they have all of it.
func orderOf(rows ir.Relation) (order []ir.Order, isInOutputs bool) {
	sorted, _ := rows.(ir.Sort)
	outputs := ir.OutputsOf(rows)
	for _, key := range sorted.Order {
		at := slices.IndexFunc(outputs, func(o ir.Output) bool { return reflect.DeepEqual(o.Expr, key.By) })
		if at < 0 || sorted.Limit > 0 {
			return nil, false
		}
		key.By = ir.Col(ir.Numbered(ir.ColumnsOf(outputs))[at].Name, key.By.Type)
		order = append(order, key)
	}
	return order, true
}

// withPlainNulls leaves the types of a union's columns to its first input.
func withPlainNulls(rows ir.Relation) ir.Relation {
	return ir.Rewriter{Relation: func(r ir.Relation) ir.Relation {
		union, _ := r.(ir.Union)
		for _, input := range union.Inputs[min(1, len(union.Inputs)):] {
			outputs := ir.OutputsOf(input) // the rewriter's own copy
			for i, o := range outputs {
				if o.Expr.Is(ir.Null(o.Expr.Type)) {
					outputs[i].Expr = ir.Null(value.Type{})
				}
			}
		}
		return r
	}}.Rows(rows)
}

func unionOf(inputs []ir.Relation) ir.Relation {
	if len(inputs) == 1 {
		return inputs[0]
	}
	return ir.Union{Inputs: inputs}
}

// withDistinctNames numbers the names that several queries brought into one statement, where they mean other rows.
func withDistinctNames(rows ir.Relation) ir.Relation {
	taken := map[string]ir.Relation{}
	return ir.Rewriter{Relation: func(r ir.Relation) ir.Relation {
		named, isNamed := r.(ir.Named)
		if !isNamed {
			return r
		}
		for n, name := 2, named.Name; taken[named.Name] != nil; n++ {
			if reflect.DeepEqual(taken[named.Name], named.Input) {
				break
			}
			named.Name = name + "_" + strconv.Itoa(n)
		}
		taken[named.Name] = named.Input
		return named
	}}.Rows(rows)
}
