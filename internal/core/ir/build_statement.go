package ir

import (
	"fmt"
	"slices"
)

// Step gives a statement its phase and its purpose, which is formatted as by fmt.Sprintf.
func (p Phase) Step(statement Statement, purpose string, args ...any) Step {
	return Step{Phase: p, Purpose: fmt.Sprintf(purpose, args...), Statement: statement}
}

// Set gives a column a value.
// It gives nothing for an absent column, so that callers need not test which columns a flow has.
func Set(column, to Expr) []Output {
	if !column.Exists() {
		return nil
	}
	return []Output{to.As(column.Name)}
}

// SelectFrom computes outputs from each row of from, or one row if from is nil.
func SelectFrom(from Relation, outputs ...[]Output) Project {
	return Project{Input: from, Outputs: slices.Concat(outputs...)}
}

// DistinctFrom is SelectFrom without repeated rows.
func DistinctFrom(from Relation, outputs ...[]Output) Project {
	return Project{Input: from, Outputs: slices.Concat(outputs...), Distinct: true}
}

// InsertInto adds the rows of SelectFrom to a table.
func InsertInto(into *Table, from Relation, outputs ...[]Output) Insert {
	return Insert{Into: into, Rows: SelectFrom(from, outputs...)}
}

// UpdateWhere sets columns in the rows of a table for which where holds.
func UpdateWhere(t *Table, where Expr, sets ...[]Output) Update {
	return Update{Table: t, Where: where.In(Written), Set: slices.Concat(sets...)}
}

// DeleteWhere removes the rows of a table for which where holds.
func DeleteWhere(t *Table, where Expr) Delete { return Delete{From: t, Where: where.In(Written)} }

// Assign sets a variable to an expression that reads no table.
func Assign(variable, to Expr) Let {
	return Let{Variable: variable, Value: SelectFrom(nil, Set(variable, to))}
}

// AssignTotal sets a variable to an aggregate over some rows.
func AssignTotal(variable Expr, from Relation, total Expr) Let {
	return Let{Variable: variable, Value: Aggregate{Input: from, Outputs: Set(variable, total)}}
}

// Totals is the query for one row of aggregates.
func Totals(rows Relation, totals ...Expr) Query {
	return Query{Rows: Aggregate{Input: rows, Outputs: Numbered(totals)}}
}

// Numbered names the outputs of a query whose reader takes them by their places.
func Numbered(values Tuple) []Output {
	outputs := make([]Output, len(values))
	for i, e := range values {
		outputs[i] = e.As(fmt.Sprintf("value_%d", i+1))
	}
	return outputs
}

const messageColumn = "__scd2c_message"

// Refuse fails with the message of the first of rows, if there is one.
// Arrivals number up to two input rows that are at fault.
func Refuse(rows Relation, order Tuple, hint string, message Expr, arrivals ...Expr) MustBeEmpty {
	outputs := []Output{message.As(messageColumn)}
	for i, arrival := range arrivals {
		outputs = append(outputs, arrival.As([]string{"__scd2c_row", "__scd2c_other_row"}[i]))
	}
	return MustBeEmpty{Rows: Sort{Input: SelectFrom(rows, outputs), Order: order.Ascending(), Limit: 1}, Hint: hint}
}

// RefuseOne is Refuse for at most one row.
func RefuseOne(row Relation, hint string, message Expr) MustBeEmpty {
	return MustBeEmpty{Rows: SelectFrom(row, []Output{message.As(messageColumn)}), Hint: hint}
}

// ColumnsOf refers to outputs from outside their relation.
func ColumnsOf(outputs []Output) Tuple {
	return mapped(outputs, func(o Output) Expr { return Col(o.Name, o.Expr.Type) })
}

// InsertFirst adds a row to a table unless it has one.
func InsertFirst(t *Table, row ...[]Output) Insert {
	// MySQL 9.6 ignores a HAVING COUNT(*) = 0 on the table that an INSERT writes, so the count has a query of its own.
	stored := Col("stored", BigInt)
	known := With("known", GroupBy(t.Rows(), nil, Set(stored, Count())))
	return InsertInto(t, Where(known, stored.Eq(Int(0))), row...)
}
