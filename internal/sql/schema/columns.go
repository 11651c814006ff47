package schema

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Field is a stored column that is no key.
type Field struct {
	flow.Column
	Number int // its place among the flow's columns, from 1
	Value  ir.Expr
	// Inherited marks an event that left the value "as before". It is absent if the column never inherits.
	Inherited ir.Expr
	// StopsInheriting is set while a migration takes the column out of ignore_null_updates.
	StopsInheriting bool
	// Formula gives a derived column from the row's other values, once it has inherited them. Most fields have none.
	Formula ir.Expr
}

// CanChange reports whether an earlier event can change the value that a stored one shows.
func (f Field) CanChange() bool { return f.Inherited.Exists() || f.Formula.Exists() }

// Given is the value as the event gave it, in a row that may show an inherited one.
func (f Field) Given() ir.Expr {
	if !f.Inherited.Exists() {
		return f.Value
	}
	return ir.When(ir.Not(f.Inherited), f.Value)
}

// Fields is a list of stored columns.
type Fields []Field

// Map gives an expression for each field.
func (fields Fields) Map(of func(Field) ir.Expr) ir.Tuple {
	exprs := make(ir.Tuple, len(fields))
	for i := range fields {
		exprs[i] = of(fields[i])
	}
	return exprs
}

// Where keeps the fields that pass a test.
func (fields Fields) Where(test func(Field) bool) Fields {
	return slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return !test(f) })
}

// Stated leaves out the fields that follow from the others, and so cannot tell two events apart.
func (fields Fields) Stated() Fields {
	return fields.Where(func(f Field) bool { return !f.Formula.Exists() })
}

// Computed keeps the fields that have a Formula.
func (fields Fields) Computed() Fields {
	return fields.Where(func(f Field) bool { return f.Formula.Exists() })
}

// Values refers to the fields.
func (fields Fields) Values() ir.Tuple { return fields.Map(func(f Field) ir.Expr { return f.Value }) }

// StoredColumns are the columns that scd2c adds to the target and to aux. One that the flow lacks is absent.
type StoredColumns struct {
	Seq     ir.Tuple // the event's full sequence; in the target, that of the run's last event
	First   ir.Tuple // that of the run's first event; its first column is Start unless the flow is clocked
	Start   ir.Expr
	End     ir.Expr
	Current ir.Expr
	ID      ir.Expr // the surrogate key
	Marker  ir.Expr // output.deleted
	Time    ir.Expr // the event's own valid_time
	Clock   ir.Expr // the greatest valid_time of the key up to the event
	Deleted ir.Expr
	Version ir.Expr // of a snapshot

	ChangedAt ir.Expr // is not among the ShownColumns, so that nothing compares or logs it
}

func (l *Layout) nameFields(stopInheriting []string) {
	f := l.Flow
	l.Keys = ir.Refer(f.KeyColumns()...)
	for _, name := range f.Scope {
		l.Scope = append(l.Scope, l.Keys[slices.Index(f.Keys, name)])
	}
	during := f.Meaning // a column inherits until its migration has ended
	during.Columns = slices.Clone(f.Columns)
	for i, c := range f.Columns {
		during.Columns[i].IgnoreNull = c.IgnoreNull || slices.Contains(stopInheriting, c.Name)
	}
	formulas := during.Formulas()
	l.Fields = make(Fields, 0, len(f.Columns))
	for i, c := range f.Columns {
		if !c.Stored || f.IsKey(c) {
			continue
		}
		field := Field{Column: c, Number: i + 1, Value: ir.Col(c.Name, c.Type)}
		field.StopsInheriting = slices.Contains(stopInheriting, c.Name) && !formulas[c.Name].Late
		if formulas[c.Name].Late {
			field.Formula = formulas[c.Name].Expr
		} else if during.CanInherit(during.Columns[i]) {
			field.Inherited = hidden("inherited_"+strconv.Itoa(field.Number), ir.Boolean)
			l.Inheriting, l.Flags = append(l.Inheriting, field), append(l.Flags, field.Inherited)
		}
		l.Fields = append(l.Fields, field)
	}
	l.Values = l.Fields.Values()
}

func (l *Layout) nameStoredColumns() {
	f, s := l.Flow, &l.Stored
	if !f.IsJoined() {
		s.Seq, s.Deleted = l.sequence("seq", hidden), hidden("deleted", ir.Boolean)
	}
	if f.Timed() {
		s.Time = hidden("time", f.IntervalType())
	}
	if f.Snapshots() {
		s.Version = hidden("version", f.Version)
	}
	if f.Output.ChangedAt != "" {
		s.ChangedAt = ir.Col(f.Output.ChangedAt, ir.Instant)
	}
	if !l.History() {
		return
	}
	s.First = l.sequence("first", hidden)
	s.Start, s.End = ir.Col(f.Output.Start, f.IntervalType()), ir.Col(f.Output.End, f.IntervalType())
	if l.Clocked() {
		s.Clock = hidden("clock", f.IntervalType())
	} else {
		s.First[0] = s.Start
	}
	if f.Output.Current != "" {
		s.Current = ir.Col(f.Output.Current, ir.Boolean)
	}
	if f.Output.SurrogateKey != "" {
		s.ID = ir.Col(f.Output.SurrogateKey, value.Varchar(flow.SurrogateDigits))
		if f.KeepsIDs {
			s.ID.Type = KeptID.Type
		}
	}
	if f.Output.Deleted != "" {
		s.Marker = ir.Col(f.Output.Deleted, ir.Boolean)
	}
}

