// Package folder finds the specs of a folder, and runs a command on each in an order that suits them.
//
// A folder goes in, and its flows come out, each after those that it depends on. graph.go prints that order.
// The package knows nothing of databases, or of what the command does.
package folder

import (
	"maps"
	"os"
	"slices"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/spec"
)

// Flow is one spec of a folder.
type Flow struct {
	Path string
	Spec *spec.Spec // nil if it is wrong
	Err  error      // why
	Vars spec.Vars  // those of the call that it declares

	links      []link  // to the flows that it runs after
	dependents []*Flow // those that have it in Before
	woken      chan struct{}
}

// Name is the flow's target, or its path if the spec cannot be read.
func (f *Flow) Name() string {
	if f.Spec == nil {
		return f.Path
	}
	return f.Spec.Target.String()
}

// Load reads the specs in and below a folder, and puts them in order. A spec that is wrong
// is a Flow with an Err. Specs that contradict each other are an error of the whole folder.
func Load(dir string, vars spec.Vars) ([]*Flow, error) {
	texts, unreadable, err := find(dir)
	if err != nil {
		return nil, diag.Spec.Errorf("cannot list the specs in %s: %w", dir, err)
	}
	if len(texts) == 0 {
		return nil, diag.Spec.Errorf("there is no flow spec in %s", dir).
			WithHint("give a spec, or the folder that holds the .yaml files")
	}
	shares, err := vars.Among(texts)
	if err != nil {
		return nil, err
	}
	var flows []*Flow
	for _, path := range slices.Sorted(maps.Keys(texts)) {
		f := &Flow{Path: path, Err: unreadable[path], Vars: shares[path], woken: make(chan struct{}, 1)}
		if f.Err == nil {
			f.Spec, f.Err = f.Vars.Parse(path, []byte(texts[path]))
		}
		flows = append(flows, f)
	}
	return order(flows)
}

// find passes over the YAML files that have none of a spec's main keys.
func find(dir string) (texts map[string]string, unreadable map[string]error, err error) {
	texts, unreadable = map[string]string{}, map[string]error{}
	err = spec.EachFile(dir, func(path string) error {
		if !spec.IsYAML(path) {
			return nil
		}
		if text, err := os.ReadFile(path); err != nil {
			texts[path], unreadable[path] = "", diag.Spec.Errorf("cannot read the spec: %w", err)
		} else if spec.Resembles(string(text)) {
			texts[path] = string(text)
		}
		return nil
	})
	return texts, unreadable, err
}
