package spec

import (
	_ "embed" // for Schema
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/spec/expr"
)

// Spec is a parsed spec. It has passed every check that does not need the types of its columns.
type Spec struct {
	Target   flow.TableName
	Settings flow.Settings
	Keys     []string

	root     *node
	partial  flow.Meaning     // as far as it is known
	complete bool             // that is all of it, whatever the database and the input hold
	upstream map[string]*Spec // those that it joins, by their texts
	vars     Vars
}

// Known is what the database or the input says about a flow.
type Known struct {
	// Columns are used if the spec lists none. If it does, those that it lacks are appended and marked Found.
	Columns []value.Column
	// Keys are the primary key of a captured table, used unless the spec gives keys.
	Keys []string
	// Version is the type of snapshots' versions, used unless the spec gives one.
	Version value.Type
	// Upstream stands in for the specs that a joined flow names.
	Upstream flow.Upstream
}

// Resolve completes the spec into a flow.
func (s *Spec) Resolve(known Known) (*flow.Flow, error) {
	c := &checker{report: report{path: s.Settings.SpecPath}, known: &known, specs: s.upstream}
	c.checkFlow(s.root)
	if len(c.errors) > 0 {
		return nil, c.errors.Sorted()
	}
	return &c.flow, nil
}

// Vars are the values that the spec was given.
func (s *Spec) Vars() Vars { return s.vars }

// Partial is the flow's meaning, as far as it is known without the types of its columns.
func (s *Spec) Partial() flow.Meaning { return s.partial }

// Tables lists the target and the aggregates.
func (s *Spec) Tables() []flow.TableName {
	tables := []flow.TableName{s.Target}
	for _, a := range s.partial.Aggregates {
		tables = append(tables, flow.TableName{Schema: s.Target.Schema, Name: a.Name})
	}
	return tables
}

// HasColumns reports whether the spec lists its columns, or all those that it joins say what theirs are.
func (s *Spec) HasColumns() bool { return s.root.has("columns") || s.IsJoined() && s.complete }

// Secrets lists the columns under secret.
func (s *Spec) Secrets() []string { return s.namesIn("secret") }

func (s *Spec) namesIn(key string) (names []string) {
	for _, item := range s.root.get(key).elements() {
		names = append(names, s.partial.Spelled(item.text))
	}
	return names
}

// VersionType is source.version_type, or the zero Type if the spec leaves it open.
func (s *Spec) VersionType() value.Type {
	if s.root.get("source").get("version_type") == nil {
		return value.Type{}
	}
	return s.partial.Version
}

// HasVersionColumn reports whether the rows carry their snapshots' versions.
func (s *Spec) HasVersionColumn() bool { return s.VersionColumn() != "" }

// VersionColumn is source.version_from as written, or empty.
func (s *Spec) VersionColumn() string { return s.root.get("source").textOf("version_from") }

// Names lists the columns that keys, sequence_by, valid_time and version_from mention.
func (s *Spec) Names() (names []string) {
	mentioned := slices.Clone(s.Keys)
	for _, entry := range s.root.get("sequence_by").elements() {
		mentioned = append(mentioned, s.mentions(entry.text)...)
	}
	for _, name := range append(mentioned, s.root.textOf("valid_time"), s.VersionColumn()) {
		if name != "" && !value.HasName(names, name) {
			names = append(names, s.partial.Spelled(name))
		}
	}
	return names
}

// mentions lists the columns in an entry that is either a name or an expression.
// If the spec lists no columns, commit-ts is taken as one name, and commit - ts as a subtraction.
func (s *Spec) mentions(entry string) (names []string) {
	_, isColumn := s.partial.Column(entry)
	syntax, err := expr.Parse(entry)
	if isColumn || err != nil || !s.HasColumns() && !strings.ContainsAny(entry, " ()<>=+*\"`") {
		return []string{entry}
	}
	for _, mention := range syntax.Mentions() {
		names = append(names, mention.Name)
	}
	return names
}

// Schema is the JSON Schema of a spec, for editors.
//
//go:embed flow.schema.json
var Schema string
