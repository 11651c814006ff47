package flow

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Column finds a column by name, without regard to case.
func (m *Meaning) Column(name string) (Column, bool) {
	return find(m.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

func find[T any](all []T, matches func(T) bool) (first T, found bool) {
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i], true
	}
	return first, false
}

// Spelled is a name as the flow's column has it. One that is no column's stays as it is.
func (m *Meaning) Spelled(name string) string {
	c, _ := m.Column(name)
	return cmp.Or(c.Name, name)
}

// IsKey reports whether the column is part of the key.
func (m *Meaning) IsKey(c Column) bool { return slices.Contains(m.Keys, c.Name) }

// KeyColumns returns the keys with their types.
func (m *Meaning) KeyColumns() []value.Column {
	keys := make([]value.Column, len(m.Keys))
	for i, name := range m.Keys {
		c, _ := m.Column(name)
		keys[i] = c.Column
	}
	return keys
}

// InputColumns returns the columns that are read from the source, with the types that they have there.
func (m *Meaning) InputColumns() []Column {
	columns := make([]Column, 0, len(m.Columns))
	for _, c := range m.Columns {
		if !c.Retired && !c.Computed {
			columns = append(columns, c.AsRead())
		}
	}
	return columns
}

// IdentifiesOrOrders reports whether a column is a key, a field of the sequence, or valid_time.
func (m *Meaning) IdentifiesOrOrders(c Column) bool {
	return m.IsKey(c) || c.Name == m.ValidTime || c.Name == m.VersionFrom || m.IsSequenceField(c.Name)
}

// IsSequenceField reports whether a field of the sequence is the bare column.
func (m *Meaning) IsSequenceField(column string) bool {
	return slices.ContainsFunc(m.Sequence, func(field Expression) bool {
		return field.Expr.Op == ir.OpColumn && field.Expr.Name == column
	})
}

// Orders reports whether the sequence, the snapshot's version or valid_time reads a column.
func (m *Meaning) Orders(column string) bool {
	return column == m.ValidTime || column == m.VersionFrom || m.sequenceReads(column)
}

func (m *Meaning) sequenceReads(column string) bool {
	return slices.ContainsFunc(m.Sequence, func(field Expression) bool { return field.Expr.Mentions(column) })
}

// Snapshots reports whether each batch is a whole snapshot.
func (m *Meaning) Snapshots() bool { return m.Version.Kind != 0 }

// LogOrdered reports whether events are ordered by the log position in their envelopes.
func (m *Meaning) LogOrdered() bool { return m.Envelope && len(m.Sequence) == 0 }

// Truncating reports whether the flow can receive truncates, or could in the past.
func (m *Meaning) Truncating() bool {
	return m.Envelope || !m.TruncateWhen.IsZero() || m.KeepsTruncates
}

// shapesRow reports whether a column that is no key decides what a row holds, or whether there is one.
func (m *Meaning) shapesRow(c Column) bool {
	return !m.IsKey(c) && (c.Stored || m.feedsDerive(c.Name) || m.Where.Expr.Mentions(c.Name))
}

// TakesPlaceholder reports whether the Unavailable placeholder can stand in the column.
func (m *Meaning) TakesPlaceholder(c Column) bool {
	kind := c.Type.Kind
	return m.Unavailable != "" && m.shapesRow(c) && (kind == value.Text || kind == value.JSON || kind == value.Blob)
}

// TakesAbsence reports whether an event that lacks the column can leave it as before.
func (m *Meaning) TakesAbsence(c Column) bool {
	mayLack := m.AbsentUnchanged || m.PartialUpdates
	return mayLack && m.shapesRow(c) && c.Name != m.ValidTime && !m.sequenceReads(c.Name)
}

// SequenceTypes returns the type of each field of an event's full sequence.
func (m *Meaning) SequenceTypes() []value.Type {
	switch {
	case m.IsJoined():
		return []value.Type{m.Join.Time}
	case m.Snapshots():
		return []value.Type{m.Version}
	case m.LogOrdered():
		return slices.Repeat([]value.Type{value.BigInt.Type()}, 4) // the epoch, then a position of three fields
	}
	types := make([]value.Type, len(m.Sequence))
	for i, field := range m.Sequence {
		types[i] = field.Expr.Type
	}
	return types
}

// SequenceNames names each field of an event's full sequence, for messages.
func (m *Meaning) SequenceNames() []string {
	switch {
	case m.Snapshots():
		return []string{"version"}
	case m.LogOrdered():
		return []string{"epoch", "position", "position 2", "position 3"}
	}
	names := make([]string, len(m.Sequence))
	for i, field := range m.Sequence {
		names[i] = field.Label()
	}
	return names
}

// Timed reports whether a version's start and end are times, and not values of the sequence.
func (m *Meaning) Timed() bool { return m.ValidTime != "" || m.LogOrdered() }

// HasCorrectedRules reports whether format 3 can compute another history from the flow's events than earlier formats.
func (m *Meaning) HasCorrectedRules() bool {
	return m.ComputesLate() || m.SCD == 2 && m.Timed() && (m.Snapshots() || m.ValidTime == "")
}

// IntervalType is the type of a version's start and end.
func (m *Meaning) IntervalType() value.Type {
	if c, ok := m.Column(m.ValidTime); ok {
		return c.Type
	}
	if m.LogOrdered() {
		return value.TimestampTZ.Type()
	}
	return m.SequenceTypes()[0]
}

// Aggregate finds an aggregate by name, without regard to case.
func (m *Meaning) Aggregate(name string) (Aggregate, bool) {
	return find(m.Aggregates, func(a Aggregate) bool { return strings.EqualFold(a.Name, name) })
}

// Type is the type of the measure's column. Exact sums get the greatest precision,
// so that the order of batches does not decide whether one overflows.
func (m Measure) Type() value.Type {
	of := m.Of.Expr.Type
	switch {
	case m.Function == Count || m.Function == CountDistinct:
		return value.BigInt.Type()
	case m.Function == Avg:
		return value.Double.Type()
	case m.Function == Sum && of.Kind != value.Double:
		return value.DecimalType(value.MaxPrecision, of.Scale)
	}
	return of
}

// EmitPeriod is an aggregate's emit_every, or 0 if every batch emits.
func (s *Settings) EmitPeriod(aggregate string) time.Duration {
	for name, period := range s.EmitEvery {
		if strings.EqualFold(name, aggregate) {
			return period
		}
	}
	return 0
}
