package spec

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
)

func (c *checker) checkSource() {
	c.source = c.section(c.top.get("source"), sourceKeys)
	section, f, s := c.source, &c.flow, &c.flow.Source
	c.atMostOne(section, "files", "table", "query", "kafka")
	for _, pattern := range c.nonEmptyList(section.get("files")) {
		s.Files = append(s.Files, c.pathOrBucket(pattern))
	}
	elsewhere := c.atMostOne(section, "db", "db_env") != ""
	s.DB, s.DBEnv = c.database(section.get("db")), c.variable(section.get("db_env"))
	s.Table = c.tableName(section.get("table"), true)
	if sameTable(s.Table, f.Target) && !elsewhere {
		c.fail(section.get("table"), codeConflict, "give the target another name",
			"the source table is the target itself")
	}
	if n := section.get("query"); c.text(n) != "" {
		s.Table, s.QueryAt = flow.QueryTable(n.text), diag.Place{File: c.path, Line: n.line, Column: n.column}
		c.forbid(strings.Contains(n.text, "\x00"), section, "has a NUL character", "take that out", "query")
		c.forbid(QueryHoldsPassword(n.text), section, "holds a password", QueryPasswordHint, "query")
	}
	s.RowSecurity = c.boolean(section.get("row_security"), false)
	s.Kafka = c.kafka(section.get("kafka"), sourceKafkaKeys)
	s.Snapshots = c.boolean(section.get("snapshots"), false)
	s.Overlap = c.duration(section.get("overlap"), flow.DefaultOverlap)
	s.ClockSkew = c.duration(section.get("clock_skew"), flow.DefaultClockSkew)
	s.Restarts = c.moments(section.get("restarts"))
	s.Reading = c.reading(section)
	s.Written = slices.Sorted(slices.Values(written(section, "")))
	if c.boolean(section.get("capture"), false) {
		c.checkCapture()
		return
	}
	s.ChecksClock = section.has("clock_skew") && !s.Format.HasEnvelope()

	_, snapshotsRead := parseBool(section.get("snapshots"))
	c.orderUnknown = section == nil && c.top.has("source") ||
		section.has("snapshots") && !snapshotsRead || section.has("format") && s.Format == ""
	f.Envelope, f.AbsentUnchanged = s.Format.HasEnvelope(), s.KeepAbsent
	f.PartialUpdates = s.Format == flow.Maxwell && !s.KeepAbsent && !s.AbsentAsNull
	if n := section.get("unavailable"); c.isScalar(n) {
		f.Unavailable = n.text
	} else if s.Format == flow.Debezium {
		f.Unavailable = flow.DebeziumUnavailable
	}
	c.checkFormat()
	c.checkWhatApplies()
	c.checkMappings()
	if s.Snapshots {
		c.checkSnapshotSource()
	} else if c.readsTable() && c.text(section.get("cursor")) != "" {
		c.checkCursor(section.get("cursor"))
	}
}

// QueryPasswordHint is the step after QueryHoldsPassword.
const QueryPasswordHint = "keep it in the database, as in a view, or name the other database with db_env; " +
	"if that only compares a column, put spaces around the ="

// passwordInQuery finds one in a URL or a connection string. A pattern for LIKE, or a text that is joined on, is none.
var passwordInQuery = regexp.MustCompile(`(?i)://[^\s:/@']*:[^\s'%][^\s']*@|` +
	`(['\s;?&](password|passwd|pwd)|[?&;]token)=('')?[^\s'%),]`)

// QueryHoldsPassword reports whether a query has one. Plans, scripts and the engine's errors would all show it.
func QueryHoldsPassword(query string) bool { return passwordInQuery.MatchString(query) }

// readsTable reports whether the source is a table, or a query that stands for one.
func (c *checker) readsTable() bool { return c.source.has("table") || c.source.has("query") }

// written spells each entry of a section on a line. A database's parameters are left out: one may be a token.
func written(section *node, prefix string) (lines []string) {
	if section == nil {
		return nil
	}
	for _, e := range section.entries {
		key, text := prefix+e.key.text, e.value.text
		switch {
		case e.value.kind == mappingKind:
			lines = append(lines, written(e.value, key+".")...)
			continue
		case e.value.null && key != "null":
			continue
		case e.value.kind == listKind:
			var texts []string
			for _, item := range e.value.items {
				texts = append(texts, item.text)
			}
			text = "[" + strings.Join(texts, ", ") + "]"
		case key == "query":
			text = strings.Join(strings.Fields(text), " ")
		case key == "db":
			text, _, _ = strings.Cut(strings.Replace(text, "/;", "?", 1), "?")
		}
		lines = append(lines, key+": "+text)
	}
	return lines
}

