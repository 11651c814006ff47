package spec

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
)

func (c *checker) checkSource() {
	c.source = c.section(c.top.get("source"), sourceKeys)
	section, s := c.source, &c.flow.Source
	c.atMostOne(section, "files", "table", "kafka")
	for _, pattern := range c.nonEmptyList(section.get("files")) {
		s.Files = append(s.Files, c.pathOrBucket(pattern))
	}
	elsewhere := c.atMostOne(section, "db", "db_env") != ""
	s.DB, s.DBEnv = c.database(section.get("db")), c.variable(section.get("db_env"))
	if section.get("table") == nil {
		c.forbid(section, "applies only to a table", "set source.table, or take it out; the flow's own database is given with --db", "db", "db_env")
	}
	s.Table = c.sourceTableName(section.get("table"))
	if sameTable(s.Table, c.flow.Target) && !elsewhere {
		c.fail(section.get("table"), codeConflict, "give the target another name", "the source table is the target itself")
	}
	s.RowSecurity = c.boolean(section.get("row_security"), false)
	if section.get("table") == nil {
		c.forbid(section, "applies only to a table", "set source.table, or take it out", "row_security")
	}
	s.Kafka = c.kafka(section.get("kafka"), sourceKafkaKeys)
	s.Snapshots = c.boolean(section.get("snapshots"), false)
	s.Overlap = c.duration(section.get("overlap"), flow.DefaultOverlap)
	s.ClockSkew = c.duration(section.get("clock_skew"), flow.DefaultClockSkew)
	s.Restarts = c.moments(section.get("restarts"))
	s.Reading = c.reading(section)

	_, snapshotsRead := parseBool(section.get("snapshots"))
	c.orderUnknown = section == nil && c.top.get("source") != nil ||
		section.get("snapshots") != nil && !snapshotsRead || section.get("format") != nil && s.Format == ""
	c.flow.AbsentUnchanged = s.KeepAbsent
	c.flow.PartialUpdates = s.Format == flow.Maxwell && !s.KeepAbsent && !s.AbsentAsNull
	c.checkEnvelope()
	c.checkReading()
	c.checkMappings()
	c.checkSnapshots()
	c.checkMarker()
	c.checkCursor()
	s.Written = written(section, "")
	slices.Sort(s.Written)
}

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
		case key == "db":
			text, _, _ = strings.Cut(text, "?")
		}
		lines = append(lines, key+": "+text)
	}
	return lines
}

func (c *checker) moments(n *node) (times []time.Time) {
	for _, item := range c.list(n) {
		at, err := time.Parse(time.RFC3339, item.text)
		if err != nil {
			c.fail(item, codeBadValue, "write a time with its zone, such as 2025-03-04T10:02:00Z", "%s cannot hold %s", n.label, diag.Quote(item.text))
		}
		times = append(times, at)
	}
	return times
}

func (c *checker) checkEnvelope() {
	f, format := &c.flow, c.source.get("format")
	f.Envelope = f.Source.Format.HasEnvelope()
	if f.Source.Format == flow.Debezium {
		f.Unavailable = flow.DebeziumUnavailable
	}
	if n := c.source.get("unavailable"); c.isScalar(n) {
		f.Unavailable = n.text
	}
	switch {
	case f.Envelope && f.Source.Snapshots:
		c.fail(format, codeConflict, "take out snapshots; the feed's own snapshot rows are read as changes", "the %s format holds changes, not snapshots", f.Source.Format)
	case f.Envelope && c.source.get("table") != nil:
		c.fail(format, codeConflict, "take out format, or read files or kafka", "a table cannot be in the %s format", f.Source.Format)
	case (f.Source.Format == flow.Parquet || f.Source.Format == flow.Workbook) && c.source.get("kafka") != nil:
		c.fail(format, codeConflict, "use jsonl, avro, debezium, canal-json or maxwell", "Kafka messages cannot be in the %s format", f.Source.Format)
	case !f.Envelope && !c.orderUnknown:
		c.forbid(c.source, "applies only to change-capture formats", "set source.format to debezium, canal-json or maxwell; in a plain feed, skip_when drops rows",
			"only_table", "epoch", "restarts")
		f.Source.ChecksClock = c.source.get("clock_skew") != nil
		if f.Source.Snapshots || c.top.get("valid_time") == nil {
			c.forbid(c.source, "applies only to a feed of changes that has a time beside its order",
				"name the column of commit times in valid_time, or take it out", "clock_skew")
		}
	}
}

func (c *checker) checkSnapshots() {
	if !c.flow.Source.Snapshots {
		if !c.orderUnknown {
			c.forbid(c.source, "applies only to snapshots", "set source.snapshots: true, or take it out", "version_type", "version_from", "scope", "max_deletes")
		}
		if !c.orderUnknown && !c.flow.Envelope {
			c.forbid(c.source, "applies only to snapshots", "set source.snapshots: true, or take it out", "absent_keys")
		}
		return
	}
	c.forbid(c.source, "does not apply to snapshots", "a snapshot is a whole file or a whole table; take this out", "cursor", "kafka")
	if c.flow.AbsentUnchanged {
		c.forbid(c.source, "does not apply to snapshots", "a snapshot gives each row whole; take this out", "absent_fields")
	}
	if name := c.choice(c.source.get("version_type"), "bigint", "date", "timestamp"); name != "" {
		c.flow.Version, _ = value.ParseType(name)
	} else if c.known != nil {
		c.flow.Version = cmp.Or(c.known.Version, value.Timestamp.Type())
	}
}

func (c *checker) checkCursor() {
	n := c.source.get("cursor")
	switch {
	case n == nil:
		c.forbid(c.source, "applies only to a table with a cursor", "set source.cursor, or take it out", "overlap")
	case c.flow.Source.Snapshots:
	case c.source.get("table") == nil:
		c.forbid(c.source, "applies only to a table", "set source.table, or take it out", "cursor")
	case c.text(n) != "":
		c.flow.Source.Cursor = c.declaredName(n.text)
		column := c.column(n, n.text, n.label)
		if column == nil {
			return
		}
		if t := column.Type; t.Kind != 0 && !t.IsInteger() && t.Kind != value.Decimal && !t.IsMoment() {
			c.fail(n, codeBadType, "use an integer, a decimal, a date or a timestamp", "the cursor %s cannot be of type %s", diag.Quote(column.Name), t)
		}
	}
}
