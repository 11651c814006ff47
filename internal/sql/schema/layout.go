package schema

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Layout is the stored tables of one flow. A table that the flow does not need is nil.
type Layout struct {
	Flow    *flow.Flow
	Scratch bool // the tables are scratch copies, which only the session sees

	Meta       MetaTables
	Target     *ir.Table
	Aux        *ir.Table
	Changes    *ir.Table
	Truncates  *ir.Table
	Snapshots  *ir.Table
	Held       *ir.Table
	Absences   *ir.Table
	Seen       *ir.Table
	Undo       *ir.Table
	Origins    *ir.Table
	KeptIDs    *ir.Table
	View       *ir.Table
	Inputs     *ir.Table // of a joined flow
	Touched    *ir.Table // is written only while the flow HasReaders
	Aggregates []*Aggregate

	Keys       ir.Tuple
	Scope      ir.Tuple // some of Keys
	Fields     Fields
	Values     ir.Tuple // of Fields
	Inheriting Fields   // those of Fields that an event can leave as before
	Flags      ir.Tuple // their Inherited columns
	Stored     StoredColumns
	// MaxIndexedChars is the length of a text key or sequence on an engine whose index entries are bounded.
	MaxIndexedChars int

	place
	workPrefix string
}

// New lays out a flow's tables.
func New(f *flow.Flow) *Layout { return newLayout(f, false, nil) }

// NewScratch lays out scratch copies of a flow's tables, on which batches can be tried.
func NewScratch(f *flow.Flow) *Layout { return newLayout(f, true, nil) }

func newLayout(f *flow.Flow, scratch bool, stopInheriting []string) *Layout {
	at := place{f.Target, f.Home, scratch}
	l := &Layout{Flow: f, Scratch: scratch, Meta: newMetaTables(at), place: at,
		MaxIndexedChars: maxIndexedChars(f), workPrefix: workPrefix(f)}
	l.nameFields(stopInheriting)
	l.nameStoredColumns()
	l.layOutEvents()
	l.layOutSource()
	l.layOutUndo()
	l.layOutOutput()
	l.layOutJoins()
	for _, a := range f.Aggregates {
		l.Aggregates = append(l.Aggregates, l.newAggregate(a))
	}
	return l
}

func (l *Layout) layOutEvents() {
	s, first := l.Stored, l.Indexed(l.HiddenFirst())
	purpose := "one row for each version"
	if !l.History() {
		purpose = "each key's current row"
	}
	l.Target = l.table(l.Flow.Target.Name, purpose, ir.Names(l.Keys, s.First), l.VisibleColumns(), first,
		l.Indexed(s.Seq), ir.Optional(s.Time, s.Clock), ir.Optional(l.Flags...), ir.Required(Batch))
	l.Target.Cluster, l.Target.Amended, l.Target.Stem = s.End.Name, l.History(), l.Meta.WriterLock().Stem
	for _, key := range l.Keys {
		l.Target.Spread = append(l.Target.Spread, value.Column{Name: key.Name, Type: key.Type})
	}
	if !l.Flow.IsJoined() {
		l.Aux = l.beside("aux", "the events that the target does not show: no-op upserts and tombstones",
			ir.Names(l.Keys, s.Seq), l.Indexed(l.Keys, s.Seq), ir.Required(s.Deleted), l.payload(), ir.Required(Batch))
		l.Aux.Cluster, l.Aux.Spread = s.Seq[0].Name, l.Target.Spread
	}
	if l.Flow.LogOrdered() && s.Time.Exists() { // its sequence starts with the epoch, which seldom changes
		l.Aux.Cluster = s.Time.Name
	}
	if l.Flow.Logged {
		key := ir.Names(ir.Tuple{Batch}, l.Keys, s.First, ir.Tuple{Entering})
		l.Changes = l.beside("changes", "the rows that left or entered the target, until every sink has them",
			key, ir.Required(Batch, Entering), l.ShownColumns(), first)
	}
}

// payload declares what an upsert says, where the target does not show it.
func (l *Layout) payload() []ir.Column {
	return ir.Optional(slices.Concat(l.Values, ir.Tuple{l.Stored.Time}, l.Flags)...)
}

// The columns of Seen.
var (
	SeenDigest  = ir.Col("digest", ir.Digest)
	SeenAt      = ir.Col("seen_at_micros", ir.BigInt)
	SeenSettled = ir.Col("settled", ir.Boolean)
)

