package spec

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/scd2c/scd2c/internal/core/diag"
)

const maxSpecBytes = 1 << 20

// Load reads and parses the spec in a file.
func Load(path string) (*Spec, error) { return Vars(nil).Load(path) }

// Load is the function of that name, with these values.
func (v Vars) Load(path string) (*Spec, error) {
	text, err := readFile(path)
	if err == nil {
		return v.Parse(path, text)
	}
	unreadable := diag.Spec.Errorf("cannot read the spec %q: %w", path, err)
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, unreadable.
			WithHint("name one spec in it; run, status, verify, plan, compile, export and golden take a folder")
	}
	return nil, unreadable.WithHint("name a YAML file; `scd2c init FILE` writes one from a sample")
}

// LoadAny is Load for values of which the spec need declare only some.
func (v Vars) LoadAny(path string) (*Spec, error) {
	text, _ := readFile(path) // Load says what is wrong with it
	share, _ := v.shareOf(path, text)
	return share.Load(path)
}

// readFile leaves the path out of its error, since each caller names the file in its own way.
func readFile(path string) (text []byte, err error) {
	file, err := os.Open(path)
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(file, maxSpecBytes+1))
		err = errors.Join(err, file.Close())
	}
	if cause, is := errors.AsType[*fs.PathError](err); is {
		return nil, cause.Err
	}
	return text, err
}

// Parse reads a spec. path is shown in messages, and paths in the spec are relative to its folder.
func Parse(path string, text []byte) (*Spec, error) { return Vars(nil).Parse(path, text) }

// Parse is the function of that name, with these values. The spec, or one that it joins, must declare each of them.
func (v Vars) Parse(path string, text []byte) (*Spec, error) { return v.ParseIn("", path, text) }

// ParseIn is Parse as if dir were the working directory.
func (v Vars) ParseIn(dir, path string, text []byte) (*Spec, error) {
	l := newLoader(v)
	l.dir = dir
	s, mistakes := l.parse(path, text)
	if mistakes != nil {
		return nil, mistakes
	}
	return s, nil
}

// loader parses a spec, and once each those that it joins.
type loader struct {
	vars     Vars
	dir      string   // from which relative paths are read, if not the working one
	chain    []string // the paths of the specs that are being parsed
	loaded   map[string]*Spec
	declared []string // the variables of all
}

func newLoader(v Vars) *loader { return &loader{vars: v, loaded: map[string]*Spec{}} }

func (l *loader) parse(path string, text []byte) (*Spec, diag.List) {
	c := &checker{report: report{path: path}}
	root := c.readYAML(text)
	if root != nil {
		l.chain, l.declared = append(l.chain, path), append(l.declared, declaredVars(root)...)
		filled := substitution{report: &c.report, vars: c.readVars(root, l.vars)}
		root = filled.apply(root, "")
		c.specs = l.loadUpstream(c, root)
		l.checkAfter(c, root)
		l.chain = l.chain[:len(l.chain)-1]
		if len(l.chain) == 0 {
			c.refuseUndeclared(root, l.vars, l.declared)
		}
		c.checkFlow(root)
	}
	if len(c.errors) > 0 {
		return nil, c.errors.Sorted()
	}
	s := &Spec{Target: c.flow.Target, Settings: c.flow.Settings, root: root, partial: c.flow.Meaning, upstream: c.specs}
	s.Keys, s.vars = s.namesIn("keys"), l.vars
	if s.IsJoined() {
		s.Keys = c.flow.Keys
	}
	versionIsOpen := c.flow.Source.Snapshots && s.VersionType().Kind == 0 && !s.HasVersionColumn()
	s.complete = !c.columnsIncomplete && !versionIsOpen
	return s, nil
}
