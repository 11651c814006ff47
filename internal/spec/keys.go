package spec

import (
	"cmp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// The keys of each section. A test holds flow.schema.json and docs/spec.md to these lists.
var (
	flowKeys = []string{
		"target", "keys", "sequence_by", "scd", "columns", "derive", "secret", "except", "store", "track",
		"track_except", "delete_when", "truncate_when", "skip_when", "where", "valid_time", "ignore_null_updates",
		"on_tie", "on_delete_tie", "on_bad_row", "on_new_column", "keep_undo", "vars", "state_schema",
		"output", "source", "aggregates", "sinks", "from", "join", "select", "first", "latest", "previous", "after",
	}
	// Of those, a joined flow has only these.
	joinKeys   = []string{"from", "join", "select", "first", "latest", "previous"}
	sharedKeys = []string{"target", "state_schema", "where", "vars", "output", "aggregates", "sinks", "after"}

	inputKeys  = []string{"flow", "on", "at", "missing"}
	columnKeys = []string{"type", "from", "default", "values"}
	outputKeys = []string{"start", "end", "open_end", "current", "surrogate_key", "deleted", "changed_at", "view"}
	sourceKeys = []string{
		"files", "table", "query", "db", "db_env", "cursor", "overlap", "row_security", "kafka", "snapshots",
		"complete_marker", "version_type", "version_from", "scope", "absent_keys", "max_deletes", "format", "encoding",
		"delimiter", "header", "null", "decimal_mark", "thousands_mark", "date_order", "time_zone", "time_unit",
		"decimals", "only_table", "epoch", "restarts", "clock_skew", "unavailable", "trust_defaults",
		"rows", "absent_fields", "out_of_range", "sub_microseconds", "escape", "sheet", "capture",
	}
	sinkKafkaKeys   = []string{"brokers", "topic", "tls", "ca_file", "sasl", "user_env", "password_env"}
	registryKeys    = []string{"registry", "registry_user_env", "registry_password_env"}
	sourceKafkaKeys = slices.Concat([]string{"group"}, registryKeys, sinkKafkaKeys)
	aggregateKeys   = []string{"group_by", "where", "measures", "emit_every"}
	sinkKeys        = []string{"of", "partitions", "dir", "table", "db", "db_env", "kafka", "program"}
)

// otherToolsKeys maps the keys of dbt and Databricks, and other likely guesses, to ours.
var otherToolsKeys = map[string]string{
	"unique_key": "keys", "primary_key": "keys", "stored_as_scd_type": "scd",
	"updated_at": "sequence_by", "sequence": "sequence_by", "order_by": "sequence_by",
	"check_cols": "track", "track_history_column_list": "track", "track_history_except_column_list": "track_except",
	"column_list": "store", "except_column_list": "except", "exclude": "except",
	"apply_as_deletes": "delete_when", "apply_as_truncates": "truncate_when",
	"path": "files", "separator": "delimiter", "password": "password_env", "user": "user_env", "username": "user_env",
}

// section checks a mapping's keys and returns it, or nil if it is absent. A misspelt key is
// replaced by the likely one, with a broken value, so that this is not also reported as missing.
func (r *report) section(n *node, keys []string) *node {
	if !r.isMapping(n) {
		return nil
	}
	checked := *n
	checked.entries = nil
	for _, e := range n.entries {
		if !slices.Contains(keys, e.key.text) {
			meant := r.unknownKey(n, e.key, keys)
			if _, given := n.find(meant); meant == "" || given {
				continue
			}
			key := *e.key
			key.text = meant
			e = entry{&key, &node{kind: brokenKind, line: key.line, column: key.column}}
		}
		checked.entries = append(checked.entries, e)
	}
	return &checked
}

func (r *report) unknownKey(in, key *node, keys []string) (meant string) {
	name, _, glued := strings.Cut(key.text, ":") // what follows may be a secret
	meant = otherToolsKeys[name]
	if !slices.Contains(keys, meant) {
		meant = diag.Suggest(name, keys)
	}
	hint, place := "the keys are "+strings.Join(keys, ", "), ""
	switch {
	case glued:
		hint, name = "put a space after the colon", name+":..."
	case in.label == "" && name == "table":
		hint, meant = "the table to write is target; one to read belongs under source", ""
	case in.label == "" && slices.Contains(sourceKeys, name):
		hint, meant = "it belongs under source", ""
	case in.label == "" && slices.Contains(outputKeys, name):
		hint, meant = "it belongs under output", ""
	case in.label != "" && slices.Contains(flowKeys, name) && name != "from":
		hint, meant = "it belongs at the top level, without indentation", ""
	case meant != "":
		hint = "did you mean " + quote(meant) + "?"
	}
	if in.label != "" {
		place = " in " + in.label
	}
	r.fail(key, codeUnknownKey, hint, "unknown key %s%s", quote(name), place)
	return meant
}

// require returns the value of a key that a section must have.
func (r *report) require(section *node, key, hint string) *node {
	n := section.get(key)
	if n == nil && section != nil {
		r.fail(section, codeMissingKey, hint, "%s has no %s", cmp.Or(section.label, "the spec"), key)
	}
	return n
}

// atMostOne reports keys that exclude each other, and returns the first that is given.
func (r *report) atMostOne(section *node, keys ...string) (first string) {
	if section == nil {
		return ""
	}
	for _, e := range section.entries {
		switch {
		case !slices.Contains(keys, e.key.text) || e.value.null:
		case first == "":
			first = e.key.text
		default:
			r.fail(e.key, codeConflict, "keep one of them", "%s cannot be combined with %s", e.key.text, first)
		}
	}
	return first
}

// forbid reports each of the keys that the section has, if it applies. The reason follows the key's name.
func (r *report) forbid(applies bool, section *node, reason, hint string, keys ...string) {
	for _, key := range keys {
		if n := section.get(key); applies && n != nil && n.kind != brokenKind {
			r.fail(section.keyOf(key), codeConflict, hint, "%s %s", n.label, reason)
		}
	}
}
