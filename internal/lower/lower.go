// Package lower turns a flow into steps of ir. It is the only place where the
// algorithm is written; package plan's documentation follows one event through it.
//
// Every stored event is in exactly one of two tables: the target, if it is the
// last of a run, or aux. A batch copies the events that it can affect into one
// work table, works out their runs there, and writes back the rows that differ.
// For each key those events start at its anchor: the latest target row that
// comes before all the key's new events. The anchor stands for everything
// before it, since it holds its run's start, its inherited values and its clock.
//
// The same steps, run on all keys, are verify and migrate.
//
// The package imports no dialect and no driver.
package lower

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// Options vary how batches are read and where they are written.
type Options struct {
	FromTable bool // a batch is read from source.table, not loaded by the caller
	BatchRows int  // the most rows that one read by cursor takes; 0 for all
	Sliced    bool // a batch is split by key over several transactions
	Scratch   bool // the flow's tables are stand-ins, private to the session
}

// Flow makes the steps of every command for one flow.
type Flow struct {
	*flow.Flow
	Tables
	options Options

	keys         ir.Tuple
	fields       []field
	valueColumns ir.Tuple
	share        int // see ir.Column.Share
	prefix       string
	stored       storedColumns
	event        eventColumns
	in           inputColumns
	work         workTables
	aggregates   []*aggregate
}

// field is a stored column that is no key.
type field struct {
	flow.Column
	value ir.Expr
	// inherited marks an event that left the value "as before", and was is the
	// value that the target showed for it. Both are absent if the column never inherits.
	inherited, was  ir.Expr
	stopsInheriting bool // a migration is taking the column out of ignore_null_updates
}

// The types that steps use most.
var (
	boolean = value.Boolean.Type()
	bigint  = value.BigInt.Type()
	double  = value.Double.Type()
	text    = value.Text.Type()
	instant = value.TimestampTZ.Type()
	digest  = value.Varchar(64)
	word    = value.Varchar(9)
)

// New lays out the flow's tables.
func New(f *flow.Flow, options Options) *Flow { return newFlow(f, options, nil) }

func newFlow(f *flow.Flow, options Options, stopInheriting []string) *Flow {
	l := &Flow{Flow: f, options: options, prefix: workPrefix(f)}
	for _, key := range f.KeyColumns() {
		l.keys = append(l.keys, ir.Col(key.Name, key.Type))
	}
	l.fields = make([]field, 0, len(f.Columns))
	for i, c := range f.Columns {
		if !c.Stored || f.IsKey(c) {
			continue
		}
		v := field{Column: c, value: ir.Col(c.Name, c.Type), stopsInheriting: slices.Contains(stopInheriting, c.Name)}
		if c.IgnoreNull || f.TakesPlaceholder(c) || v.stopsInheriting {
			v.inherited = reserved("inherited_"+strconv.Itoa(i+1), boolean)
			v.was = l.workColumn("was_"+strconv.Itoa(i+1), c.Type)
		}
		l.fields = append(l.fields, v)
	}
	l.valueColumns = eachField(l.fields, func(f field) ir.Expr { return f.value })
	l.share = textShare(f)
	l.layOutStored()
	l.layOutInput()
	l.layOutWork()
	for i, a := range f.Aggregates {
		l.aggregates = append(l.aggregates, l.newAggregate(a, i+1))
	}
	return l
}

// workPrefix starts the names of work columns: short, unless a user's name could clash.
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
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "_") }) {
		return flow.ReservedPrefix + "w_"
	}
	return "_"
}

func (l *Flow) workColumn(name string, t value.Type) ir.Expr { return ir.Col(l.prefix+name, t) }

func reserved(name string, t value.Type) ir.Expr { return ir.Col(flow.ReservedPrefix+name, t) }

// sequenceOf names one column for each part of a full sequence.
func (l *Flow) sequenceOf(name string, column func(string, value.Type) ir.Expr) ir.Tuple {
	types := l.SequenceTypes()
	if len(types) == 1 {
		return ir.Tuple{column(name, types[0])}
	}
	parts := make(ir.Tuple, len(types))
	for i, t := range types {
		parts[i] = column(name+"_"+strconv.Itoa(i+1), t)
	}
	return parts
}

