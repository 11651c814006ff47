package spec

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/spec/expr"
)

const (
	maxSpecBytes = 1 << 20
	maxColumns   = 450
	maxName      = 64 // characters; MySQL's limit
)

// Spec is a parsed spec. It has passed every check that does not need the types of its columns.
type Spec struct {
	Target   flow.TableName
	Settings flow.Settings
	Keys     []string

	root    *node
	partial flow.Meaning // as far as it is known
}

// Known is what the database or the input says about a flow.
type Known struct {
	// Columns are used if the spec lists none. If it does, those that it lacks are appended and marked Found.
	Columns []value.Column
	// Version is the type of snapshots' versions, used unless the spec gives one.
	Version value.Type
}

// Load reads and parses the spec in a file.
func Load(path string) (*Spec, error) { return Vars(nil).Load(path) }

// Load is the function of that name, with these values.
func (v Vars) Load(path string) (*Spec, error) {
	text, err := readFile(path)
	if err != nil {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		hint := "name a YAML file; `scd2c init FILE` writes one from a sample"
		if info, statErr := os.Stat(path); statErr == nil && info.IsDir() {
			hint = "name one spec in it; run, status, verify, compile and golden take a folder"
		}
		return nil, diag.Spec.Wrap(diag.Data.Errorf("cannot read the spec %q: %w", path, err).WithHint("%s", hint))
	}
	return v.Parse(path, text)
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(file, maxSpecBytes+1))
	return text, errors.Join(err, file.Close())
}

// Parse reads a spec. path is shown in messages, and paths in the spec are relative to its folder.
func Parse(path string, text []byte) (*Spec, error) { return Vars(nil).Parse(path, text) }

// Parse is the function of that name, with these values. The spec must declare each of them.
func (v Vars) Parse(path string, text []byte) (*Spec, error) {
	c := &checker{report: report{path: path}}
	root := c.readYAML(text)
	filled := substitution{report: &c.report}
	if root != nil {
		filled.vars = c.readVars(root, v)
		root = filled.apply(root, "")
		c.checkFlow(root)
	}
	if err := c.err(); err != nil {
		return nil, err
	}
	s := &Spec{Target: c.flow.Target, Settings: c.flow.Settings, root: root, partial: c.flow.Meaning}
	for _, key := range root.get("keys").elements() {
		s.Keys = append(s.Keys, s.declaredName(key.text))
	}
	return s, nil
}

// Resolve completes the spec into a flow.
func (s *Spec) Resolve(known Known) (*flow.Flow, error) {
	c := &checker{report: report{path: s.Settings.SpecPath}, known: &known}
	c.checkFlow(s.root)
	if err := c.err(); err != nil {
		return nil, err
	}
	return &c.flow, nil
}

// HasColumns reports whether the spec lists its columns.
func (s *Spec) HasColumns() bool { return s.root.get("columns") != nil }

// Unavailable is source.unavailable, the placeholder for a value that did not change, or "" if there is none.
func (s *Spec) Unavailable() string { return s.partial.Unavailable }

// Secrets lists the columns under secret.
func (s *Spec) Secrets() (names []string) {
	for _, item := range s.root.get("secret").elements() {
		names = append(names, s.declaredName(item.text))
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

// Output names the columns that the flow adds.
func (s *Spec) Output() flow.Output { return s.partial.Output }

// HasVersionColumn reports whether the rows carry their snapshots' versions.
func (s *Spec) HasVersionColumn() bool { return s.root.get("source").get("version_from") != nil }

// VersionColumn is source.version_from as written, or empty.
func (s *Spec) VersionColumn() string {
	if n := s.root.get("source").get("version_from"); n != nil {
		return n.text
	}
	return ""
}

// Names lists the columns that keys, sequence_by and valid_time mention.
func (s *Spec) Names() []string {
	mentioned := slices.Clone(s.Keys)
	for _, entry := range s.root.get("sequence_by").elements() {
		mentioned = append(mentioned, s.mentions(entry.text)...)
	}
	for _, n := range []*node{s.root.get("valid_time"), s.root.get("source").get("version_from")} {
		if n != nil {
			mentioned = append(mentioned, n.text)
		}
	}
	var names []string
	for _, name := range mentioned {
		if indexFold(names, name) < 0 {
			names = append(names, s.declaredName(name))
		}
	}
	return names
}

// mentions lists the columns in an entry that is either a name or an expression.
// If the spec lists no columns, commit-ts is taken as one name, and commit - ts as a subtraction.
func (s *Spec) mentions(entry string) []string {
	_, isColumn := s.partial.Column(entry)
	syntax, err := expr.Parse(entry)
	if isColumn || err != nil || !s.HasColumns() && !strings.ContainsAny(entry, " ()<>=+*\"`") {
		return []string{entry}
	}
	var names []string
	for _, mention := range syntax.Mentions() {
		names = append(names, mention.Name)
	}
	return names
}

func (s *Spec) declaredName(name string) string {
	if column, ok := s.partial.Column(name); ok {
		return column.Name
	}
	return name
}

func indexFold(names []string, name string) int {
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
