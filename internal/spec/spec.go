package spec

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/expr"
	"github.com/scd2c/scd2c/internal/fault"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/value"
)

const (
	maxSpecBytes = 1 << 20
	maxColumns   = 450
	maxName      = 64 // characters; MySQL's limit
)

// Spec is a spec that is free of the mistakes that show without knowing its columns.
type Spec struct {
	Target   flow.TableName
	Settings flow.Settings
	Keys     []string

	root    *node
	outline flow.Meaning // as far as it is known
}

// Known is what the database or the input says about a flow.
type Known struct {
	// Columns stand in for the spec's if it lists none. Otherwise those that it lacks are appended, as Found.
	Columns []value.Column
	// Version is the type of snapshots' versions, used unless the spec gives one.
	Version value.Type
}

// Load reads and parses the spec in a file.
func Load(path string) (*Spec, error) {
	text, err := readFile(path)
	if err != nil {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		return nil, fault.Usage(fmt.Errorf("cannot read the spec %q: %w\nhint: name a YAML file; `scd2c init FILE` writes one from a sample", path, err))
	}
	return Parse(path, text)
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(file, maxSpecBytes+1))
	return text, errors.Join(err, file.Close())
}

// Parse reads a spec. The path names it in messages, and its folder is where the spec's own paths start.
func Parse(path string, text []byte) (*Spec, error) {
	c := &checker{report: report{path: path}}
	root := c.readYAML(text)
	if root != nil {
		c.checkFlow(root)
	}
	if err := c.err(); err != nil {
		return nil, err
	}
	s := &Spec{Target: c.flow.Target, Settings: c.flow.Settings, root: root, outline: c.flow.Meaning}
	for _, key := range root.get("keys").elements() {
		s.Keys = append(s.Keys, s.spelling(key.text))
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

// Unavailable is the placeholder that means "as before", or "" if there is none.
func (s *Spec) Unavailable() string { return s.outline.Unavailable }

// VersionType is source.version_type, or the zero Type if the spec leaves it open.
func (s *Spec) VersionType() value.Type {
	if s.root.get("source").get("version_type") == nil {
		return value.Type{}
	}
	return s.outline.Version
}

// Names lists the columns that keys, sequence_by and valid_time mention.
func (s *Spec) Names() []string {
	mentioned := slices.Clone(s.Keys)
	for _, entry := range s.root.get("sequence_by").elements() {
		mentioned = append(mentioned, s.mentions(entry.text)...)
	}
	if n := s.root.get("valid_time"); n != nil {
		mentioned = append(mentioned, n.text)
	}
	var names []string
	for _, name := range mentioned {
		if indexFold(names, name) < 0 {
			names = append(names, s.spelling(name))
		}
	}
	return names
}

// mentions lists the columns in an entry that is a name or an expression.
// Without columns to go by, commit-ts is taken for a name and commit - ts is not.
func (s *Spec) mentions(entry string) []string {
	_, isColumn := s.outline.Column(entry)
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

func (s *Spec) spelling(name string) string {
	if column, ok := s.outline.Column(name); ok {
		return column.Name
	}
	return name
}

func indexFold(names []string, name string) int {
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
