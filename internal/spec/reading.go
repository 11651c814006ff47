package spec

import (
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
)

var formats = []string{
	string(flow.CSV), string(flow.JSONLines), string(flow.JSONArray), string(flow.Parquet), string(flow.Avro), string(flow.Workbook),
	string(flow.Debezium), string(flow.Canal), string(flow.Maxwell),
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
		TimeZone:      c.timeZone(section.get("time_zone")),
		TimeUnit:      c.choice(section.get("time_unit"), "s", "ms", "us", "ns"),
		Decimals:      c.choice(section.get("decimals"), "base64", "text"),
		OnlyTable:     c.text(section.get("only_table")),
		Epoch:         c.integer(section.get("epoch"), 0, math.MaxInt64, 0),
		Mappings:      c.mappings,
		Rows:          c.text(section.get("rows")),
		Escape:        c.mark(section.get("escape"), `\`),
		Sheet:         c.text(section.get("sheet")),
		CutFinerTimes: c.choice(section.get("sub_microseconds"), "error", "cut") == "cut",
		TrustDefaults: c.boolean(section.get("trust_defaults"), false),
	}
	absent := c.choice(section.get("absent_fields"), "as_null", "unchanged")
	r.KeepAbsent, r.AbsentAsNull = absent == "unchanged", absent == "as_null"
	if r.Format.HasEnvelope() {
		r.AbsentKeys = c.choice(section.get("absent_keys"), "delete", "keep")
	}
	if choice := c.choice(section.get("out_of_range"), "error", string(flow.RangeAsNull), string(flow.RangeClamp)); choice != "error" {
		r.OutOfRange = flow.OutOfRange(choice)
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

func (c *checker) timeZone(n *node) string {
	name := c.text(n)
	if _, err := time.LoadLocation(name); err != nil || name == "Local" { // which differs between machines
		c.fail(n, codeBadValue, "write a name from the tz database, such as Europe/Oslo, America/New_York or UTC",
			"unknown time zone %s", diag.Quote(name))
		return ""
	}
	return name
}

func (c *checker) delimiter(n *node) string {
	switch {
	case !c.isScalar(n):
		return ""
	case n.text == `\t` || strings.EqualFold(n.text, "tab"):
		return "\t"
	case utf8.RuneCountInString(n.text) != 1 || strings.ContainsAny(n.text, "\"\r\n\x00"):
		c.fail(n, codeBadValue, `write one character other than a double quote or a line end, such as ";" or "\t"`, "%s cannot be %s", n.label, diag.Quote(n.text))
		return ""
	}
	return n.text
}

func (c *checker) mark(n *node, marks ...string) string {
	if !c.isScalar(n) {
		return ""
	}
	if !slices.Contains(marks, n.text) {
		c.fail(n, codeBadValue, `the choices are "`+strings.Join(marks, `", "`)+`"`, "%s cannot be %s", n.label, diag.Quote(n.text))
		return ""
	}
	return n.text
}

// checkReading refuses the settings that cannot apply to the source.
func (c *checker) checkReading() {
	section, s := c.source, &c.flow.Source
	onlyFor := func(key, name string, formats ...flow.Format) {
		if s.Format != "" && !slices.Contains(formats, s.Format) {
			c.forbid(section, "applies only to "+name, "take it out, or correct source.format", key)
		}
	}
	onlyFor("rows", "JSON", flow.JSONArray, flow.JSONLines, flow.Debezium, flow.Canal, flow.Maxwell)
	onlyFor("escape", "CSV", flow.CSV)
	onlyFor("sheet", "a workbook", flow.Workbook)
	if section.get("table") != nil {
		c.forbid(section, "does not apply to a table", "take it out; a view of the table can change its values", "rows", "escape", "sheet", "absent_fields", "sub_microseconds")
	}
	if s.Escape != "" && s.Escape == s.Delimiter {
		c.fail(section.get("escape"), codeConflict, "change one of them", "the escape and the delimiter are the same")
	}
	if s.Kafka == nil {
		return
	}
	if s.Format == flow.Avro && section.get("kafka").get("registry") == nil {
		c.fail(section.get("format"), codeMissingKey, "set source.kafka.registry to its URL", "Avro messages need a schema registry")
	}
	if s.Format != "" && s.Format != flow.Avro && s.Format != flow.Debezium {
		c.forbid(section.get("kafka"), "applies only to the formats avro and debezium", "take it out, or correct source.format", "registry")
	}
}
