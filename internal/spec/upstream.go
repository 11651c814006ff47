package spec

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
)

// Upstream lists the specs that a joined flow names in from and join.
func (s *Spec) Upstream() (specs []*Spec) {
	for _, n := range inputNodes(s.root) {
		if other := s.upstream[n.text]; !slices.Contains(specs, other) {
			specs = append(specs, other)
		}
	}
	return specs
}

// IsJoined reports whether the spec has from.
func (s *Spec) IsJoined() bool { return s.root.has("from") }

// Bare stands in for the spec of a stored flow whose file is not at hand. It has no settings.
func Bare(target flow.TableName) *Spec { return &Spec{Target: target} }

func inputNodes(root *node) []*node {
	nodes := []*node{root.get("from")}
	if section := root.get("join"); section != nil {
		for _, e := range section.entries {
			nodes = append(nodes, e.value.get("flow"))
		}
	}
	return slices.DeleteFunc(nodes, func(n *node) bool { return n == nil })
}

// SameFile reports whether two paths lead to one file.
func SameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}

func (l *loader) onDisk(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(l.dir, path)
}

// checkAfter looks for the files that after names.
func (l *loader) checkAfter(c *checker, root *node) {
	for _, item := range c.list(root.get("after")) {
		path := c.filePath(item)
		if info, err := os.Stat(l.onDisk(path)); path != "" && (err != nil || info.IsDir()) {
			c.fail(item, codeUpstream, "name a spec, by its path from this one's folder",
				"after names %s, which is no file", quote(item.text))
		}
	}
}

// loadUpstream gives the specs that a joined one names, by their texts. Those that are wrong are left out.
func (l *loader) loadUpstream(c *checker, root *node) map[string]*Spec {
	specs := map[string]*Spec{}
	for _, n := range inputNodes(root) {
		path := c.filePath(n)
		if _, tried := specs[n.text]; tried || path == "" || !root.has("from") {
			continue
		}
		isSame := func(other string) bool { return SameFile(l.onDisk(path), l.onDisk(other)) }
		if i := slices.IndexFunc(l.chain, isSame); i >= 0 {
			c.fail(n, codeCycle, "take one of them out", "these flows read each other in a cycle: %s",
				strings.Join(append(slices.Clone(l.chain[i:]), path), " reads "))
			continue
		}
		specs[n.text] = l.loadOne(c, n, path)
	}
	return specs
}

func (l *loader) loadOne(c *checker, at *node, path string) *Spec {
	if s, tried := l.loaded[path]; tried {
		if s == nil {
			c.fail(at, codeUpstream, "mend it first", "the spec %s has a mistake", quote(path))
		}
		return s
	}
	text, err := readFile(l.onDisk(path))
	if err != nil {
		c.fail(at, codeUpstream, "name the flow's YAML file, by its path from the folder "+filepath.Dir(c.path),
			"cannot read the spec %s: %v", quote(at.text), err)
		return nil
	}
	s, mistakes := l.parse(path, text)
	if i := slices.IndexFunc(mistakes, func(e *diag.Error) bool { return e.Code == codeCycle }); i >= 0 {
		c.fail(at, codeCycle, mistakes[i].Hint, "%s", mistakes[i].Message)
	} else if mistakes != nil {
		c.fail(at, codeUpstream, "mend it first; scd2c plan "+path+" lists its mistakes",
			"the spec %s has a mistake: %s", quote(at.text), mistakes[0].Headline())
	}
	l.loaded[path] = s
	return s
}

// upstream is the flow that a node names: as the database has it, or else as its spec says.
func (c *checker) upstream(n *node) input {
	if n == nil || c.specs[n.text] == nil {
		return input{}
	}
	s := c.specs[n.text]
	if sameTable(s.Target, c.flow.Target) {
		c.fail(n, codeConflict, "give the target another name", "%s has the same target as this flow", quote(n.text))
	}
	if c.known != nil && c.known.Upstream[s.Target] != nil {
		stored := *c.known.Upstream[s.Target]
		stored.Target = s.Target
		return input{Meaning: stored, complete: true}
	}
	if c.known != nil && !s.complete {
		if f, err := s.Resolve(Known{Upstream: c.known.Upstream}); err == nil {
			return input{Meaning: f.Meaning, complete: true}
		}
		c.fail(n, codeNoColumns, "run that flow first, and name its database with --db; or list its columns",
			"the columns of %s are not known", s.Target)
	}
	in := input{Meaning: s.partial, complete: s.complete}
	in.Keys = s.Keys
	return in
}

// Bind types a stored joined flow against its inputs as they are now, as if from its spec. The result has only the
// keys, the columns and the join. Its types need not be the stored ones.
func Bind(stored *flow.Meaning, upstream flow.Upstream) (*flow.Meaning, error) {
	c := &checker{known: &Known{Upstream: upstream}, specs: map[string]*Spec{}, top: specOf(stored.Join)}
	for _, target := range stored.Reads() {
		if upstream[target] == nil {
			return nil, diag.Schema.Errorf("%s has no batch", target)
		}
		c.specs[target.String()] = Bare(target)
	}
	if c.checkJoin(); len(c.errors) > 0 {
		return nil, diag.Schema.Errorf("%s", c.errors[0].Message)
	}
	return &c.flow.Meaning, nil
}

// specOf writes a join as a spec's tree, with targets in place of files.
func specOf(j *flow.Join) *node {
	add := func(to *node, key, text string) *node {
		label := strings.TrimPrefix(to.label+"."+key, ".")
		to.kind, to.entries = mappingKind, append(to.entries, entry{&node{text: key}, &node{text: text, label: label}})
		return to.entries[len(to.entries)-1].value
	}
	addEach := func(to *node, key string, list []flow.Derivation, text func(flow.Derivation) string) {
		for i, d := range list {
			if i == 0 {
				to = add(to, key, "")
			}
			add(to, d.Name, text(d))
		}
	}
	root, asStored := &node{}, func(d flow.Derivation) string { return d.Text }
	add(root, "from", j.Inputs[0].Target.String())
	joins := add(root, "join", "")
	joins.kind = mappingKind
	for _, in := range j.Inputs[1:] {
		section := add(joins, in.Alias, "")
		add(section, "flow", in.Target.String())
		addEach(section, "on", in.On, asStored)
		add(section, "at", in.At.Text).null = in.At.IsZero()
		add(section, "missing", "nearest").null = !in.Nearest
	}
	add(root, "where", j.Where.Text).null = j.Where.IsZero()
	addEach(root, "select", j.Select, asStored)
	addEach(root, "first", j.First, asStored)
	addEach(root, "latest", j.Latest, asStored)
	addEach(root, "previous", j.Previous, func(d flow.Derivation) string {
		return strings.ReplaceAll(d.Text[1:len(d.Text)-1], `""`, `"`)
	})
	return root
}