func (c *checker) moments(n *node) (times []time.Time) {
	for _, item := range c.list(n) {
		at, err := time.Parse(time.RFC3339, item.text)
		if err != nil {
			c.fail(item, codeBadValue, "write a time with its zone, such as 2025-03-04T10:02:00Z",
				"%s cannot hold %s", n.label, quote(item.text))
		}
		times = append(times, at)
	}
	return times
}

func (c *checker) checkFormat() {
	s, n := &c.flow.Source, c.source.get("format")
	switch {
	case c.flow.Envelope && s.Snapshots:
		c.fail(n, codeConflict, "take out snapshots; the feed's own snapshot rows are read as changes",
			"the %s format holds changes, not snapshots", s.Format)
	case c.flow.Envelope && c.readsTable():
		c.fail(n, codeConflict, "take out format, or read files or kafka",
			"a table cannot be in the %s format", s.Format)
	case (s.Format == flow.Parquet || s.Format == flow.Workbook) && c.source.has("kafka"):
		c.fail(n, codeConflict, "use jsonl, avro, debezium, canal-json or maxwell",
			"Kafka messages cannot be in the %s format", s.Format)
	case s.Format == flow.Avro && s.Kafka != nil && !c.source.get("kafka").has("registry"):
		c.fail(n, codeMissingKey, "set source.kafka.registry to its URL", "Avro messages need a schema registry")
	}
}

// checkWhatApplies refuses each key that means nothing for this kind of source.
func (c *checker) checkWhatApplies() {
	in, s := c.source, &c.flow.Source
	isTable, isFeed, isPlain := c.readsTable(), !s.Snapshots && !c.orderUnknown, !c.flow.Envelope && !c.orderUnknown

	const ofTable, setTable = "applies only to a table", "set source.table, or take it out"
	c.forbid(!isTable, in, ofTable, setTable+"; the flow's own database is given with --db", "db", "db_env")
	c.forbid(!isTable, in, ofTable, setTable, "row_security")
	c.forbid(!isTable && !s.Snapshots, in, ofTable, setTable, "cursor")
	c.forbid(!in.has("cursor"), in, ofTable+" with a cursor", "set source.cursor, or take it out", "overlap")

	const ofSnapshots, setSnapshots = "applies only to snapshots", "set source.snapshots: true, or take it out"
	c.forbid(isFeed, in, ofSnapshots, setSnapshots,
		"version_type", "version_from", "scope", "max_deletes", "complete_marker")
	c.forbid(isFeed && isPlain, in, ofSnapshots, setSnapshots, "absent_keys")
	c.forbid(s.Snapshots && isTable, in, "applies only to files", "take it out", "complete_marker")
	c.forbid(s.Snapshots, in, notOfSnapshots, "a snapshot is a whole file or a whole table; take this out",
		"cursor", "kafka")
	c.forbid(s.Snapshots && s.KeepAbsent, in, notOfSnapshots, "a snapshot gives each row whole; take this out",
		"absent_fields")

	c.forbid(isPlain, in, "applies only to change-capture formats",
		"set source.format to debezium, canal-json or maxwell; in a plain feed, skip_when drops rows",
		"only_table", "epoch", "restarts")
	c.forbid(isPlain && (s.Snapshots || !c.top.has("valid_time")), in,
		"applies only to a feed of changes that has a time beside its order",
		"name the column of commit times in valid_time, or take it out", "clock_skew")

	onlyFor := func(section *node, key, name string, formats ...flow.Format) {
		isOther := s.Format != "" && !slices.Contains(formats, s.Format)
		c.forbid(isOther, section, "applies only to "+name, "take it out, or correct source.format", key)
	}
	onlyFor(in, "rows", "JSON", flow.JSONArray, flow.JSONLines, flow.Debezium, flow.Canal, flow.Maxwell)
	onlyFor(in, "escape", "CSV", flow.CSV)
	onlyFor(in, "sheet", "a workbook", flow.Workbook)
	onlyFor(in.get("kafka"), "registry", "the formats avro and debezium", flow.Avro, flow.Debezium)
	c.forbid(isTable, in, "does not apply to a table", "take it out; a view of the table can change its values",
		"rows", "escape", "sheet", "absent_fields", "sub_microseconds")
}

func (c *checker) checkCursor(n *node) {
	c.flow.Source.Cursor = c.flow.Spelled(n.text)
	column := c.column(n, n.text, n.label)
	if column != nil && column.Type.Kind != 0 && !flow.IsExact(column.Type) && !column.Type.IsMoment() {
		c.fail(n, codeBadType, "use an integer, a decimal, a date or a timestamp",
			"the cursor %s cannot be of type %s", quote(column.Name), column.Type)
	}
}
