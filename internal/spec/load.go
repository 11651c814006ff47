package spec

import (
	_ "embed" // for Schema
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
)

const maxSpecBytes = 1 << 20

// Schema is the JSON Schema of a spec, for editors.
//
//go:embed flow.schema.json
var Schema string

var specKey = regexp.MustCompile(`(?m)(^|[{,]\s*)\x{FEFF}?["']?(target|keys|sequence_by)["']?\s*:`)

// Resembles tells a spec, even a wrong one, from the other YAML files of a folder.
func Resembles(text string) bool { return specKey.MatchString(strings.ReplaceAll(text, "\x00", "")) }

// Load reads and parses the spec in a file.
func Load(path string) (*Spec, error) { return Vars(nil).Load(path) }

// Load is the function of that name, with these values.
func (v Vars) Load(path string) (*Spec, error) {
	text, err := readFile(path)
	if err == nil {
		return v.Parse(path, text)
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	unreadable := diag.Spec.Errorf("cannot read the spec %q: %w", path, err)
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, unreadable.WithHint("name one spec in it; run, status, verify, compile and golden take a folder")
	}
	return nil, unreadable.WithHint("name a YAML file; `scd2c init FILE` writes one from a sample")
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
	if root != nil {
		filled := substitution{report: &c.report, vars: c.readVars(root, v)}
		root = filled.apply(root, "")
		c.checkFlow(root)
	}
	if len(c.errors) > 0 {
		return nil, c.errors.Sorted()
	}
	s := &Spec{Target: c.flow.Target, Settings: c.flow.Settings, root: root, partial: c.flow.Meaning}
	s.Keys = s.namesIn("keys")
	return s, nil
}
