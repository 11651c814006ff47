// Package flow holds a checked flow: what it means, where its events come from and
// where its changes go. Package spec makes one from YAML, and the compiler and the runner
// read it. Evolve takes a stored Meaning and a new one, and returns what has changed.
//
// flow.go and source.go have the types and their stored form. roles.go, derive.go, order.go and
// snapshots.go say what follows from them. mapping.go and path.go say where in the input a column's value is, and
// doubt.go what a reader leaves the plan to settle. join.go has what a joined flow has in place of all that.
// evolve*.go and rename.go compare two meanings.
//
// The package imports only ir and value.
package flow

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// ReservedPrefix starts the name of every column that scd2c keeps for itself.
const ReservedPrefix = "__scd2c_"

// Flow is a spec with every name resolved and every type known.
type Flow struct {
	Meaning
	Settings
}

// Meaning is the part of a spec that decides what the flow's tables hold. Its JSON form
// is stored in users' databases, so a field's name and sense must never change.
type Meaning struct {
	Target    TableName    `json:"target"`
	Home      Home         `json:"-"` // not stored, since it is wherever the stored meaning is found
	SCD       int          `json:"scd"`
	Columns   []Column     `json:"columns"` // append only, since hidden columns are named by index
	Keys      []string     `json:"keys"`    // names are spelled as in Columns, here and below
	Sequence  []Expression `json:"sequence_by,omitempty"`
	ValidTime string       `json:"valid_time,omitempty"`

	Derive []Derivation `json:"derive,omitempty"`
	// Join is set for a joined flow, which has none of the fields from here to Output.
	Join *Join `json:"join,omitempty"`

	DeleteWhen   Expression `json:"delete_when,omitzero"`
	TruncateWhen Expression `json:"truncate_when,omitzero"`
	SkipWhen     Expression `json:"skip_when,omitzero"`
	Where        Expression `json:"where,omitzero"`
	LastWins     bool       `json:"last_wins,omitempty"` // on_tie: last
	// DeleteTie is "delete" or "upsert". It is empty for the default winner: the delete, or under LastWins the later.
	DeleteTie string `json:"on_delete_tie,omitempty"`

	// Envelope is set for change-capture formats, whose messages say what
	// happened and when, and give the order if Sequence is empty.
	Envelope bool `json:"envelope,omitempty"`
	// OrderRecipe says how a message's fields make its position, if that gives the order.
	OrderRecipe int `json:"order_recipe,omitempty"`
	// Unavailable is the placeholder for "unchanged since the last event" in a text, json or blob column.
	Unavailable string `json:"unavailable,omitempty"`
	// AbsentUnchanged is set once the spec has had source.absent_fields: unchanged, since stored events may inherit.
	AbsentUnchanged bool `json:"absent_unchanged,omitempty"`
	// PartialUpdates is set if an update can lack the columns that did not change, as Maxwell's do. A flow keeps
	// what it began with, since its tables differ.
	PartialUpdates bool `json:"partial_updates,omitempty"`
	// Version is the type of a snapshot's version; the zero Type for a change feed.
	Version     value.Type `json:"snapshot_version,omitzero"`
	VersionFrom string     `json:"version_from,omitempty"` // the column that holds each row's version
	Scope       []string   `json:"scope,omitempty"`        // source.scope, in the order of Keys
	KeepsAbsent bool       `json:"keeps_absent,omitempty"` // absent_keys: keep

	Output     Output      `json:"output"`
	View       string      `json:"view,omitempty"` // output.view, which changes no row
	Aggregates []Aggregate `json:"aggregates,omitempty"`
	Logged     bool        `json:"logged,omitempty"` // a sink receives the target's changes

	// The remaining fields are set by commands, not by the spec.

	// Horizon is the leading sequence values, in canonical text, of compact --before.
	Horizon []string `json:"compacted_before,omitempty"`
	Forgets bool     `json:"forgets,omitempty"` // some key has been forgotten
	// VersionZone is that of snapshots' versions without an offset, where they stand beside a valid_time of instants.
	VersionZone string `json:"version_zone,omitempty"`

	KeepsIDs bool `json:"keeps_ids,omitempty"` // adopt has kept the old table's surrogate keys
	// KeepsTruncates is set when the spec stops producing truncates, since the stored ones still apply.
	KeepsTruncates bool `json:"keeps_truncates,omitempty"`
	// OnlyCaptured is set while the flow has had no other source, and so no row of an incremental snapshot.
	OnlyCaptured bool `json:"only_captured,omitempty"`
	// Renames are those made so far, in order, since quarantined records keep the old names.
	Renames []Rename `json:"renames,omitempty"`
	// ViewAdded names the columns that came after the view was made. It has them last, so that it need not be dropped.
	ViewAdded []string `json:"view_added,omitempty"`
}

// Rename is a column's change of name in the migration of some batch.
type Rename struct {
	Batch int64  `json:"batch"`
	From  string `json:"from"`
	To    string `json:"to"`
}

// TableName is [schema.]table. One that is only read may have a catalog before its schema.
type TableName struct {
	Catalog string `json:"-"`
	Schema  string `json:"schema,omitempty"`
	Name    string `json:"name"`
	Query   string `json:"-"` // see QueryTable
}

// Home is where a flow keeps the tables that users do not read. The zero Home is beside the target.
type Home struct {
	Schema string // state_schema
	Of     string // the target's schema, as the tables' names have it
}

