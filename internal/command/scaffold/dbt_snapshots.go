package scaffold

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/dialects"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// Takeover is the spec that goes on where one of dbt's snapshots stops.
type Takeover struct {
	Spec
	Snapshot, File string
	AdoptFlags     []string
	Err            error // why the snapshot cannot be carried over
}

// FromDBT returns a Takeover for each snapshot in a manifest, and the names of those that are disabled.
func FromDBT(path string) (takeovers []Takeover, disabled []string, err error) {
	m, err := readManifest(path)
	if err != nil {
		return nil, nil, err
	}
	dialect, err := dialects.Named(m.Metadata.Adapter)
	if err != nil {
		return nil, nil, diag.Spec.Errorf("the project's adapter is %q, and scd2c keeps a history only on %s",
			m.Metadata.Adapter, dialects.Engines())
	}
	for _, id := range snapshotIDs(m.Nodes) {
		s := snapshot{dbtNode: m.Nodes[id], manifest: m, dialect: emit.Sealed(dialect).Open()}
		t := Takeover{Snapshot: s.Name, File: asWord(s.Name) + ".yaml"}
		if err := s.carryOver(&t); err != nil {
			t.Err = diag.Spec.Errorf("the snapshot %s is left with dbt: %w", s.Name, err)
		}
		takeovers = append(takeovers, t)
	}
	if len(takeovers) == 0 {
		return nil, nil, diag.Spec.Errorf("%s has no snapshot that is enabled", path)
	}
	return takeovers, snapshotIDs(m.Disabled), nil
}

var notInAWord = regexp.MustCompile(`[^\pL\pN_]`)

// asWord makes a name fit for a file, and for one of dbt's resources.
func asWord(name string) string { return notInAWord.ReplaceAllString(name, "_") }

func isSnapshot(id string) bool { return strings.HasPrefix(id, "snapshot.") }

func snapshotIDs[T any](nodes map[string]T) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(nodes)), func(id string) bool { return !isSnapshot(id) })
}

// snapshot is one of dbt's, with what the spec is to say of it.
type snapshot struct {
	dbtNode
	manifest *manifest
	dialect  emit.Dialect
	config   snapshotConfig

	keys, track        []string // nil tracks all
	derive             string   // the entries of the keys that are computed
	table, query       string
	validTime, openEnd string
	notes              []string
}

func (s *snapshot) carryOver(t *Takeover) error {
	if err := json.Unmarshal(s.Config, &s.config); err != nil {
		return err
	}
	for _, read := range []func() error{s.readTable, s.readKeys, s.readSource, s.readStrategy} {
		if err := read(); err != nil {
			return err
		}
	}
	if spec.QueryHoldsPassword(s.query) {
		return diag.Spec.Errorf("its SQL holds a password, which no spec may").
			WithHint("move that SQL into a model, and snapshot the model")
	}
	if s.table == "" {
		s.notes = append(s.notes, "The query is as dbt compiled it, so its variables and macros keep those values.")
	}
	t.Spec, t.AdoptFlags = Spec{YAML: s.yaml(), Notes: s.notes}, s.adoptFlags()
	_, err := spec.Parse(t.File, []byte(t.YAML))
	return err
}

// readTable takes what the settings say of the snapshot's own table.
func (s *snapshot) readTable() error {
	c := &s.config
	c.HardDeletes = cmp.Or(c.HardDeletes, pick(c.Invalidates, "invalidate", "ignore"))
	switch openEnd := timeValue.FindStringSubmatch(strings.TrimSpace(c.OpenEnd)); {
	case c.Materialized != "snapshot":
		return diag.Spec.Errorf("it has a materialization of its own, %q", c.Materialized)
	case !slices.Contains([]string{"ignore", "invalidate", "new_record"}, c.HardDeletes):
		return diag.Spec.Errorf("hard_deletes is %q, which scd2c does not know", c.HardDeletes)
	case strings.Contains(s.Schema+s.Alias, "."):
		return diag.Spec.Errorf("the name of its table or schema holds a dot").WithHint("rename it")
	case openEnd != nil:
		s.openEnd = openEnd[1]
	case c.OpenEnd != "" && !strings.EqualFold(c.OpenEnd, "null"):
		return diag.Spec.Errorf("dbt_valid_to_current is %q, which is no plain date or time", c.OpenEnd).
			WithHint("write its value, as in cast('9999-12-31' as timestamp)")
	}
	if len(c.PreHook)+len(c.PostHook)+len(c.Grants) > 0 {
		s.notes = append(s.notes, "The snapshot's hooks and grants are not carried over.")
	}
	return nil
}

func (s *snapshot) readKeys() error {
	for i, key := range s.config.UniqueKey {
		columns := joinedColumns(key)
		if columns == nil {
			name := "dbt_unique_key" + pick(len(s.config.UniqueKey) > 1, "_"+strconv.Itoa(i+1), "")
			entry := "  " + name + ": " + scalar(key) + "\n"
			trial := "target: t\nkeys: " + name + "\nsource: {snapshots: true}\nderive:\n" + entry
			if _, err := spec.Parse("", []byte(trial)); err != nil {
				return diag.Spec.Errorf("its unique_key %q is no expression that derive can compute", key).
					WithHint("add it as a column to the snapshot's query and to its table, and name that column")
			}
			columns, s.derive = []string{name}, s.derive+entry
		}
		for _, column := range columns {
			if !value.HasName(s.keys, column) {
				s.keys = append(s.keys, column)
			}
		}
	}
	return nil
}

