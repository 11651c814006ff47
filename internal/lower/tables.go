package lower

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// Tables are the flow's stored tables, whose layout is the stored format. One
// that the flow does not need is nil.
type Tables struct {
	Books
	History   *ir.Table // the target
	Aux       *ir.Table
	Changes   *ir.Table
	Truncates *ir.Table
	Versions  *ir.Table
	Held      *ir.Table
	Seen      *ir.Table
}

// storedColumns are the columns that scd2c adds to the target and to aux.
type storedColumns struct {
	seq     ir.Tuple // the event's full sequence; in the target, that of the run's last event
	first   ir.Tuple // that of the run's first event; its first part is start unless the flow is clocked
	start   ir.Expr
	end     ir.Expr
	current ir.Expr
	id      ir.Expr // the surrogate key
	time    ir.Expr // the event's own valid_time
	clock   ir.Expr // the greatest valid_time of the key up to the event
	deleted ir.Expr
	version ir.Expr
}

var (
	batchColumn = reserved("batch", bigint) // the batch that brought the event
	entering    = reserved("entering", boolean)
)

// textShare divides MySQL's 3,072 bytes of index entry among the text parts of
// the key and the sequence. It ignores declared lengths, so that widening one never shrinks another.
func textShare(f *flow.Flow) int {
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

func optional(columns ...ir.Expr) []ir.Column {
	list := make([]ir.Column, 0, len(columns))
	for _, c := range columns {
		if c.Exists() {
			list = append(list, ir.Column{Column: value.Column{Name: c.Name, Type: c.Type}})
		}
	}
	return list
}

func required(columns ...ir.Expr) []ir.Column {
	list := optional(columns...)
	for i := range list {
		list[i].Required, list[i].Share = true, list[i].Type.Length
	}
	return list
}

// indexed declares parts of the flow's key or sequence.
func (l *Flow) indexed(tuples ...ir.Tuple) []ir.Column {
	list := required(slices.Concat(tuples...)...)
	for i := range list {
		if list[i].Type.Kind == value.Text {
			list[i].Share = l.share
		}
	}
	return list
}

// bounds declares sequences that may be NULL.
func (l *Flow) bounds(tuples ...ir.Tuple) []ir.Column {
	list := l.indexed(tuples...)
	for i := range list {
		list[i].Required = false
	}
	return list
}

func names(tuples ...ir.Tuple) []string { return slices.Concat(tuples...).Names() }

// companion names a table that belongs to another, in at most 63 bytes.
func companion(owner, role string) string {
	const limit, hashDigits = 63, 8
	suffix := flow.ReservedPrefix + role
	if len(owner)+len(suffix) <= limit {
		return owner + suffix
	}
	sum := sha256.Sum256([]byte(strings.ToLower(owner)))
	return fmt.Sprintf("%s_%x%s", strings.ToValidUTF8(owner[:limit-len(suffix)-hashDigits-1], ""), sum[:hashDigits/2], suffix)
}

// place puts a stored table in the target's schema, or makes it a stand-in.
func place(t *ir.Table, target flow.TableName, scratch bool) *ir.Table {
	t.Schema = target.Schema
	if scratch {
		t.Schema, t.Name, t.Work = "", companion(t.Name, "trial"), true
	}
	return t
}

func (l *Flow) storedTable(name, purpose string, key []string, columns ...[]ir.Column) *ir.Table {
	return place(&ir.Table{Name: name, Purpose: purpose, Key: key, Columns: slices.Concat(columns...)}, l.Target, l.options.Scratch)
}

func (l *Flow) nameStoredColumns() {
	s := &l.stored
	s.seq, s.deleted = l.sequenceOf("seq", reserved), reserved("deleted", boolean)
	if l.Timed() {
		s.time = reserved("time", l.IntervalType())
	}
	if !l.history() {
		return
	}
	s.first = l.sequenceOf("first", reserved)
	s.start, s.end = ir.Col(l.Output.Start, l.IntervalType()), ir.Col(l.Output.End, l.IntervalType())
	if l.clocked() {
		s.clock = reserved("clock", l.IntervalType())
	} else {
		s.first[0] = s.start
	}
	if l.Output.Current != "" {
		s.current = ir.Col(l.Output.Current, boolean)
	}
	if l.Output.SurrogateKey != "" {
		s.id = ir.Col(l.Output.SurrogateKey, value.Varchar(surrogateDigits))
	}
}

// shownColumns are the target's columns that users see.
func (l *Flow) shownColumns() []ir.Column {
	var shown []ir.Column
	for _, c := range l.Columns {
		if column := ir.Col(c.Name, c.Type); l.IsKey(c) {
			shown = append(shown, l.indexed(ir.Tuple{column})...)
		} else if c.Stored {
			shown = append(shown, optional(column)...)
		}
	}
	s := l.stored
	return slices.Concat(shown, l.indexed(present(s.start)), l.bounds(present(s.end)), optional(s.current, s.id))
}

// hiddenFirst is the part of a run's first sequence that start does not show.
func (l *Flow) hiddenFirst(first ir.Tuple) ir.Tuple {
	if l.history() && !l.clocked() {
		return first[1:]
	}
	return first
}

func (l *Flow) layOutStored() {
	l.nameStoredColumns()
	s, name := l.stored, l.Target.Name
	batch, first := ir.Tuple{batchColumn}, l.indexed(l.hiddenFirst(s.first))
	l.Books = newBooks(l.Target, l.options.Scratch)

	purpose := "one row for each version"
	if !l.history() {
		purpose = "each key's current row"
	}
	l.History = l.storedTable(name, purpose, names(l.keys, s.first),
		l.shownColumns(), first, l.indexed(s.seq), optional(s.time, s.clock), optional(l.flags()...), required(batchColumn))
	l.Aux = l.storedTable(companion(name, "aux"), "the events that the target does not show: no-op upserts and tombstones", names(l.keys, s.seq),
		l.indexed(l.keys, s.seq), required(s.deleted), optional(l.values()...), optional(s.time), optional(l.flags()...), required(batchColumn))
	if l.Logged {
		l.Changes = l.storedTable(companion(name, "changes"), "the rows that left or entered the target, until every sink has them",
			names(batch, l.keys, s.first, ir.Tuple{entering}), required(batchColumn, entering), l.shownColumns(), first)
	}
	if l.truncates() {
		l.Truncates = l.storedTable(companion(name, "truncates"), "every truncate, since it also applies to events still to come",
			s.seq.Names(), l.indexed(s.seq), optional(s.time))
	}
	if l.Snapshots() {
		l.stored.version = reserved("version", l.Version)
		version := ir.Tuple{l.stored.version}
		l.Versions = l.storedTable(companion(name, "snapshots"), "the version of every snapshot applied",
			version.Names(), required(version...), optional(ledgerContent))
		l.Held = l.storedTable(companion(name, "held"), "the keys whose row in a snapshot was quarantined, so that it says nothing of them",
			names(version, l.keys), required(version...), l.indexed(l.keys))
	}
	if cursor, ok := l.Column(l.Source.Cursor); ok {
		l.Seen = l.storedTable(companion(name, "seen"), "digests of the source rows that the cursor may read again",
			[]string{seenDigest.Name}, required(seenDigest, seenAt, seenSettled), optional(seenCursor(cursor.Type)))
	}
}

// Needed lists the stored tables that a batch uses, the ledger last: once it exists, all do.
func (l *Flow) Needed() []*ir.Table {
	tables := []*ir.Table{l.History, l.Aux, l.Changes, l.Truncates, l.Versions, l.Held, l.Seen}
	for _, a := range l.aggregates {
		tables = append(tables, a.table, a.pending, a.changes)
	}
	if l.Quarantine {
		tables = append(tables, l.BadRows)
	}
	if len(l.Sinks) > 0 {
		tables = append(tables, l.Progress)
	}
	if l.Envelope || l.Source.Kafka != nil || l.Seen != nil {
		tables = append(tables, l.Positions)
	}
	if l.Forgets {
		tables = append(tables, l.Forgotten)
	}
	return slices.DeleteFunc(append(tables, l.Ledger), func(t *ir.Table) bool { return t == nil })
}

// Owned lists every table that the flow may have made, in the order in which to drop them.
func (l *Flow) Owned() []*ir.Table {
	tables := []*ir.Table{l.Ledger, l.History, l.Aux}
	for _, a := range l.aggregates {
		tables = append(tables, a.table, l.storedTable(companion(a.Name, "pending"), "", nil), l.storedTable(companion(a.Name, "changes"), "", nil))
	}
	for _, role := range []string{"changes", "truncates", "snapshots", "held", "seen"} {
		tables = append(tables, l.storedTable(companion(l.Target.Name, role), "", nil))
	}
	return append(tables, l.BadRows, l.Forgotten, l.Progress, l.Positions, l.Folds, l.Record)
}

// Marker is the column by which a table named by the user is known to be scd2c's, if t is such a table.
func Marker(t *ir.Table) (string, bool) {
	if strings.Contains(t.Name, flow.ReservedPrefix) {
		return "", false
	}
	if _, isAggregate := t.Column(groupDigest.Name); isAggregate {
		return groupDigest.Name, true
	}
	return batchColumn.Name, true
}