func (l *Flow) history() bool { return l.SCD == 2 }

// clocked flows show times, which must never step back.
func (l *Flow) clocked() bool { return l.history() && l.Timed() }

func (l *Flow) truncates() bool { return l.Truncating() }

func (l *Flow) inheriting() (fields []field) {
	for i := range l.fields {
		if l.fields[i].inherited.Exists() {
			fields = append(fields, l.fields[i])
		}
	}
	return fields
}

// prunes reports whether only each key's latest event is kept. Where values
// are inherited, a late event can make any earlier one matter again.
func (l *Flow) prunes() bool { return !l.history() && len(l.inheriting()) == 0 }

func (l *Flow) values() ir.Tuple { return l.valueColumns }

func (l *Flow) flags() ir.Tuple {
	return eachField(l.inheriting(), func(f field) ir.Expr { return f.inherited })
}

func eachField(fields []field, pick func(field) ir.Expr) ir.Tuple {
	picked := make(ir.Tuple, len(fields))
	for i, f := range fields {
		picked[i] = pick(f)
	}
	return picked
}

// raw is the value as the event gave it, in a row that may show an inherited one.
func (f field) raw() ir.Expr {
	if !f.inherited.Exists() {
		return f.value
	}
	return ir.When(ir.Not(f.inherited), f.value)
}

// old is the value that the target showed for a gathered row.
func (f field) old() ir.Expr {
	if f.was.Exists() {
		return f.was
	}
	return f.value
}

func step(phase ir.Phase, statement ir.Statement, purpose string, args ...any) ir.Step {
	return ir.Step{Phase: phase, Purpose: fmt.Sprintf(purpose, args...), Statement: statement}
}

func insert(into *ir.Table, from ir.Relation, outputs ...[]ir.Output) ir.Insert {
	return ir.Insert{Into: into, Rows: project(from, outputs...)}
}

func project(from ir.Relation, outputs ...[]ir.Output) ir.Project {
	return ir.Project{Input: from, Outputs: slices.Concat(outputs...)}
}

// set gives a column a value, unless the flow has no such column.
func set(column, to ir.Expr) []ir.Output {
	if !column.Exists() {
		return nil
	}
	return []ir.Output{to.As(column.Name)}
}

// present drops the columns that the flow does not have.
func present(columns ...ir.Expr) ir.Tuple {
	return slices.DeleteFunc(columns, func(e ir.Expr) bool { return !e.Exists() })
}

func let(variable ir.Expr, from ir.Relation, total ir.Expr) ir.Let {
	return ir.Let{Variable: variable, Value: ir.Aggregate{Input: from, Outputs: set(variable, total)}}
}

// Assign sets a variable to an expression that reads no table.
func Assign(variable, to ir.Expr) ir.Let {
	return ir.Let{Variable: variable, Value: project(nil, set(variable, to))}
}

// holds is a user's condition with NULL as false; it is false if absent.
func holds(condition ir.Expr) ir.Expr {
	if !condition.Exists() {
		return ir.False
	}
	return condition.Else(ir.False)
}

func oneOf(e ir.Expr, words ...string) ir.Expr {
	if len(words) == 1 {
		return e.Eq(ir.Str(words[0]))
	}
	args := []ir.Expr{e}
	for _, w := range words {
		args = append(args, ir.Str(w))
	}
	return ir.Test(ir.OpIn, args...)
}

func plus(a, b ir.Expr) ir.Expr  { return ir.Call(ir.OpAdd, a.Type, a, b) }
func minus(a, b ir.Expr) ir.Expr { return ir.Call(ir.OpSubtract, a.Type, a, b) }

// Sliced is the same flow, for a batch that is split by key over several transactions.
func (l *Flow) Sliced() *Flow {
	options := l.options
	options.Sliced = true
	return New(l.Flow, options)
}
