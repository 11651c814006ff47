package spec

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/value"
)

var formats = []string{
	string(flow.CSV), string(flow.JSONLines), string(flow.JSONArray), string(flow.Parquet),
	string(flow.Debezium), string(flow.Canal), string(flow.Maxwell),
}

func (c *checker) checkSource() {
	c.source = c.section(c.top.get("source"), sourceKeys)
	section, s := c.source, &c.flow.Source
	c.atMostOne(section, "files", "table", "kafka")
	for _, pattern := range c.nonEmptyList(section.get("files")) {
		s.Files = append(s.Files, c.filePath(pattern))
	}
	if s.Table = c.sourceTableName(section.get("table")); sameTable(s.Table, c.flow.Target) {
		c.fail(section.get("table"), codeConflict, "give the target another name", "the source table is the target itself")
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
	c.checkEnvelope()
	c.checkSnapshots()
	c.checkCursor()
}

func (c *checker) reading(section *node) flow.Reading {
	r := flow.Reading{
		Format:        flow.Format(c.choice(section.get("format"), formats...)),
		Encoding:      c.choice(section.get("encoding"), "utf-8", "utf-16", "utf-16le", "utf-16be", "windows-1252", "latin-1"),
		Delimiter:     c.delimiter(section.get("delimiter")),
		Headerless:    !c.boolean(section.get("header"), true),
		DecimalMark:   c.mark(section.get("decimal_mark"), ".", ","),
		ThousandsMark: c.mark(section.get("thousands_mark"), ",", ".", " ", "'"),
		DateOrder:     c.choice(section.get("date_order"), "dmy", "mdy", "ymd"),
		TimeUnit:      c.choice(section.get("time_unit"), "s", "ms", "us", "ns"),
		Decimals:      c.choice(section.get("decimals"), "base64", "text"),
		OnlyTable:     c.text(section.get("only_table")),
		Epoch:         c.integer(section.get("epoch"), 0, math.MaxInt64, 0),
	}
	if e, given := section.find("null"); given && c.isScalar(e.value) { // here an unquoted NULL is the marker itself
		marker := e.value.text
		r.Null = &marker
	}
	if r.DecimalMark != "" && r.DecimalMark == r.ThousandsMark {
		c.fail(section.get("thousands_mark"), codeConflict, "change one of them", "the thousands mark and the decimal mark are the same")
	}
	if r.Headerless && c.top.get("columns") == nil {
		c.fail(section.get("header"), codeConflict, "list the file's fields in columns, in order", "a file without a header needs columns")
	}
	return r
}

func (c *checker) moments(n *node) (times []time.Time) {
	for _, item := range c.list(n) {
		at, err := time.Parse(time.RFC3339, item.text)
		if err != nil {
			c.fail(item, codeBadValue, "write a time with its zone, such as 2025-03-04T10:02:00Z", "%s cannot hold %s", n.label, value.Quote(item.text))
		}
		times = append(times, at)
	}
	return times
}

func (c *checker) delimiter(n *node) string {
	switch {
	case !c.isScalar(n):
		return ""
	case n.text == `\t` || strings.EqualFold(n.text, "tab"):
		return "\t"
	case utf8.RuneCountInString(n.text) != 1 || strings.ContainsAny(n.text, "\"\r\n\x00"):
		c.fail(n, codeBadValue, `write one character other than a double quote or a line end, such as ";" or "\t"`, "%s cannot be %s", n.label, value.Quote(n.text))
		return ""
	}
	return n.text
}

func (c *checker) mark(n *node, marks ...string) string {
	if !c.isScalar(n) {
		return ""
	}
	if !slices.Contains(marks, n.text) {
		c.fail(n, codeBadValue, `the choices are "`+strings.Join(marks, `", "`)+`"`, "%s cannot be %s", n.label, value.Quote(n.text))
		return ""
	}
	return n.text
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
	case f.Source.Format == flow.Parquet && c.source.get("kafka") != nil:
		c.fail(format, codeConflict, "use jsonl, debezium, canal-json or maxwell", "Kafka messages cannot be in the parquet format")
	case !f.Envelope && !c.orderUnknown:
		c.forbid(c.source, "applies only to change-capture formats", "set source.format to debezium, canal-json or maxwell; in a plain feed, skip_when drops rows",
			"only_table", "epoch", "restarts", "clock_skew")
	}
}

func (c *checker) checkSnapshots() {
	if !c.flow.Source.Snapshots {
		if !c.orderUnknown {
			c.forbid(c.source, "applies only to snapshots", "set source.snapshots: true, or take it out", "version_type")
		}
		return
	}
	c.forbid(c.source, "does not apply to snapshots", "a snapshot is a whole file or a whole table; take this out", "cursor", "kafka")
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
			c.fail(n, codeBadType, "use an integer, a decimal, a date or a timestamp", "the cursor %s cannot be of type %s", value.Quote(column.Name), t)
		}
	}
}