func (s *snapshot) readSource() error {
	inputs := s.manifest.inputs(s.dbtNode, nil)
	for _, id := range inputs {
		switch input := s.manifest.node(id); {
		case isSnapshot(id):
			return diag.Spec.Errorf("it reads the snapshot %s, whose table stands still once that is taken over",
				input.Name).WithHint("put a model in that one's place first, and run this again")
		case input.Relation != "" && input.Database != s.Database && !s.dialect.Capabilities().Catalogs:
			return diag.Spec.Errorf("it reads %s, which is in another database", input.Name).
				WithHint("write its spec by hand, with source.db")
		}
	}
	if len(inputs) == 1 && selectsAll.MatchString(configBlock.ReplaceAllString(s.Raw, "")) {
		input := s.manifest.node(inputs[0])
		name := flow.TableName{Schema: input.Schema, Name: cmp.Or(input.Identifier, input.Alias)}
		// A source may also stand for a file, or for a name that the engine folds to lower case.
		if strings.HasSuffix(input.Relation, s.dialect.Quote(name.Schema)+"."+s.dialect.Quote(name.Name)) &&
			input.Database == s.Database && !strings.Contains(name.Schema+name.Name, ".") {
			s.table, s.query = name.String(), "select * from "+input.Relation
			return nil
		}
	}
	s.query = strings.TrimSpace(s.Compiled)
	if s.query == "" {
		return diag.Spec.Errorf("the manifest lacks its compiled SQL").WithHint("run dbt compile, and then this again")
	}
	if s.Relation != "" && strings.Contains(s.query, s.Relation) {
		return diag.Spec.Errorf("it reads its own table, which stands still once it is taken over").
			WithHint("take {{ this }} out of its SQL, or write its spec by hand")
	}
	return nil
}

func (s *snapshot) readStrategy() error {
	c := s.config
	checksAll := c.Strategy == "check" && slices.Equal(c.CheckCols, oneOrMore{"all"})
	s.validTime = unquoted(c.UpdatedAt)
	// valid_time must be a column, and is not among those that are tracked by default.
	if c.UpdatedAt != "" && (checksAll || !isSQLName(c.UpdatedAt)) {
		s.validTime, s.table = c.column("dbt_updated_at"), ""
		s.query = "select snapshot_query.*, " + c.UpdatedAt + " as " + s.dialect.Quote(s.validTime) +
			"\nfrom (\n" + s.query + "\n) as snapshot_query"
	}
	switch {
	case c.Strategy == "timestamp":
		s.track = []string{s.validTime}
	case c.Strategy != "check":
		return diag.Spec.Errorf("it has a strategy of its own, %q", c.Strategy).WithHint("write its spec by hand")
	case !checksAll:
		s.track = []string{}
		for _, column := range c.CheckCols {
			if !isSQLName(column) {
				return diag.Spec.Errorf("check_cols has %q, which is no column", column).WithHint("list only columns")
			} else if !value.HasName(s.keys, unquoted(column)) {
				s.track = append(s.track, unquoted(column))
			}
		}
	}
	return nil
}

func (s *snapshot) yaml() string {
	c := s.config
	var w writer
	w.comment("yaml-language-server: $schema=flow.schema.json")
	w.comment("Takes over from dbt's snapshot " + s.Name + ". Adopt its table before the first run.")
	for _, note := range s.notes {
		w.comment(note)
	}
	w.WriteString("\n")
	w.setting("target", scalar(s.Schema+"."+s.Alias+"_history"), "")
	w.setting("keys", list(s.keys), "")
	w.WriteString(pick(s.derive == "", "", "derive:\n"+s.derive))
	w.setting("valid_time", scalar(s.validTime), "the time at which a version starts")
	if s.track != nil {
		w.WriteString("track: " + list(s.track) + " # other columns are updated in place\n")
	}
	w.setting("on_new_column", "add", "")
	w.WriteString("output:\n")
	w.setting("  start", scalar(c.column("dbt_valid_from")), "")
	w.setting("  end", scalar(c.column("dbt_valid_to")), "")
	w.setting("  open_end", scalar(s.openEnd), "")
	w.setting("  surrogate_key", scalar(c.column("dbt_scd_id")), "")
	w.setting("  deleted", pick(c.HardDeletes == "new_record", scalar(c.column("dbt_is_deleted")), ""), "")
	w.setting("  view", scalar(s.Alias+"_versions"), "the target without its hidden columns")
	w.WriteString("source:\n")
	w.setting("  snapshots", "true", "")
	w.setting("  absent_keys", pick(c.HardDeletes == "ignore", "keep", "delete"), "hard_deletes: "+c.HardDeletes)
	w.setting("  table", scalar(s.table), "")
	w.setting("  query", pick(s.table == "", block(s.query, "    "), ""), "")
	return w.String()
}

// adoptFlags leaves out what adopt finds by dbt's usual names.
func (s *snapshot) adoptFlags() []string {
	c := s.config
	flags := []string{"--table", s.Schema + "." + s.Alias, "--surrogate-key", c.column("dbt_scd_id")}
	if c.Renamed["dbt_valid_from"]+c.Renamed["dbt_valid_to"] != "" {
		flags = append(flags, "--start", c.column("dbt_valid_from"), "--end", c.column("dbt_valid_to"),
			"--inclusive-ends=false")
	}
	if c.Renamed["dbt_is_deleted"] != "" && c.HardDeletes == "new_record" {
		flags = append(flags, "--deleted", c.column("dbt_is_deleted"))
	}
	if c.Renamed["dbt_updated_at"] != "" && c.column("dbt_updated_at") != s.validTime {
		flags = append(flags, "--ignore", c.column("dbt_updated_at"))
	}
	return flags
}