// KeyLiteral spells the leading values of a key.
func (l *Layout) KeyLiteral(key []value.Value) ir.Tuple {
	literal := make(ir.Tuple, len(key))
	for i, v := range key {
		literal[i] = ir.Lit(v.Text, l.Keys[i].Type)
	}
	return literal
}

// History reports whether the target keeps every version, as under scd: 2.
func (l *Layout) History() bool { return l.Flow.SCD == 2 }

// Clocked reports whether intervals show times, which must never step back.
func (l *Layout) Clocked() bool { return l.History() && l.Flow.Timed() }

// VisibleColumns are the target's columns that users see.
func (l *Layout) VisibleColumns() []ir.Column {
	return append(l.ShownColumns(), ir.Optional(l.Stored.ChangedAt)...)
}

// ShownColumns are those of them that follow from the events.
func (l *Layout) ShownColumns() []ir.Column {
	var shown []ir.Column
	for _, c := range l.Flow.Columns {
		if column := ir.Col(c.Name, c.Type); l.Flow.IsKey(c) {
			shown = append(shown, l.Indexed(ir.Tuple{column})...)
		} else if c.Stored {
			shown = append(shown, ir.Optional(column)...)
		}
	}
	s := l.Stored
	start, end := l.Indexed(ir.Present(s.Start)), l.Bounds(ir.Present(s.End))
	return slices.Concat(shown, start, end, ir.Optional(s.Current, s.ID, s.Marker))
}

// HiddenFirst is the columns of a run's first sequence that its start does not show.
func (l *Layout) HiddenFirst() ir.Tuple {
	if l.History() && !l.Clocked() {
		return l.Stored.First[1:]
	}
	return l.Stored.First
}

// OpenEnd is output.open_end.
func (l *Layout) OpenEnd() ir.Expr { return ir.Lit(l.Flow.Output.OpenEnd, l.Flow.IntervalType()) }

// EndOrNull is a target row's end, and NULL while the row is current.
func (l *Layout) EndOrNull() ir.Expr {
	if l.Flow.Output.OpenEnd == "" {
		return l.Stored.End
	}
	return ir.Call(ir.OpNullIf, l.Flow.IntervalType(), l.Stored.End, l.OpenEnd())
}

// IsVersion holds for the target's rows that are events, and no delete markers.
func (l *Layout) IsVersion() ir.Expr {
	if !l.Stored.Marker.Exists() {
		return ir.True
	}
	return ir.Not(l.Stored.Marker)
}

// IsCurrent holds for the target's current rows.
func (l *Layout) IsCurrent() ir.Expr {
	switch {
	case !l.History():
		return ir.True
	case l.Flow.Output.OpenEnd != "":
		return l.Stored.End.Eq(l.OpenEnd())
	}
	return l.Stored.End.IsNull()
}

// Derived gives the columns that the spec's output shapes, from an end that is NULL while a row is current.
func (l *Layout) Derived(keys, first ir.Tuple, end ir.Expr) []ir.Output {
	s, shownEnd := l.Stored, end
	if l.Flow.Output.OpenEnd != "" {
		shownEnd = end.Else(l.OpenEnd())
	}
	id := l.surrogateKey(keys, first)
	return slices.Concat(ir.Set(s.End, shownEnd), ir.Set(s.Current, end.IsNull()), ir.Set(s.ID, id))
}

// maxIndexedChars divides MySQL's 3,072 bytes of index entry among the text columns of
// the key and the sequence. It ignores declared lengths, so that widening one never shrinks another.
func maxIndexedChars(f *flow.Flow) int {
	const indexBytes, ownBytes, widestFixed, uuidBytes, characterBytes = 3072, 64, 18, 144, 4
	types := f.SequenceTypes()
	for _, key := range f.KeyColumns() {
		types = append(types, key.Type)
	}
	left, texts := indexBytes-ownBytes, 0
	for _, t := range types {
		switch t.Kind {
		case value.Text:
			texts++
		case value.UUID:
			left -= uuidBytes
		default:
			left -= widestFixed
		}
	}
	return left / characterBytes / max(texts, 1)
}

// Indexed declares columns of the flow's key or sequence.
func (l *Layout) Indexed(tuples ...ir.Tuple) []ir.Column {
	list := ir.Required(slices.Concat(tuples...)...)
	for i := range list {
		if list[i].Type.Kind == value.Text {
			list[i].Share = l.MaxIndexedChars
		}
	}
	return list
}

// Bounds declares sequences that may be NULL.
func (l *Layout) Bounds(tuples ...ir.Tuple) []ir.Column {
	list := l.Indexed(tuples...)
	for i := range list {
		list[i].Required = false
	}
	return list
}