// SeenCursor is the column of Seen that holds a row's value of source.cursor.
func (l *Layout) SeenCursor() ir.Expr {
	cursor, _ := l.Flow.Column(l.Flow.Source.Cursor)
	return ir.Col("cursor_value", cursor.Type)
}

func (l *Layout) layOutSource() {
	f, s := l.Flow, l.Stored
	if f.Truncating() {
		l.Truncates = l.beside("truncates", "every truncate, since it also applies to events still to come",
			s.Seq.Names(), l.Indexed(s.Seq), ir.Optional(s.Time))
	}
	if f.Snapshots() {
		version := ir.Tuple{s.Version}
		l.Snapshots = l.beside("snapshots", "the version of every snapshot applied",
			l.SnapshotKey().Names(), l.SnapshotKeyColumns(), ir.Optional(LedgerContent))
		l.Held = l.beside("held", "the keys whose row in a snapshot was quarantined, so that it says nothing of them",
			ir.Names(version, l.Keys), ir.Required(version...), l.Indexed(l.Keys))
	}
	if f.KeepsAbsent {
		l.Absences = l.beside("absences", "the version from which snapshots have lacked a key",
			ir.Names(l.Keys, s.Seq), l.Indexed(l.Keys, s.Seq), ir.Required(Batch))
	}
	if _, byCursor := f.Column(f.Source.Cursor); byCursor {
		l.Seen = l.beside("seen", "digests of the source rows that the cursor may read again",
			[]string{SeenDigest.Name}, ir.Required(SeenDigest, SeenAt, SeenSettled), ir.Optional(l.SeenCursor()))
	}
}

// SnapshotKey is the columns that name a snapshot: its version, and then its scope.
func (l *Layout) SnapshotKey() ir.Tuple { return append(ir.Tuple{l.Stored.Version}, l.Scope...) }

// SnapshotKeyColumns declares them.
func (l *Layout) SnapshotKeyColumns() []ir.Column {
	return append(ir.Required(l.Stored.Version), l.Indexed(l.Scope)...)
}

// Aggregate finds an aggregate by name, without regard to case. It returns nil if there is none.
func (l *Layout) Aggregate(name string) *Aggregate {
	for _, a := range l.Aggregates {
		if strings.EqualFold(a.Name, name) {
			return a
		}
	}
	return nil
}

// Needed lists the stored tables that a batch uses. The ledger is last, so once it exists, all do.
func (l *Layout) Needed() []*ir.Table {
	f := l.Flow
	tables := []*ir.Table{l.Target, l.Aux, l.Changes, l.Truncates, l.Snapshots, l.Held, l.Absences, l.Seen, l.KeptIDs}
	for _, a := range l.Aggregates {
		tables = append(tables, a.Tables()...)
	}
	if l.Undo != nil {
		tables = append(tables, l.Undo, l.Origins, l.Meta.Limits)
	}
	if f.Quarantine {
		tables = append(tables, l.Meta.Quarantine)
	}
	if len(f.Sinks) > 0 {
		tables = append(tables, l.Meta.Sinks)
	}
	if f.Envelope || f.Quarantine || f.Source.IsStream() || l.Seen != nil || f.IsJoined() {
		tables = append(tables, l.Meta.Positions, l.Inputs)
	}
	if l.Records() {
		tables = append(tables, l.Touched)
	}
	if f.Forgets {
		tables = append(tables, l.Meta.Forgotten)
	}
	return Existing(append(tables, l.Meta.Ledger)...)
}

// Existing leaves out the tables that are nil.
func Existing(tables ...*ir.Table) []*ir.Table {
	return slices.DeleteFunc(tables, func(t *ir.Table) bool { return t == nil })
}

// Owned lists every table that the flow may have made, in the order in which to drop them.
// Its readers are not among them, since they outlast a reset.
func (l *Layout) Owned() []*ir.Table {
	m := l.Meta
	tables := Existing(m.Ledger, l.View, l.Target, l.Aux, l.Inputs, l.Touched)
	for _, a := range l.Aggregates {
		tables = slices.Concat(tables, Existing(a.Table, a.Distinct), l.named(a.Name, "pending", "changes"))
	}
	optional := l.named(l.Flow.Target.Name, "changes", "truncates", "snapshots", "held", "absences", "seen", "kept_ids")
	return slices.Concat(tables, optional, l.UndoTables(),
		Existing(m.Quarantine, m.Forgotten, m.Sinks, m.Positions, m.Folds, m.Failure, m.Flow))
}
