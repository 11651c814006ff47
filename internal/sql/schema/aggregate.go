package schema

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// The hidden columns of an aggregate's tables.
var (
	GroupDigest  = hidden("group", ir.Digest) // the key: a group's own values may be NULL, or too long for an index
	GroupRows    = hidden("rows", ir.BigInt)
	GroupExisted = hidden("existed", ir.Boolean)
)

// The columns of an aggregate's Distinct table.
var (
	DistinctDigest = hidden("value", value.Varchar(32)) // stands for a measure, a group and a value
	DistinctRows   = hidden("holders", ir.BigInt)       // how many current rows of the group have the value
)

// Aggregate is a flow.Aggregate with its tables.
type Aggregate struct {
	flow.Aggregate
	GroupColumns   ir.Tuple
	MeasureColumns []Measure

	Table            *ir.Table
	Pending, Changes *ir.Table // only if a sink receives its changes
	// Distinct is there only for a count(distinct). In format 1 it is missing or empty until the next write.
	Distinct *ir.Table
}

// Measure is a flow.Measure with the columns that keep it.
type Measure struct {
	flow.Measure
	Column ir.Expr
	// Count is how many values are not NULL, and Sum is their sum.
	// Only an exact sum or average has Count, and only an average Sum.
	Count, Sum ir.Expr
}

// Adds reports whether the measure is a sum or an average.
func (m Measure) Adds() bool { return m.Function == flow.Sum || m.Function == flow.Avg }

// SumType is the type in which the measure's values are added.
func (m Measure) SumType() value.Type {
	if of := m.Of.Expr.Type; of.Kind != value.Double {
		return value.DecimalType(value.MaxPrecision, of.Scale)
	}
	return ir.Double
}

func (l *Layout) newAggregate(spec flow.Aggregate) *Aggregate {
	a := &Aggregate{Aggregate: spec}
	for _, g := range spec.Groups {
		a.GroupColumns = append(a.GroupColumns, ir.Col(g.Name, g.By.Expr.Type))
	}
	var totals ir.Tuple
	for i, spec := range spec.Measures {
		m, number := Measure{Measure: spec, Column: ir.Col(spec.Name, spec.Type())}, strconv.Itoa(i+1)
		if m.Adds() && m.SumType() != ir.Double {
			m.Count = hidden("count_"+number, ir.BigInt)
			if m.Function == flow.Avg {
				m.Sum = hidden("sum_"+number, m.SumType())
			}
		}
		a.MeasureColumns, totals = append(a.MeasureColumns, m), append(totals, m.Count, m.Sum)
	}
	key, shown := []string{GroupDigest.Name}, ir.Optional(a.Shown()...)
	a.Table = l.table(spec.Name, "an aggregate of the current rows", key,
		shown, ir.Required(GroupDigest, GroupRows), ir.Optional(totals...))
	if slices.ContainsFunc(spec.Measures, func(m flow.Measure) bool { return m.Function == flow.CountDistinct }) {
		a.Distinct = l.companion(spec.Name, "distinct", "how many rows hold each distinct value in each group",
			[]string{DistinctDigest.Name}, ir.Required(DistinctDigest, DistinctRows))
	}
	if spec.Logged {
		a.Pending = l.companion(spec.Name, "pending",
			"the value last emitted for each group that has changed since",
			key, ir.Required(GroupDigest, GroupExisted), shown)
		a.Changes = l.companion(spec.Name, "changes", "the emitted values, until every sink has them",
			ir.Tuple{Batch, GroupDigest, Entering}.Names(), ir.Required(Batch, GroupDigest, Entering), shown)
	}
	return a
}

// Shown is the columns that users see.
func (a *Aggregate) Shown() ir.Tuple {
	shown := slices.Clone(a.GroupColumns)
	for _, m := range a.MeasureColumns {
		shown = append(shown, m.Column)
	}
	return shown
}

// Tables lists the aggregate's tables.
func (a *Aggregate) Tables() []*ir.Table { return Existing(a.Table, a.Pending, a.Changes, a.Distinct) }
