package spec

import (
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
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

// isScalar reports whether n is a single value, which may be "".
func (r *report) isScalar(n *node) bool {
	switch {
	case n == nil || n.kind == brokenKind:
	case n.kind == blankKind:
		r.fail(n, codeBadValue, "give it one, or take the key out; a value that starts with # needs quotes", "%s has no value", n.label)
	case n.kind != scalarKind:
		r.fail(n, codeBadValue, `quote a value that starts with [ or {, or holds ": "`, "%s must be a single value", n.label)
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
func (r *report) list(n *node) (items []*node) {
	switch {
	case n == nil:
	case n.kind == mappingKind:
		r.fail(n, codeBadValue, "write [a, b], or one item a line after \"- \"", "%s must be a list", n.label)
	case n.kind == listKind:
		for _, item := range n.items {
			if r.text(item) != "" {
				items = append(items, item)
			}
		}
	case r.text(n) != "":
		items = append(items, n)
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
	if i := indexFold(options, text); i >= 0 {
		return options[i]
	}
	if text != "" {
		r.fail(n, codeBadValue, diag.Choose(text, "choices", options), "%s cannot be %s", n.label, diag.Quote(text))
	}
	return ""
}

func parseBool(n *node) (value, ok bool) {
	if n == nil || n.kind != scalarKind {
		return false, false
	}
	value, ok = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}[strings.ToLower(n.text)]
	return value, ok
}

func (r *report) boolean(n *node, otherwise bool) bool {
	if value, ok := parseBool(n); ok {
		return value
	}
	r.choice(n, "true", "false")
	return otherwise
}

func (r *report) integer(n *node, lowest, highest, otherwise int64) int64 {
	if r.text(n) == "" {
		return otherwise
	}
	number, err := strconv.ParseInt(n.text, 10, 64)
	if err != nil || number < lowest || number > highest {
		r.fail(n, codeBadValue, "write a whole number from "+strconv.FormatInt(lowest, 10)+" to "+strconv.FormatInt(highest, 10),
			"%s cannot be %s", n.label, diag.Quote(n.text))
		return otherwise
	}
	return number
}

func (r *report) duration(n *node, otherwise time.Duration) time.Duration {
	if r.text(n) == "" {
		return otherwise
	}
	d, err := value.ParseDuration(n.text)
	if err != nil {
		r.fail(n, codeBadValue, err.Error(), "%s cannot be %s", n.label, diag.Quote(n.text))
		return otherwise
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
		r.fail(at, codeBadName, "choose another name", "the %s name %s %s", what, diag.Quote(name), problem)
	}
	return problem == ""
}

func (r *report) tableName(n *node) flow.TableName {
	if r.text(n) == "" {
		return flow.TableName{}
	}
	switch parts := strings.Split(n.text, "."); {
	case len(parts) > 2:
		r.fail(n, codeBadName, "write table or schema.table", "%s has more than one dot", n.label)
	case len(parts) == 1 && r.checkName(n, "table", parts[0]):
		return flow.TableName{Name: parts[0]}
	case len(parts) == 2 && r.checkName(n, "schema", parts[0]) && r.checkName(n, "table", parts[1]):
		return flow.TableName{Schema: parts[0], Name: parts[1]}
	}
	return flow.TableName{}
}

// sourceTableName is tableName for a table that may be in another catalog.
func (r *report) sourceTableName(n *node) flow.TableName {
	if strings.Count(r.text(n), ".") != 2 {
		return r.tableName(n)
	}
	parts := strings.Split(n.text, ".")
	if r.checkName(n, "catalog", parts[0]) && r.checkName(n, "schema", parts[1]) && r.checkName(n, "table", parts[2]) {
		return flow.TableName{Catalog: parts[0], Schema: parts[1], Name: parts[2]}
	}
	return flow.TableName{}
}

func sameTable(a, b flow.TableName) bool {
	return a.Name != "" && a.Catalog == b.Catalog && strings.EqualFold(a.Name, b.Name) && strings.EqualFold(a.Schema, b.Schema)
}

// distinct reports a name that is already among those seen, and otherwise adds it.
func (r *report) distinct(seen *[]string, at *node, name, where string) bool {
	if indexFold(*seen, name) >= 0 {
		r.fail(at, codeDuplicate, "names match without regard to case; keep one, or rename it", "%s appears twice in %s", diag.Quote(name), where)
		return false
	}
	*seen = append(*seen, name)
	return true
}
