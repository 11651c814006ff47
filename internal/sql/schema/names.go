package schema

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Columns that several stored tables have.
var (
	Batch    = hidden("batch", ir.BigInt)     // the batch that brought an event, or made a change
	Entering = hidden("entering", ir.Boolean) // in a change log: the row entered its table, and did not leave it
)

func hidden(name string, t value.Type) ir.Expr { return ir.Col(flow.ReservedPrefix+name, t) }

// companion names a table that belongs to another, in at most 63 bytes.
func companion(owner, role string) string {
	const limit, hashDigits = 63, 8
	suffix := flow.ReservedPrefix + role
	if len(owner)+len(suffix) <= limit {
		return owner + suffix
	}
	sum := sha256.Sum256([]byte(strings.ToLower(owner)))
	return fmt.Sprintf("%s_%x%s", shortened(owner, limit-len(suffix)-hashDigits-1), sum[:hashDigits/2], suffix)
}

// Marker is the column that proves a table to be scd2c's. Only a table that the user names needs one.
func Marker(t *ir.Table) (column string, needed bool) {
	if strings.Contains(t.Name, flow.ReservedPrefix) || t.View != nil {
		return "", false
	}
	if _, isAggregate := t.Column(GroupDigest.Name); isAggregate {
		return GroupDigest.Name, true
	}
	return Batch.Name, true
}

// Foreign describes a user's table, which scd2c only reads.
func Foreign(name flow.TableName, columns ...ir.Expr) *ir.Table {
	return &ir.Table{Catalog: name.Catalog, Schema: name.Schema, Name: name.Name,
		Columns: ir.Optional(columns...), Foreign: true, Select: name.Query}
}

// RawText is a column of a Foreign table as text, or as bytes if it is a blob.
func RawText(column ir.Expr) ir.Expr {
	if column.Type.Kind == value.Blob {
		return ir.Call(ir.OpRawBytes, column.Type, column)
	}
	return ir.Call(ir.OpRawText, ir.Text, column)
}

// workPrefix starts the names of work columns. It is short, unless a user's name could clash.
func workPrefix(f *flow.Flow) string {
	var names []string
	for _, c := range f.Columns {
		names = append(names, c.Name)
	}
	for _, a := range f.Aggregates {
		for _, g := range a.Groups {
			names = append(names, g.Name)
		}
		for _, m := range a.Measures {
			names = append(names, m.Name)
		}
	}
	if f.IsJoined() {
		for _, e := range f.Join.Exprs() {
			e.Walk(func(column ir.Expr) { names = append(names, strings.TrimPrefix(column.Name, "__")) })
		}
	}
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "_") }) {
		return flow.ReservedPrefix + "w_"
	}
	return "_"
}

// WorkColumn names a column of a work table apart from all the user's.
func (l *Layout) WorkColumn(name string, t value.Type) ir.Expr { return ir.Col(l.workPrefix+name, t) }

// WorkSequence names a work column for each column of a full sequence.
func (l *Layout) WorkSequence(name string) ir.Tuple { return l.sequence(name, l.WorkColumn) }

func (l *Layout) sequence(name string, column func(string, value.Type) ir.Expr) ir.Tuple {
	types := l.Flow.SequenceTypes()
	if len(types) == 1 {
		return ir.Tuple{column(name, types[0])}
	}
	columns := make(ir.Tuple, len(types))
	for i, t := range types {
		columns[i] = column(name+"_"+strconv.Itoa(i+1), t)
	}
	return columns
}

// WorkTable describes a table that only the session sees.
func WorkTable(name, purpose string, key []string, columns ...[]ir.Column) *ir.Table {
	return &ir.Table{Name: flow.ReservedPrefix + name, Purpose: purpose, Key: key,
		Columns: slices.Concat(columns...), Work: true}
}

// HasOffset holds for the text of a time that says in which zone it is. It is value.HasOffset for a database.
func HasOffset(text ir.Expr) ir.Expr {
	return ir.Test(ir.OpFinds, text, ir.Str("[0-9]:[0-9:.]+(Z|[+-][0-9:]+)$"))
}
