package spec

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
)

const (
	maxColumns = 450
	maxName    = 64 // characters; MySQL's limit
)

// The functions in this file take nil for an absent value. If a value is absent or wrong, they return the default.

func (r *report) isMapping(n *node) bool {
	if n == nil || n.kind == brokenKind {
		return false
	}
	if n.kind != mappingKind && n.kind != blankKind {
		r.fail(n, codeBadValue, "write name: value, on indented lines or inside { }", "%s must be a mapping", n.label)
		return false
	}
	return true
}

// named returns the entries of a mapping whose keys are names that the user chose.
func (r *report) named(n *node) []entry {
	if !r.isMapping(n) {
		return nil
	}
	if len(n.entries) > maxColumns {
		r.fail(n, codeLimit, "split the flow", "%s has more than %d entries", n.label, maxColumns)
		return nil
	}
	return n.entries
}

// isScalar reports whether n is a single value, which may be "".
func (r *report) isScalar(n *node) bool {
	switch {
	case n == nil || n.kind == brokenKind:
	case n.kind == blankKind:
		r.fail(n, codeBadValue, "give it one, or take the key out; a value that starts with # needs quotes",
			"%s has no value", n.label)
	case n.kind != scalarKind:
		r.fail(n, codeBadValue, `quote a value that starts with [ or {, or holds ": "`,
			"%s must be a single value", n.label)
	default:
		return true
	}
	return false
}

func (r *report) text(n *node) string {
	if !r.isScalar(n) {
		return ""
	}
	if strings.TrimSpace(n.text) == "" {
		r.fail(n, codeBadValue, "give it a value, or take it out", "%s is empty", n.label)
		return ""
	}
	return n.text
}

// list returns the valid items of a list of texts. A single text counts as a list of one.
func (r *report) list(n *node) []*node {
	items := []*node{n}
	switch {
	case n == nil:
	case n.kind == mappingKind:
		r.fail(n, codeBadValue, "write [a, b], or one item a line after \"- \"", "%s must be a list", n.label)
		return nil
	case n.kind == listKind:
		items = slices.Clone(n.items)
	}
	return slices.DeleteFunc(items, func(item *node) bool { return r.text(item) == "" })
}

// withinLimit refuses a list of names that is too long to compare each with each.
func (r *report) withinLimit(items []*node) []*node {
	if len(items) > maxColumns {
		r.fail(items[maxColumns], codeLimit, "list each column once",
			"%s has more than %d entries", items[0].label, maxColumns)
		return nil
	}
	return items
}

func (r *report) nonEmptyList(n *node) []*node {
	if n != nil && n.kind == listKind && len(n.items) == 0 {
		r.fail(n, codeBadValue, "list at least one", "%s is empty", n.label)
	}
	return r.list(n)
}

// choice returns one of the options, or "".
func (r *report) choice(n *node, options ...string) string {
	text := r.text(n)
	if i := value.IndexName(options, text); i >= 0 {
		return options[i]
	}
	if text != "" {
		r.badValue(n, diag.Choose(text, "choices", options))
	}
	return ""
}

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func parseBool(n *node) (value, ok bool) {
	if n != nil && n.kind == scalarKind {
		value, ok = booleans[strings.ToLower(n.text)]
	}
	return value, ok
}

func (r *report) boolean(n *node, otherwise bool) bool {
	if value, ok := parseBool(n); ok {
		return value
	}
	r.choice(n, "true", "false")
	return otherwise
}

// integer has lowest as its default.
func (r *report) integer(n *node, lowest, highest int64) int64 {
	if r.text(n) == "" {
		return lowest
	}
	number, err := strconv.ParseInt(n.text, 10, 64)
	if err != nil || number < lowest || number > highest {
		r.badValue(n, fmt.Sprintf("write a whole number from %d to %d", lowest, highest))
		return lowest
	}
	return number
}

func (r *report) duration(n *node, otherwise time.Duration) time.Duration {
	if r.text(n) == "" {
		return otherwise
	}
	d, err := value.ParseDuration(n.text)
	if err != nil {
		r.badValue(n, err.Error())
	}
	return d
}

// filePath joins a path to the spec's folder.
func (r *report) filePath(n *node) string {
	path := r.text(n)
	switch {
	case path == "":
		return ""
	case strings.Contains(path, "://"):
		r.fail(n, codeBadValue, "name a path on this machine", "%s cannot be a URL", n.label)
		return ""
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(filepath.Dir(r.path), path)
}

// pathOrBucket is filePath for a place that may be in a bucket.
func (r *report) pathOrBucket(n *node) string {
	switch path := r.text(n); {
	case !strings.Contains(path, "://"):
		return r.filePath(n)
	case !flow.InBucket(path):
		r.fail(n, codeBadValue, "name a path on this machine, or s3://bucket/folder",
			"%s cannot be this kind of URL", n.label)
	case flow.BucketProblem(path) != "":
		r.fail(n, codeBadValue, "write s3://bucket/folder", "%s %s", n.label, flow.BucketProblem(path))
	default:
		return strings.TrimRight(path, "/")
	}
	return ""
}

// nameProblem says why some engine cannot use a name, or returns "".
func nameProblem(name string) string {
	switch {
	case name == "":
		return "is empty"
	case utf8.RuneCountInString(name) > maxName:
		return "is longer than " + strconv.Itoa(maxName) + " characters"
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return "holds a control character"
	case strings.TrimSpace(name) != name:
		return "starts or ends with a space"
	case strings.ContainsFunc(name, func(r rune) bool { return r > 0xffff }):
		return "holds an emoji or another character that MySQL does not allow in names"
	case strings.HasPrefix(strings.ToLower(name), flow.ReservedPrefix):
		return "starts with " + flow.ReservedPrefix + ", which is reserved"
	}
	return ""
}

func (r *report) checkName(at *node, what, name string) bool {
	problem := nameProblem(name)
	if problem == "" && what == "table" && strings.Contains(strings.ToLower(name), flow.ReservedPrefix) {
		problem = "holds " + flow.ReservedPrefix + ", which is reserved"
	}
	if problem != "" {
		r.fail(at, codeBadName, "choose another name", "the %s name %s %s", what, quote(name), problem)
	}
	return problem == ""
}

// tableName reads [schema.]table, or for a table that is only read [[catalog.]schema.]table.
func (r *report) tableName(n *node, onlyRead bool) flow.TableName {
	if r.text(n) == "" {
		return flow.TableName{}
	}
	names, levels := strings.Split(n.text, "."), []string{"catalog", "schema", "table"}
	if len(names) > 3 || len(names) == 3 && !onlyRead {
		r.fail(n, codeBadName, "write table or schema.table", "%s has more than one dot", n.label)
		return flow.TableName{}
	}
	for i, level := range levels[3-len(names):] {
		if !r.checkName(n, level, names[i]) {
			return flow.TableName{}
		}
	}
	return flow.ParseTableName(n.text)
}

func sameTable(a, b flow.TableName) bool {
	return a.Name != "" && a.Catalog == b.Catalog && strings.EqualFold(a.String(), b.String())
}

// put adds to a map that is nil while it is empty.
func put[M ~map[string]V, V any](m *M, key string, v V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = v
}

const duplicateHint = "names match without regard to case; keep one, or rename it"

// distinct reports a name that is already among those seen, and otherwise adds it.
func (r *report) distinct(seen *[]string, at *node, name, where string) bool {
	if value.HasName(*seen, name) {
		r.fail(at, codeDuplicate, duplicateHint, "%s appears twice in %s", quote(name), where)
		return false
	}
	*seen = append(*seen, name)
	return true
}