// IsDefault reports whether the names leave the target's schema out, which those of only one schema can.
func (h Home) IsDefault() bool { return h.Schema != "" && h.Of == "" }

func (h Home) String() string {
	return pick(h.Schema == "", "beside the target", "in the schema "+h.Schema)
}

// ParseTableName splits a name at its first two dots.
func ParseTableName(text string) TableName {
	names := strings.SplitN(text, ".", 3)
	names = append(make([]string, 3-len(names)), names...)
	return TableName{Catalog: names[0], Schema: names[1], Name: names[2]}
}

func (n TableName) String() string {
	names := slices.DeleteFunc([]string{n.Catalog, n.Schema, n.Name}, func(name string) bool { return name == "" })
	return strings.Join(names, ".")
}

// Column is an input column, or one that derive adds, and its role.
type Column struct {
	value.Column
	Stored     bool `json:"stored,omitempty"`      // in the target; true of keys
	Tracked    bool `json:"tracked,omitempty"`     // a change opens a version; never true of keys or under scd 1
	IgnoreNull bool `json:"ignore_null,omitempty"` // NULL means "unchanged since the last event"

	Secret   bool `json:"secret,omitempty"`   // never stored or printed
	Computed bool `json:"computed,omitempty"` // added by derive, and not read from the input
	// ReadType is set if derive replaces the column, and is its type in the input.
	ReadType value.Type `json:"read_type,omitzero"`
	// KeepsInheriting is set when derive stops leaving the column "as before", since stored events still do.
	KeepsInheriting bool `json:"keeps_inheriting,omitempty"`

	Since   int64 `json:"since_batch,omitempty"` // the first batch that had the column, if it was added later
	Retired bool  `json:"retired,omitempty"`     // taken out of the spec: still stored, no longer read
	Found   bool  `json:"found,omitempty"`       // added by on_new_column, so the spec and later inputs may lack it
}

// Expression is a user's expression. The zero Expression is an absent one.
type Expression struct {
	Text string  `json:"text"` // canonical: the same for spellings that differ in case, spacing or quoting
	Expr ir.Expr `json:"-"`
}

// IsZero reports whether the expression is absent.
func (e Expression) IsZero() bool { return e.Text == "" }

// Output names the columns that scd2c adds to the target. Under scd 1 it has only ChangedAt.
type Output struct {
	Start        string `json:"start,omitempty"` // __START_AT unless the spec says otherwise
	End          string `json:"end,omitempty"`
	OpenEnd      string `json:"open_end,omitempty"` // canonical text, of the IntervalType; empty for NULL
	Current      string `json:"current,omitempty"`
	SurrogateKey string `json:"surrogate_key,omitempty"`
	Deleted      string `json:"deleted,omitempty"`
	ChangedAt    string `json:"changed_at,omitempty"`
}

// SameRows reports whether two outputs differ at most in ChangedAt, which is no part of what a row says.
func (o Output) SameRows(other Output) bool {
	o.ChangedAt = other.ChangedAt
	return o == other
}

// Aggregate is a GROUP BY over the target's current rows, kept in a table in the target's schema.
type Aggregate struct {
	Name     string     `json:"name"`
	Where    Expression `json:"where,omitzero"`
	Groups   []Group    `json:"group_by,omitempty"`
	Measures []Measure  `json:"measures"`
	Logged   bool       `json:"logged,omitempty"` // a sink receives its changes
}

// Group is a grouping column.
type Group struct {
	Name string     `json:"name"`
	By   Expression `json:"by"`
}

// Function is what a measure computes.
type Function string

// The measures.
const (
	Count         Function = "count"
	CountDistinct Function = "count_distinct"
	Sum           Function = "sum"
	Avg           Function = "avg"
	Min           Function = "min"
	Max           Function = "max"
)

// Measure is a computed column of an aggregate.
type Measure struct {
	Name     string     `json:"name"`
	Function Function   `json:"function"`
	Of       Expression `json:"of,omitzero"` // absent in count(*)
}

// Settings are the parts of a spec that may change from one run to the next without a migration.
type Settings struct {
	SpecPath    string
	Source      Source
	Quarantine  bool // on_bad_row: quarantine
	OnNewColumn NewColumns
	KeepUndo    time.Duration // how long a batch can be undone; 0 if none can
	Sinks       []Sink
	EmitEvery   map[string]time.Duration // by aggregate; absent when every batch emits
	After       []string                 // after: the specs that a folder runs first, joined to this one's folder
	// HasReaders is set from the database if a joined flow reads this one. Its batches then record what they touch.
	HasReaders bool
}

// DefaultKeepUndo is the default of keep_undo.
const DefaultKeepUndo = 30 * 24 * time.Hour

// NewColumns says what becomes of an input column that the flow does not know.
type NewColumns string

// The values of on_new_column.
const (
	RefuseNewColumns NewColumns = "error"
	AddNewColumns    NewColumns = "add"
	IgnoreNewColumns NewColumns = "ignore"
)

// JSON is the meaning as it is stored.
func (m *Meaning) JSON() string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(m); err != nil {
		panic(err) // it holds nothing that JSON cannot
	}
	return strings.TrimSpace(text.String())
}

// Fingerprint is a hash of the meaning. A compiled script uses it to check that the tables belong to its flow.
func (m *Meaning) Fingerprint() string {
	sum := sha256.Sum256([]byte(m.JSON()))
	return hex.EncodeToString(sum[:])
}
