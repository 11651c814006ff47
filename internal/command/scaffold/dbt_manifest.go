package scaffold

import (
	"cmp"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// manifest is what init reads of dbt's manifest.json.
type manifest struct {
	Metadata struct {
		Schema  string `json:"dbt_schema_version"`
		Adapter string `json:"adapter_type"`
	}
	Nodes, Sources map[string]dbtNode
	Disabled       map[string]json.RawMessage
}

// dbtNode is a snapshot, or something that one reads.
type dbtNode struct {
	Name, Database, Schema string
	Alias, Identifier      string                   // the table's name: of a node, and of a source
	Relation               string                   `json:"relation_name"` // empty for an ephemeral model
	Raw                    string                   `json:"raw_code"`
	Compiled               string                   `json:"compiled_code"`
	DependsOn              struct{ Nodes []string } `json:"depends_on"`
	Config                 json.RawMessage          // other kinds of node use the same keys in other ways
}

type snapshotConfig struct {
	Strategy, Materialized string
	UniqueKey              oneOrMore         `json:"unique_key"`
	CheckCols              oneOrMore         `json:"check_cols"`
	UpdatedAt              string            `json:"updated_at"`
	HardDeletes            string            `json:"hard_deletes"`
	Invalidates            bool              `json:"invalidate_hard_deletes"`
	OpenEnd                string            `json:"dbt_valid_to_current"`
	Renamed                map[string]string `json:"snapshot_meta_column_names"`
	PreHook                []json.RawMessage `json:"pre-hook"`
	PostHook               []json.RawMessage `json:"post-hook"`
	Grants                 map[string]json.RawMessage
}

// column is the snapshot's name for one of the columns that dbt adds.
func (c snapshotConfig) column(usual string) string { return unquoted(cmp.Or(c.Renamed[usual], usual)) }

type oneOrMore []string

func (o *oneOrMore) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]string)(o))
}

func readManifest(path string) (*manifest, error) {
	const hint = "dbt compile writes target/manifest.json"
	var m manifest
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	if err != nil {
		return nil, diag.Spec.Errorf("cannot read %s as dbt's manifest: %w", path, err).WithHint(hint)
	} else if !strings.Contains(m.Metadata.Schema, "/manifest/") {
		return nil, diag.Spec.Errorf("%s is not dbt's manifest", path).WithHint(hint)
	}
	return &m, nil
}

func (m *manifest) node(id string) dbtNode {
	if source, found := m.Sources[id]; found {
		return source
	}
	return m.Nodes[id]
}

// inputs lists the ids of the tables that a node reads, also through ephemeral models.
func (m *manifest) inputs(of dbtNode, seen []string) []string {
	for _, id := range of.DependsOn.Nodes {
		if slices.Contains(seen, id) {
			continue
		}
		seen = append(seen, id)
		if input := m.node(id); input.Relation == "" {
			seen = m.inputs(input, seen)
		}
	}
	return seen
}

// The pieces of SQL and Jinja that a snapshot's settings are known to be made of.
const (
	sqlName = `(?:[\pL_][\pL\pN_]*|"[^"]+"|` + "`[^`]+`)"
	sqlCast = `(?:\bas\s+|::\s*)`
)

var (
	isSQLName   = regexp.MustCompile(`^` + sqlName + `$`).MatchString
	configBlock = regexp.MustCompile(`(?s)\{\{-?\s*config\s*\(.*?\)\s*-?\}\}`)
	selectsAll  = regexp.MustCompile(`(?i)^\s*select\s+\*\s+from\s+\{\{\s*(ref|source)\([^(){}]*\)\s*\}\}\s*$`)
	// A key's glue is all that joins columns, and keeps different values apart.
	keyToken = regexp.MustCompile(`(?i)(?P<glue>'[^']*'|\|\||[(),]|\b(?:concat|concat_ws|md5|cast)\s*\(|` +
		sqlCast + `(?:text|varchar|string|char)\b)|` + sqlName + `\s*\(?|\S`)
	nullAsText = regexp.MustCompile(`(?i)\bcoalesce\s*\(((?:[^(),]|\([^,]*?\))+),\s*'[^']*'\s*\)`)
	timeValue  = regexp.MustCompile(`(?i)^(?:(?:cast|(?:to_)?(?:date|datetime|timestamp))\s*\(?\s*)?` +
		`'(\d{4}-\d\d-\d\d[ T\d:.]*)'(?:\s*,\s*'YYYY-MM-DD[^']*')?\s*(?:` + sqlCast + `[a-z ]+(?:\(\d\))?)?\s*\)?$`)
)

func unquoted(name string) string { return strings.Trim(name, "\"`") }

// joinedColumns lists the columns that an expression only joins into one text, or none if it does anything else.
// They tell rows apart as the expression does, and unlike it they are in the snapshot's table.
func joinedColumns(expression string) (columns []string) {
	afterValue := false // a name after a value is a keyword, as in "a is null"
	for _, token := range keyToken.FindAllStringSubmatch(nullAsText.ReplaceAllString(expression, " $1 "), -1) {
		switch name := strings.TrimSpace(token[0]); {
		case token[keyToken.SubexpIndex("glue")] != "":
			afterValue = strings.ContainsAny(name[:1], "')")
		case isSQLName(name) && !afterValue:
			columns, afterValue = append(columns, unquoted(name)), true
		default:
			return nil
		}
	}
	return columns
}
